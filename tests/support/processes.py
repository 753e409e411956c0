from dataclasses import dataclass, field

from deck.model.observations import Terminal

DOMAIN = "linux:feedface:pid:[1]"


@dataclass
class Process:
    arguments: list[str] = field(default_factory=list)
    started: float = 1.0
    ticks: str = "100"
    parent: int = 1
    adopted: bool = False
    cwd: str = ""
    open_files: list[str] = field(default_factory=list)
    locks: list[tuple[int, int]] = field(default_factory=list)
    tty: str = ""
    tmux_socket: str = ""
    tmux_pane: str = ""
    environment: dict[str, str] = field(default_factory=dict)


class Processes(dict):
    """A process table: pids to `Process`. With `has_proc` off it is as on macOS."""

    has_proc = True

    def domain(self):
        return ("feedface", "pid:[1]") if self.has_proc else None

    def start_ticks(self, pid):
        return self[pid].ticks if pid in self and self.has_proc else None

    def terminal(self, pid):
        one = self.get(pid)
        return one and Terminal(pid, one.started, one.tty, one.tmux_socket, one.tmux_pane)

    def named(self, *names):
        return [pid for pid in self if any(a.rpartition("/")[2] in names for a in self[pid].arguments[:2])]

    def parent(self, pid):
        return self[pid].parent if pid in self else 0

    def descendants(self, pid):
        children = [child for child in self if self[child].parent == pid]
        return children + [below for child in children for below in self.descendants(child)]

    def adopted(self, pid):
        return pid in self and self[pid].adopted

    def arguments(self, pid):
        return self[pid].arguments if pid in self else []

    def cwd(self, pid):
        return self[pid].cwd if pid in self else ""

    def variables(self, pid, names):
        environment = self[pid].environment if pid in self else {}
        return {name: environment[name] for name in names if name in environment}

    def open_files(self, pid):
        return self[pid].open_files if pid in self else []

    def lock_holders(self):
        return {lock: pid for pid in self for lock in self[pid].locks} if self.has_proc else None

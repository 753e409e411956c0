"""The process table, as sources see it. Tests supply their own."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import pairwise
from math import inf
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from deck.model.observations import Terminal
from deck.sources.live.tmux import variables_for

if TYPE_CHECKING:
    import psutil

T = TypeVar("T")

SETTLING = 5.0  # seconds for which a new process is looked at again, as it may yet exec or rename itself
RECHECK = 10.0  # seconds between looks for an older one that has: a shell that ran `exec omp`
MOST_ANCESTORS = 8  # that are asked for an environment


class ProcessTable(Protocol):
    """A process that has ended, or that may not be inspected, gives empty answers."""

    def domain(self) -> tuple[str, str] | None:
        """This machine's id and pid namespace. None where the system has no /proc."""

    def start_ticks(self, pid: int) -> str | None:
        """Field 22 of /proc/PID/stat."""

    def terminal(self, pid: int) -> Terminal | None:
        """None exactly when no such process lives."""

    def named(self, *names: str) -> list[int]:
        """This user's processes whose name, or the file name in argv[0] or argv[1], is one of these."""

    def parent(self, pid: int) -> int: ...

    def descendants(self, pid: int) -> list[int]: ...

    def adopted(self, pid: int) -> bool:
        """Whether it has outlived its parent, without having set itself up as a daemon."""

    def arguments(self, pid: int) -> list[str]: ...

    def cwd(self, pid: int) -> str: ...

    def variables(self, pid: int, names: Sequence[str]) -> dict[str, str]:
        """Only these, of its environment. The rest may hold secrets."""

    def open_files(self, pid: int) -> list[str]: ...

    def lock_holders(self) -> dict[tuple[int, int], int] | None:
        """Pids by the (device, inode) that they have locked. None where the system does not say."""


class _Known(NamedTuple):
    birth: object
    terminal: Terminal
    expires: float
    delay: float  # seconds that it was given


class SystemProcesses:
    """Remembers what cannot change in a process's life, so that looking every second costs little."""

    def __init__(self) -> None:
        self._terminals: dict[int, _Known] = {}
        self._names: dict[int, tuple[float, frozenset[str]]] = {}
        self._listed = self._rechecked = 0.0

    def domain(self) -> tuple[str, str] | None:
        return self._domain

    @cached_property
    def _domain(self) -> tuple[str, str] | None:
        try:
            namespace = os.readlink("/proc/self/ns/pid")
        except OSError:
            return None
        return _read("/etc/machine-id").strip(), namespace

    def start_ticks(self, pid: int) -> str | None:
        fields = stat_fields(pid)
        return fields[19] if len(fields) > 19 and fields[0] not in "ZX" else None

    def terminal(self, pid: int) -> Terminal | None:
        birth = self.start_ticks(pid) if self._domain else _ask(pid, _birth, None)
        if birth is None:
            self._terminals.pop(pid, None)
            return None
        known, now = self._terminals.get(pid), time.monotonic()
        if known is None or known.birth != birth or now >= known.expires:
            same = known and known.birth == birth and known.terminal.started
            started, tty = same or _ask(pid, _start_time, 0.0), _ask(pid, _tty, "")
            environment = self._environment(pid, tty)
            terminal = Terminal(
                pid,
                started=started,
                tty=tty,
                tmux_socket=_text(environment.get("TMUX", "").rsplit(",", 2)[0]),
                tmux_pane=_text(environment.get("TMUX_PANE", "")),
                tmux_program=tmux_program(environment.get("TMUX", "")),
            )
            # What is missing may only have been unreadable for a moment, or for good, so the waits double.
            delay = 2 * known.delay if same and known else RECHECK
            retry, delay = (now, RECHECK / 2) if time.time() - started < SETTLING else (now + delay, delay)
            known = _Known(birth, terminal, inf if started and tty and environment else retry, delay)
            self._terminals[pid] = known
        return known.terminal

    def _environment(self, pid: int, tty: str) -> dict[str, str]:
        """On macOS, a process that sets its title hides its environment. Its shell or its tmux stands in."""
        for _ in range(MOST_ANCESTORS):
            if environment := _ask(pid, lambda process: process.environ(), dict[str, str]()):
                return environment
            pid = self.parent(pid)
            if not (tty and pid):
                break
            if _ask(pid, _tty, "") != tty:
                return _ask(pid, partial(variables_for, tty=tty), dict[str, str]())
        return {}

    def named(self, *names: str) -> list[int]:
        now = time.time()
        if not 0 <= now - self._listed < 0.05:
            import psutil

            known, self._names, self._listed = self._names, {}, now
            rechecking = not 0 <= now - self._rechecked < RECHECK
            self._rechecked = now if rechecking else self._rechecked
            for pid in psutil.pids():
                started, found = known.get(pid, (now, frozenset()))
                if pid not in known or now - started < SETTLING or (rechecking and _renamed(pid, found)):
                    started, found = _ask(pid, _identify, (0.0, frozenset[str]()))
                self._names[pid] = started, found
        return [pid for pid, (_, found) in self._names.items() if not found.isdisjoint(names)]

    def parent(self, pid: int) -> int:
        if self._domain and len(fields := stat_fields(pid)) > 1:
            return int(fields[1])
        return _ask(pid, lambda process: process.ppid(), 0)

    def descendants(self, pid: int) -> list[int]:
        return _ask(pid, lambda process: [one.pid for one in process.children(recursive=True)], list[int]())

    def adopted(self, pid: int) -> bool:
        # Unless it leads a session, a process is born in its parent's. Whoever adopts it is in another.
        with suppress(OSError):
            if (session := os.getsid(pid)) != pid and (parent := self.parent(pid)):
                return os.getsid(parent) != session
        return False

    def arguments(self, pid: int) -> list[str]:
        return _ask(pid, lambda process: list(map(_text, process.cmdline())), list[str]())

    def cwd(self, pid: int) -> str:
        return _ask(pid, lambda process: _text(process.cwd()), "")

    def variables(self, pid: int, names: Sequence[str]) -> dict[str, str]:
        terminal = self.terminal(pid)
        environment = self._environment(pid, terminal.tty) if terminal else {}
        return {name: _text(environment[name]) for name in names if name in environment}

    def open_files(self, pid: int) -> list[str]:
        return _ask(pid, lambda process: [_text(file.path) for file in process.open_files()], list[str]())

    def lock_holders(self) -> dict[tuple[int, int], int] | None:
        if not os.path.exists("/proc/locks"):
            return None
        holders = {}
        for line in _read("/proc/locks").splitlines():
            with suppress(ValueError):  # a waiter's line has one more field, and holds nothing
                _, _, _, _, pid, file, _, _ = line.split()
                major, minor, inode = file.split(":")
                holders[os.makedev(int(major, 16), int(minor, 16)), int(inode)] = int(pid)
        return holders


def option_in(arguments: Sequence[str], *names: str) -> str:
    """The value after the first of these options, or after its `=`. Empty if there is none."""
    for word, following in pairwise([*arguments, ""]):
        name, is_joined, value = word.partition("=")
        if name in names:
            return value if is_joined else following
    return ""


def tmux_program(variable: str) -> str:
    """The executable of the server that a value of $TMUX names. Empty if that is no tmux of this user's."""
    _, *numbers = variable.rsplit(",", 2)
    if not numbers or not numbers[0].isdecimal():
        return ""
    pid = int(numbers[0])
    path = _ask(pid, lambda process: process.exe() if process.uids().real == os.getuid() else "", "")
    if not os.path.basename(path).startswith("tmux"):
        return ""
    with suppress(OSError):
        # An upgrade has replaced the file, but Linux can still run the old one.
        if os.readlink(link := f"/proc/{pid}/exe").endswith(" (deleted)"):
            return link
    return path if os.access(path, os.X_OK) and path == _text(path) else ""


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall().decode(errors="replace")
    except OSError:
        return ""


def stat_fields(pid: int) -> list[str]:
    """Linux's fields for a process, from its state on."""
    return _read(f"/proc/{pid}/stat").rpartition(")")[2].split(maxsplit=20)


def _text(raw: str) -> str:
    return os.fsencode(raw).decode(errors="replace")


def _ask(pid: int, question: Callable[["psutil.Process"], T], default: T) -> T:
    import psutil

    try:
        return question(psutil.Process(pid))
    except (psutil.Error, OSError, ValueError, OverflowError, SystemError):
        # On macOS, SystemError comes of reading the arguments of a process that is starting or ending.
        return default


def _start_time(process: "psutil.Process") -> float:
    from deck.sources.live.psutil_fixes import start_time

    return start_time(process)


def _birth(process: "psutil.Process") -> object:
    return None if process.status() == "zombie" else _start_time(process)


def _tty(process: "psutil.Process") -> str:
    from deck.sources.live.psutil_fixes import controlling_terminal

    with suppress(OSError):
        if (stdin := os.readlink(f"/proc/{process.pid}/fd/0")).startswith("/dev/pts/"):
            return stdin
    return controlling_terminal(process)


def _name(pid: int) -> str:
    """Perhaps only its first 15 bytes."""
    return _read(f"/proc/{pid}/comm").removesuffix("\n") or _ask(pid, lambda process: process.name(), "")


def _renamed(pid: int, names: frozenset[str]) -> bool:
    short = _name(pid) if names else ""
    return bool(short) and not any(name.startswith(short) for name in names)


def _identify(process: "psutil.Process") -> tuple[float, frozenset[str]]:
    import psutil

    with process.oneshot():
        if process.uids().real != os.getuid():
            return 0.0, frozenset()
        names = [""]  # which no name matches, so a process that gives none is asked again
        with suppress(psutil.AccessDenied, SystemError):
            names = [process.name()]
            arguments = process.cmdline()
            if arguments and os.path.basename(arguments[0]) == "node":  # its own options precede the script
                arguments = [argument for argument in arguments if not argument.startswith("--")]
            names += map(os.path.basename, arguments[:2])
        return _start_time(process), frozenset(names)

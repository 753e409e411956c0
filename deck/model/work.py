"""What an agent has done: files changed, its plan, commits, pull requests and background shells."""

import posixpath
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from deck.model import events as e
from deck.model.packing.log import EMPTY, Log

MOST_SHELLS = 64


class FileTotal(NamedTuple):
    """The sum of the changes to one file. A count is None if the record lacks it for any of them."""

    path: str  # its latest name
    added: int | None
    removed: int | None
    changes: tuple[e.FileChange, ...]  # oldest first

    @property
    def deleted(self) -> bool:
        return self.changes[-1].change == "delete"

    def after(self, t: float) -> "FileTotal":
        return _total(self.path, [change for change in self.changes if change.t > t])


class Work(Struct, frozen=True, omit_defaults=True):
    """Each event makes a new one, at a cost that does not grow with the work."""

    added: int = 0  # lines, as far as the record counts them
    removed: int = 0
    partial: bool = False  # some change has an unknown count
    plan: tuple[e.PlanItem, ...] = ()
    shells: tuple[e.BackgroundShell, ...] = ()  # those with no recorded end
    changes: Log[e.FileChange] = EMPTY
    published: Log[e.Commit | e.PullRequest] = EMPTY
    prompts: Log[e.Delivery] = EMPTY  # what began each turn
    prompted: float = 0.0  # the time of the last of those that came from a human

    def after(self, event: e.WorkEvent) -> "Work":
        match event:
            case e.FileChange(added=added, removed=removed):
                return replace(
                    self,
                    added=self.added + (added or 0),
                    removed=self.removed + (removed or 0),
                    partial=self.partial or added is None or removed is None,
                    changes=self.changes.plus(event),
                )
            case e.Plan():
                return replace(self, plan=event.items)
            case e.BackgroundShell():
                others = tuple(shell for shell in self.shells if shell.id != event.id)
                return replace(self, shells=(*others[-MOST_SHELLS:], event) if event.running else others)
        return replace(self, published=self.published.plus(event))

    def after_delivery(self, delivery: e.Delivery, *, at_rest: bool) -> "Work":
        """A turn begins with a prompt, a task, or a message that sets the agent going again."""
        resumes = delivery.verb == e.Verb.MESSAGE and delivery.wakes and at_rest
        if resumes or delivery.verb in (e.Verb.PROMPT, e.Verb.SPAWN):
            prompted = delivery.t if delivery.sender == e.HUMAN else self.prompted
            return replace(self, prompts=self.prompts.plus(delivery), prompted=prompted)
        return self

    def without_shells(self) -> "Work":
        return replace(self, shells=()) if self.shells else self

    def packed(self) -> "Work":
        """For work that is kept long and seldom read."""
        if not self.changes.length and not self.prompts.length:
            return self
        return replace(self, changes=self.changes.packed(), prompts=self.prompts.packed())

    @property
    def plan_done(self) -> int:
        return sum(item.state is e.PlanState.DONE for item in self.plan)

    @property
    def commits(self) -> list[e.Commit]:
        """Oldest first. An amended commit gives way to its replacement."""
        found: list[e.Commit] = []
        for commit in (one for one in self.published if type(one) is e.Commit):
            if commit.amends and found and found[-1].branch == commit.branch:
                found.pop()
            found.append(commit)
        return found

    @property
    def pull_requests(self) -> list[str]:
        return list(dict.fromkeys(one.url for one in self.published if type(one) is e.PullRequest))

    def files(self, cwd: str) -> list[FileTotal]:
        return file_totals([(change, cwd) for change in self.changes], cwd)


NO_WORK = Work()


def file_totals(changes: Iterable[tuple[e.FileChange, str]], cwd: str) -> list[FileTotal]:
    """Takes changes in order, each with its agent's folder. Paths inside `cwd` come out relative to it."""
    files: dict[str, list[e.FileChange]] = {}
    for change, folder in changes:
        path = shown_path(change.path, folder, cwd)
        if change.moved_to and (target := shown_path(change.moved_to, folder, cwd)) != path:
            files.setdefault(target, []).extend(files.pop(path, ()))
            path = target
        files.setdefault(path, []).append(change)
    return [_total(path, own) for path, own in sorted(files.items())]


def _total(path: str, own: list[e.FileChange]) -> FileTotal:
    return FileTotal(path, _sum([c.added for c in own]), _sum([c.removed for c in own]), tuple(own))


def shown_path(path: str, folder: str, cwd: str) -> str:
    """A path that was given in `folder`, relative to `cwd` if it lies inside it."""
    whole = posixpath.normpath(posixpath.join(folder, path))
    return whole.removeprefix(cwd.rstrip("/") + "/") if cwd else whole


def _sum(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))

"""An agent's work: changed files, plans, commits and background shells."""

from collections.abc import Iterable

from msgspec import field, json

from deck.model import events as e
from deck.model.bodies import Patch
from deck.model.text import PATH_LIMIT, SIGNAL_LIMIT, brief
from deck.sources.content import git_output, work
from deck.sources.engine import OTHER_TOOL
from deck.sources.recorder.base import remember
from deck.sources.recorder.open_call import OpenCall
from deck.sources.recorder.responses import ResponseRecorder

_DROPPED = ("deleted", "cancelled", "canceled", "abandoned")
_STATES = {"completed": e.PlanState.DONE, "done": e.PlanState.DONE, "in_progress": e.PlanState.ACTIVE}


class WorkRecorder(ResponseRecorder):
    shells: dict[str, int] = field(default_factory=dict)  # those running, each with its call's key

    def changed(self, patches: Iterable[Patch], *, key: int, call: OpenCall | None = None) -> None:
        """For changes that are recorded apart from a result. `key` is the same in any copy of the record."""
        for number, patch in enumerate(patches):
            if patch.path:
                change = e.FileChange(
                    self.clock.tick(), self.agent, e.key_of(f"{key} {number}"), brief(patch.path, PATH_LIMIT),
                    *patch.counts(), patch.change, brief(patch.moved_to, PATH_LIMIT), self.at,
                    call=call.key if call else 0,
                )  # fmt: skip
                self._emit(change, "", [patch])
        if call:
            call.changed = True

    def recounted(self, path: str, *, key: int, added: int, removed: int) -> None:
        """A later record has counted the lines of the one change that the call with this key made."""
        own_key = e.key_of(f"{key} 0")
        self.out.emit(e.FileChange(self.clock.tick(), self.agent, own_key, path, added, removed, call=key))

    def asked_for(self, call: OpenCall) -> Iterable[Patch]:
        """The changes in an edit's input. An engine overrides it to add what it knows."""
        read = self.engine.tools.get(call.name, OTHER_TOOL).patch
        return read(call.path, json.decode(call.input)) if read else ()

    def plan(self, items: Iterable[tuple[str, str]]) -> None:
        """The whole plan: each item's text, and its status in the engine's word."""
        kept = [(text, status) for text, status in items if status not in _DROPPED][: work.MOST_PLAN_ITEMS]
        plan = (e.PlanItem(brief(text), _STATES.get(status, e.PlanState.PENDING)) for text, status in kept)
        self.out.emit(e.Plan(self.clock.tick(), self.agent, tuple(plan)))

    def shell_output(self, command: str, output: str, *, key: int) -> None:
        """Finds commits and pull requests. `result` calls it for a shell tool with the argument `command`."""
        for commit in git_output.commits_in(command, output):
            self.committed(commit.sha, commit.subject, branch=commit.branch, amends=commit.amends)
        for url in git_output.pull_requests_in(command, output):
            self.pull_request(url, key=key)

    def committed(self, sha: str, subject: str, *, branch: str = "", amends: bool = False) -> None:
        t, key = self.clock.tick(), e.key_of(f"{sha[:7]} {subject}")
        self.out.emit(e.Commit(t, self.agent, key, brief(sha), brief(subject), brief(branch), amends))

    def pull_request(self, url: str, *, key: int) -> None:
        if url := brief(url, SIGNAL_LIMIT):
            self.out.emit(e.PullRequest(self.clock.tick(), self.agent, e.key_of(f"{key} {url}"), url))

    def shell_started(self, id: str, command: str, *, call: OpenCall | None = None) -> None:
        """A command goes on in the background. If it fails, so does the `call` that started it."""
        remember(self.shells, id, call.key if call else 0)
        self.out.emit(e.BackgroundShell(self.clock.tick(), self.agent, brief(id), True, brief(command)))

    def shell_ended(self, id: str, how: str = "", *, failed: bool = False) -> None:
        """A command that was stopped has not `failed`."""
        self.out.emit(e.BackgroundShell(self.clock.tick(), self.agent, brief(id), False, brief(how)))
        if (call := self.shells.pop(id, 0)) and failed:
            self._emit(e.ToolResult(self.clock.tick(), self.agent, call, True, self.at), how)

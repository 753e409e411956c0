"""An agent's plan, files, commits, pull requests and background shells, as the preview shows them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from deck.model.agent import Agent
from deck.model.events import PlanState
from deck.model.status import ALIVE
from deck.model.work import FileTotal
from deck.present import units
from deck.present.review.work import WorkSummary, work_of
from deck.widgets.kit.diff import counts, path_spans, total_counts
from deck.widgets.kit.line import (
    Line,
    Span,
    clickable,
    first_parts,
    spread,
    width_of,
    wrap,
)
from deck.widgets.state import DeckState

MOST_LISTED = 30  # of each kind
BAR = 10  # cells

_PLAN_MARKS = {
    PlanState.DONE: Span(" ✓ ", "good"),
    PlanState.ACTIVE: Span(" ▸ ", "accent bold"),
    PlanState.PENDING: Span(" ○ ", "muted"),
}


def _sum_of(files: Sequence[FileTotal]) -> Line:
    return total_counts([file.added for file in files], [file.removed for file in files])


class _Files(NamedTuple):
    """All that is shown of the changed files, of which there may be many thousands."""

    number: int = 0
    lines: Line = []
    own_lines: Line = []  # empty if subagents changed nothing
    listed: list[tuple[FileTotal, bool]] = []  # each with whether the agent itself changed it

    @classmethod
    def of(cls, files: list[FileTotal], own: list[FileTotal]) -> "_Files":
        own_lines = [] if own == files else _sum_of(own) if own else [Span("none")]
        own_paths = {file.path for file in own}
        listed = [(file, file.path in own_paths) for file in files[:MOST_LISTED]]
        return cls(len(files), _sum_of(files), own_lines, listed)


class WorkLines:
    def __init__(self, state: DeckState) -> None:
        self._state = state
        self._key: object = None
        self._checked: object = None
        self._whole, self._changed = WorkSummary([], [], [], []), _Files()

    def _update(self, agent: Agent) -> None:
        """Summing takes as long as the work is large, so it is done only when that changes."""
        if self._checked == (agent.id, self._state.revision):
            return
        self._checked = (agent.id, self._state.revision)
        key = (agent.id, agent.cwd, [one.state.work for one in agent.walk()])
        if key != self._key:
            whole = work_of(agent, subtree=True)
            self._changed = _Files.of(whole.files, work_of(agent).files if agent.children else whole.files)
            self._key, self._whole = key, whole._replace(files=[])

    def summary(self, agent: Agent, width: int) -> list[Line]:
        """One line for the heading, since a long reply puts the sections out of view."""
        self._update(agent)
        work, plan = self._whole, agent.state.work.plan
        files = [Span(units.plural(self._changed.number, "file") + " "), *self._changed.lines]
        parts = [
            clickable(files, "review") if self._changed.number else [],
            [Span(f"plan {agent.state.work.plan_done}/{len(plan)}")] if plan else [],
            [Span(units.plural(len(work.commits), "commit"))] if work.commits else [],
            [Span(units.plural(len(work.pull_requests), "PR"))] if work.pull_requests else [],
        ]
        parts = [part for part in parts if part]
        return [[Span(" "), *first_parts(parts, width - 2)]] if parts else []

    def sections(self, agent: Agent, width: int) -> list[Iterator[Line]]:
        self._update(agent)
        shells = _shells(agent, width) if self._whole.shells else iter(())
        return [_plan(agent, width), self._files(width), self._published(width), shells]

    def _files(self, width: int) -> Iterator[Line]:
        if not (files := self._changed).number:
            return
        # No wider than it must be, so that a file's counts stay near its name.
        width = min(width, max(max(len(file.path) for file, _ in files.listed) + 24, 46))
        key = self._state.key_for("review")
        hint = [Span(key, "key", "review"), Span(" review ", "muted", "review")] if key else []
        yield spread([Span(" Changes", "title")], hint, width)
        if files.own_lines:
            yield [Span(" own ", "muted"), *files.own_lines, Span("  with subagents ", "muted"), *files.lines]
        for file, is_own in files.listed:
            notes = [("deleted", file.deleted), ("subagent", not is_own)]
            right = [Span(f"{note}  ", "muted") for note, holds in notes if holds and width > 44]
            right += [*counts(file.added, file.removed), Span(" ")]
            name = path_spans(file.path, width - width_of(right) - 3)
            yield clickable(spread([Span(" "), *name], right, width), "review")
        if files.number > MOST_LISTED:
            yield [Span(f" and {files.number - MOST_LISTED:,} more", "muted", "review")]

    def _published(self, width: int) -> Iterator[Line]:
        commits = self._whole.commits
        if commits:
            yield [Span(" Commits", "title")]
        if len(commits) > MOST_LISTED:
            yield [Span(f" {len(commits) - MOST_LISTED:,} earlier, then", "muted")]
        for commit in commits[-MOST_LISTED:]:
            yield from _hanging(Span(f" {commit.sha[:7]} ", "warning"), commit.subject, width)
        for url in self._whole.pull_requests[-MOST_LISTED:]:
            yield from _hanging(Span(" PR ", "title"), url, width, "accent")


def _plan(agent: Agent, width: int) -> Iterator[Line]:
    plan, done = agent.state.work.plan, agent.state.work.plan_done
    if plan:
        filled = BAR * done // len(plan)
        bar = [Span("█" * filled, "good"), Span("·" * (BAR - filled), "muted")]
        yield [Span(" Plan  ", "title"), *bar, Span(f" {done} of {len(plan)}", "muted")]
    for item in plan:
        yield from _hanging(_PLAN_MARKS[item.state], item.text, width)


def _shells(agent: Agent, width: int) -> Iterator[Line]:
    """A shell with no recorded end proves little once its agent is gone."""
    shells = [(shell, one.status in ALIVE) for one in agent.walk() for shell in one.state.work.shells]
    if shells:
        yield [Span(" Background shells", "title")]
    for shell, alive in shells[-MOST_LISTED:]:
        text = (shell.text or shell.id) + ("" if alive else "  (no end is recorded)")
        yield from _hanging(Span(" $ ", "running" if alive else "muted"), text, width)


def _hanging(mark: Span, text: str, width: int, look: str = "") -> Iterator[Line]:
    for number, row in enumerate(wrap(text, width - len(mark.text) - 1)):
        yield [Span(" " * len(mark.text)) if number else mark, Span(row, look)]

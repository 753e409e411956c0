"""The runs behind a row of the Insights view."""

import asyncio

from deck.analysis.mining.moments import Moment
from deck.analysis.mining.plots import histogram, length
from deck.analysis.mining.steps import RunOutcome
from deck.present import units
from deck.widgets.kit.line import Line, Span, bars, clickable, paragraph, spread, tinted
from deck.widgets.state import DeckState
from deck.widgets.times import time_or_date
from deck.widgets.views.insights.pages import Subject

_MARKS = {
    RunOutcome.DONE: Span("✓ ", "done"), RunOutcome.FAILED: Span("✗ ", "failed"),
    RunOutcome.STOPPED: Span("■ ", "stopped"), RunOutcome.OPEN: Span("● ", "running"),
}  # fmt: skip


class RunsBehind:
    def __init__(self, state: DeckState) -> None:
        self._state = state
        self._subject: Subject | None = None
        self._found_for: Subject | None = None
        self._moments: list[Moment] = []
        self._wanted = asyncio.Event()
        self._cursor = self._top = 0

    @property
    def current(self) -> Moment | None:
        return self._moments[self._cursor] if self._ready and self._moments else None

    @property
    def _ready(self) -> bool:
        return bool(self._subject and self._found_for and self._subject.key == self._found_for.key)

    def show(self, subject: Subject | None) -> None:
        if subject is not self._subject:
            self._subject = subject
            self._wanted.set()

    async def run(self) -> None:
        while await self._wanted.wait():
            self._wanted.clear()
            if subject := self._subject:
                self._moments, self._found_for = await asyncio.to_thread(subject.behind), subject
                self._cursor = self._top = 0
                self._state.changed()

    def choose(self, index: int) -> None:
        self._cursor = max(min(index, len(self._moments) - 1), 0)

    def move(self, lines: int) -> None:
        self.choose(self._cursor + lines)

    def draw(self, width: int, height: int, *, active: bool) -> list[Line]:
        if (subject := self._subject) is None:
            return []
        lines = paragraph(subject.title, width, "title")[: max(height // 3, 1)]
        lines += self._figures(subject, width) if height >= 12 else []
        if not self._ready:
            return [*lines, [Span(" finding the runs…", "faint")]]
        runs = len({id(moment.run) for moment in self._moments[:2]})
        lines.append([Span(f" {units.plural(len(self._moments) if runs > 1 else runs, 'run')}", "faint")])
        room = max(height - len(lines), 1)
        self._top = min(max(self._top, self._cursor - room + 1), self._cursor)
        for index, moment in enumerate(self._moments[self._top : self._top + room], self._top):
            line = clickable(self._line(moment, width, timed=subject.timing is not None), ("visit", index))
            lines.append(tinted(line, "selected") if active and index == self._cursor else line)
        return lines

    def _figures(self, subject: Subject, width: int) -> list[Line]:
        if (timing := subject.timing) is None or not timing.seconds:
            return [[]]
        facts = [f"p50 {length(timing.at(0.5))}", f"p95 {length(timing.at(0.95))}", f"{timing.count:,}×"]
        facts += [f"{timing.failed:,} failed"] if timing.failed else []
        facts += [f"{length(timing.human)} on a human"] if timing.human else []
        facts += [f"{units.count(timing.tokens)} tokens"] if timing.tokens else []
        lines, columns = paragraph(", ".join(facts), width, "muted"), min(width - 2, 40)
        if len(timing.seconds) > 2 and timing.seconds[0] < timing.seconds[-1]:
            ends = [Span(f" {length(timing.at(0))}", "faint")], [Span(length(timing.at(1)), "faint")]
            lines += [
                [Span(f" {bars(histogram(timing.seconds, columns))}", "accent")],
                spread(*ends, columns + 1),
            ]
        return [*lines, []]

    def _line(self, moment: Moment, width: int, *, timed: bool) -> Line:
        run, step, times = moment
        what = length(step.seconds) if timed else f"×{times}" if times > 1 else ""
        when = f"  {time_or_date(step.start, self._state)}" if width >= 44 else ""
        left = [Span(" "), _MARKS[run.outcome], Span(run.label), Span(f"  {run.project}", "muted")]
        return spread(left, [Span(what), Span(f"{when} ", "faint")], width)

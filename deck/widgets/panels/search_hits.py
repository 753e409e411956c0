"""The hits of a search, grouped by agent."""

from typing import NamedTuple

from deck.model.origin import LOCAL
from deck.model.search import SAID, Hit, Match
from deck.present import units
from deck.present.search_query import places_of
from deck.present.search_results import SearchResults, around_match
from deck.widgets.cells import status_mark
from deck.widgets.kit.code import marked
from deck.widgets.kit.line import (
    Line,
    Span,
    clickable,
    clipped,
    cut,
    first_that_fits,
    fit,
    paragraph,
    spread,
    tinted,
)
from deck.widgets.panel import ScrollPanel
from deck.widgets.state import DeckState
from deck.widgets.times import age_text

KINDS_FROM = 44  # columns
MOST_GAPS_SHOWN = 2
_HELP = (
    ("retry", "anywhere in any text, whatever its case"),
    ('"two words"', "a phrase"),
    ("-flaky", "agents that lack it"),
    ("file:cart.py", "agents that changed it"),
    ("in:prompt", "or title, reply, thinking, call, output"),
    ("since:7d", "or a date"),
    ("project:shop", "or branch, host, engine, model, status"),
)


class Row(NamedTuple):
    agent: str
    hit: Hit | None  # None for the agent's heading


class SearchHits(ScrollPanel):
    """The cursor is on a hit. Once the user has moved it, nothing that arrives moves the rows in view."""

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self.text, self.mistake, self.phrases = "", "", tuple[str, ...]()
        self.results: SearchResults | None = None
        self.matches: dict[str, Match] = {}
        self.is_held = False
        self._rows: list[Row] = []
        self._cursor = self._top = 0

    @property
    def chosen(self) -> Row | None:
        return self._rows[self._cursor] if self._rows else None

    def begin(self, results: SearchResults | None, phrases: tuple[str, ...] = ()) -> None:
        self.results, self.phrases, self.is_held = results, phrases, False

    def show(self, ranked: list[Match]) -> None:
        chosen, self.matches = self.chosen, {match.agent: match for match in ranked}
        seen = self._rows[: self._top + self.size.height] if self.is_held else []
        order = dict.fromkeys([*(row.agent for row in seen if row.agent in self.matches), *self.matches])
        self._rows = [
            Row(agent, hit) for agent in order if (hits := self.matches[agent].hits) for hit in (None, *hits)
        ]
        if self.is_held and chosen and chosen.agent in self.matches and self.matches[chosen.agent].hits:
            cursor = self._rows.index(Row(chosen.agent, None)) + 1
            cursor = self._rows.index(chosen) if chosen in self._rows else cursor
            self._top, self._cursor = max(self._top + cursor - self._cursor, 0), cursor
        else:
            self._top, self._cursor = 0, 1
        self._select()

    def move(self, lines: int) -> None:
        if self._rows:
            self.is_held, self._cursor = True, min(max(self._cursor + lines, 1), len(self._rows) - 1)
            if self._rows[self._cursor].hit is None:
                self._cursor += 1 if lines > 0 else -1
            self._select()

    def action_choose(self, number: int) -> None:
        self.move(number + (self._rows[number].hit is None) - self._cursor if number < len(self._rows) else 0)

    def _select(self) -> None:
        self.state.selected = self.state.hit_agent = self.chosen.agent if self.chosen else None
        self.invalidate()

    def draw(self, width: int, height: int) -> list[Line]:
        gaps = self.results.gaps if self.results and not self.mistake else []
        lines = [self._heading(width)]
        for gap in gaps[:MOST_GAPS_SHOWN]:
            lines += clipped(gap, width, 3, "warning")
        if len(gaps) > MOST_GAPS_SHOWN:
            lines += clipped(f"and {len(gaps) - MOST_GAPS_SHOWN} more: see deck doctor", width, 1, "warning")
        if not self._rows:
            return [*lines, [], *self._instead_of_hits(width)]
        room = max(height - len(lines), 1)
        self._top = max(min(self._top, self._cursor - 1), self._cursor - room + 1)
        for number, row in enumerate(self._rows[self._top : self._top + room], self._top):
            match = self.matches[row.agent]
            line = self._hit_line(row.hit, width) if row.hit else self._agent_line(match, width)
            if number == self._cursor:
                line = tinted(fit([Span(">", "key"), *line], width), "selected")
            else:
                line = fit([Span(" "), *line], width)
            lines.append(clickable(line, ("choose", number)))
        return lines

    def _heading(self, width: int) -> Line:
        results, title = self.results, [Span(" Search ", "title"), Span(self.text or "all history", "muted")]
        facts = []
        if results and not self.mistake:
            count = units.plural(len(self.matches), "agent")
            facts.append(Span(f"first {count} " if results.limited else f"{count} ", "muted"))
            if results.waiting:
                facts.append(Span(f"{_progress_of(results, is_brief=width < 60)} ", "accent"))
            elif results.gaps or results.limited:
                facts.append(Span("incomplete ", "warning"))
        return tinted(spread(title, facts, width), "band")

    def _instead_of_hits(self, width: int) -> list[Line]:
        if self.mistake:
            return paragraph(self.mistake, width, "warning")
        if self.results:
            return [] if self.results.waiting else paragraph("Nothing was found.", width)
        return [cut([Span(f" {term:<14}", "accent"), Span(means, "muted")], width) for term, means in _HELP]

    def _agent_line(self, match: Match, width: int) -> Line:
        agent = self.state.frame.get(match.agent)
        label = agent.label if agent and agent.preference.name else match.label or match.agent
        title = [Span("↳ " if match.parent else "", "muted"), Span(label, "title")]
        more = [Span("+more  ", "faint")] if match.has_more and width >= KINDS_FROM else []
        if agent and agent.subtree.alive:
            title.insert(0, status_mark(agent))
        host = "" if match.host == LOCAL else f"@{match.host}"
        project, engine = match.project, match.agent.partition(":")[0]
        choices = ((project, match.branch, host, engine), (project, host, engine), (project, host), (host,))
        places = ([Span(" · ".join(filter(None, facts)), "muted")] for facts in choices)
        place = first_that_fits(places, width // 3 if width >= KINDS_FROM else len(host))
        age = age_text(match.updated, self.state) if match.updated else "?"
        return spread(title, [*more, *place, Span(f" {age:>4} ", "muted")], width - 1)

    def _hit_line(self, hit: Hit, width: int) -> Line:
        kind = f"  {hit.kind:<9}" if width >= KINDS_FROM else " "
        text = hit.snippet
        for start, _ in places_of(self.phrases, text)[:1]:
            text = around_match(text, start, width - len(kind) - 2)
        snippet = [Span(text, "" if hit.kind in SAID else "muted")]
        return cut([Span(kind, "faint"), *marked(snippet, places_of(self.phrases, text), "match")], width - 2)


def _progress_of(results: SearchResults, *, is_brief: bool) -> str:
    done, total = (sum(counts) for counts in zip(*results.waiting.values(), strict=True))
    if total > done:
        return f"{'' if is_brief else 'reading history '}{done * 100 // total}%"
    is_elsewhere = LOCAL not in results.waiting and not is_brief
    return f"waiting for {', '.join(results.waiting)}" if is_elsewhere else "searching"

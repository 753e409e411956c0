"""The Seats view: hosts, projects, sessions and subagents, as boxes within boxes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from deck.model.agent import Agent, Totals, total_of
from deck.model.events import Role
from deck.present import units
from deck.widgets import cells
from deck.widgets.actions import bindings
from deck.widgets.frames import RECENT
from deck.widgets.kit.line import Line, Span, clickable, cut, first_that_fits, fit, tinted, width_of
from deck.widgets.messages import Select
from deck.widgets.panel import ScrollPanel
from deck.widgets.state import DeckState
from deck.widgets.views.empty import empty_lines

TILE = 26
MOST_ENDED = 12  # tiles of ended agents in one box

# The corners, the top and the side.
_HOST, _PROJECT, _SESSION = "┏┓┗┛━┃", "╭╮╰╯─│", "┌┐└┘─│"


class BoxRow(NamedTuple):
    """One line: a box's top or bottom, or a row of tiles, inside the boxes in `within`."""

    within: tuple[str, ...]
    box: str = ""  # its glyphs, for a top or a bottom
    title: str | None = None  # None for a bottom
    totals: Totals | None = None
    agents: Sequence[Agent] = ()  # the one that the box is of, or the tiles
    across: int = 1  # how many tiles share a row of its box
    more: int = 0


def is_present(agent: Agent) -> bool:
    """An advisor shows only during its span."""
    return agent.role is not Role.ADVISOR or bool(agent.state.advising)


class Seats(ScrollPanel):
    BINDINGS = bindings("left", "right")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._box_rows: list[BoxRow] = []
        self._made_for: tuple[object, ...] = ()
        self._top = self._width = 0
        self._followed: str | None = None
        self._path: set[str] = set()  # the selected agent and its ancestors

    def _selected_position(self) -> tuple[int, int]:
        """The selected agent's line, and its place in it."""
        selected = self.state.selected
        found = (
            (y, x)
            for y, row in enumerate(self._box_rows)
            for x, a in enumerate(row.agents)
            if a.id == selected
        )
        return next(found, (-1, 0))

    def move(self, lines: int) -> None:
        y, x = self._selected_position()
        stops = [number for number, row in enumerate(self._box_rows) if row.agents]
        if stops:
            here = stops.index(y) if y in stops else 0
            agents = self._box_rows[stops[min(max(here + lines, 0), len(stops) - 1)]].agents
            self.post_message(Select(agents[min(x, len(agents) - 1)].id))

    def action_right(self, step: int = 1) -> None:
        ids = [agent.id for row in self._box_rows for agent in row.agents]
        if self.state.selected in ids:
            self.post_message(Select(ids[min(max(ids.index(self.state.selected) + step, 0), len(ids) - 1)]))

    def action_left(self) -> None:
        self.action_right(-1)

    def scroll_lines(self, lines: int) -> None:
        self._top += lines

    def prepare(self) -> None:
        if self.state.roots and not self.state.selected:
            self.post_message(Select(self.state.roots[0].id))

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        if not state.roots:
            return empty_lines(state, width)
        self._path = {one.id for one in state.agent.lineage()} if state.agent else set()
        is_hidden = state.agent is not None and self._selected_position()[0] < 0
        if self._made_for != (state.revision, width) or (is_hidden and self._followed != state.selected):
            self._made_for, self._width = (state.revision, width), width
            self._box_rows = list(self._group((), state.roots, 0))
        if self._followed != state.selected and (y := self._selected_position()[0]) >= 0:
            self._followed, self._top = state.selected, min(max(self._top, y - height + 3), y - 2)
        self._top = max(min(self._top, len(self._box_rows) - height), 0)
        return [self._line(row, width) for row in self._box_rows[self._top : self._top + height]]

    def _group(self, within: tuple[str, ...], roots: list[Agent], level: int) -> Iterator[BoxRow]:
        """Roots by host, then by project. An authored seat's path stands in for both."""
        groups: dict[str, list[Agent]] = {}
        for root in roots:
            seat = root.state.profile.seat
            name = _seat_at(seat, level) if seat else root.project or "no project" if level else root.host
            groups.setdefault(name, []).append(root)
        yield from self._agents(within, groups.pop("", []))
        box = _PROJECT if level else _HOST
        for name, members in groups.items():
            yield BoxRow(within, box, name, total_of(members))
            inner = (*within, box)
            yield from self._agents(inner, members) if level else self._group(inner, members, 1)
            yield BoxRow(within, box)

    def _agents(self, within: tuple[str, ...], agents: list[Agent]) -> Iterator[BoxRow]:
        state, room = self.state, self._width - 4 * len(within) - 2
        recent = state.clock - RECENT
        current = [a for a in agents if a.subtree.alive or a.subtree.updated > recent or a.id in self._path]
        ids = {agent.id for agent in current}
        ended = [agent for agent in agents[: len(current) + MOST_ENDED] if agent.id not in ids]
        tiles = []
        for agent in current:
            inside = [one for one in state.children_of(agent) if one.role is not Role.ADVISOR]
            if inside and room >= 22:
                yield BoxRow(within, _SESSION, agent.label, agent.subtree, [agent])
                yield from self._agents((*within, _SESSION), inside)
                yield BoxRow(within, _SESSION)
            elif is_present(agent):
                tiles.append(agent)
        tiles += ended
        across = max(min(room // TILE, len(tiles)), 1)
        for at in range(0, len(tiles), across):
            yield BoxRow(within, agents=tiles[at : at + across], across=across)
        if more := len(agents) - len(current) - len(ended):
            yield BoxRow(within, more=more)

    def _line(self, row: BoxRow, width: int) -> Line:
        room, box = width - 4 * len(row.within) - 2, row.box
        if row.title is not None and row.totals:
            name = self._title(row.agents[0], room // 2) if row.agents else [Span(row.title, "title")]
            heads = ([Span(f"{box[0]} ", "faint"), *name, *one, Span(" ")] for one in _counts(row.totals))
            head = first_that_fits(heads, room - 1)
            inside = [*head, Span(box[4] * (room - width_of(head) - 1) + box[1], "faint")]
        elif box:
            inside = [Span(box[2] + box[4] * (room - 2) + box[3], "faint")]
        elif row.more:
            inside = [Span(f"and {row.more:,} more that have ended", "faint")]
        else:
            each = room // row.across
            inside = [span for agent in row.agents for span in fit(self._tile(agent, each - 1), each)]
        sides = [outer[5] for outer in row.within]
        left, right = "".join(f"{side} " for side in sides), "".join(f" {side}" for side in reversed(sides))
        return [Span(f" {left}", "faint"), *fit(inside, room), Span(right, "faint")]

    def _tile(self, agent: Agent, width: int) -> Line:
        has_children = any(map(is_present, agent.children))
        below = [Span(f" +{agent.subtree.agents - 1}", "faint")] if has_children else []
        below += cells.hidden_below(agent)
        if cells.is_stale(agent):
            below.append(Span(" stale", "warning"))
        return [*self._title(agent, width - width_of(below)), *below]

    def _title(self, agent: Agent, width: int) -> Line:
        """With its advisors, small and beside it."""
        advisors = [one for one in agent.children if one.role is Role.ADVISOR and is_present(one)]
        beside = cut([Span(f" ··○ {one.label}", "model", ("select", one.id)) for one in advisors], width // 2)
        name = cut(
            [cells.status_mark(agent), Span(agent.label, cells.name_look(agent))], width - width_of(beside)
        )
        if cells.is_flashing(agent, self.state) or agent.id == self.state.selected:
            name = tinted(name, "alarm" if cells.is_flashing(agent, self.state) else "selected")
        return [*clickable(name, ("select", agent.id)), *beside]


def _seat_at(seat: str, level: int) -> str:
    """The name of the box at that level, from a path such as org/team/agent. Its last part is the agent."""
    around = seat.split("/")[:-1] or [seat]
    return "/".join(around[1:]) if level else around[0]


def _counts(totals: Totals) -> list[Line]:
    """From the fullest to the barest."""
    marks = (
        ("▲", totals.blocked, "blocked"),
        ("●", totals.running, "running"),
        ("✗", totals.failed, "failed"),
    )
    counts = [Span(f"  {glyph} {number}", look) for glyph, number, look in marks if number]
    tokens = f", {units.count(totals.tokens)} tokens" if totals.tokens else ""
    agents = f"  {units.plural(totals.agents, 'agent')}"
    return [[*counts, Span(agents + tokens, "muted")], [*counts, Span(agents, "muted")], counts, counts[:1]]

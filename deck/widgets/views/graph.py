"""The Graph view: you at the centre, calls that fire along edges, and messages that travel them."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import islice, takewhile

from textual import events

from deck.model import events as e
from deck.model.agent import Agent
from deck.present.graph_layout import CENTRE, Placement
from deck.widgets import cells
from deck.widgets.actions import PANNING, bindings
from deck.widgets.kit.canvas import Canvas, Point, dots_between, dots_of, glyph_of
from deck.widgets.kit.line import Line, Span, spread, width_of
from deck.widgets.messages import Select
from deck.widgets.panel import Panel
from deck.widgets.state import DeckState
from deck.widgets.views.empty import empty_lines
from deck.widgets.views.graph_nodes import ZOOMS, Zoom, facts_of, label_of, shown_tree
from deck.widgets.views.seats import is_present

FIRING, FLIGHT, DROP, REASON_SHOWN = 0.4, 1.0, 1.5, 60.0  # seconds
MOST_IN_MOTION, MOST_SIGNALS, MOST_ROOTS = 300, 200, 500
SPARK = "✦"

_path = lru_cache(2048)(dots_between)


class Graph(Panel, can_focus=True):
    BINDINGS = bindings("up", "down", "left", "right", "first", "closer", "further", *PANNING)

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._placement = Placement()
        self._parents: dict[str, str] = {}
        self._made_for: tuple[object, ...] = ()
        self._zoom: int | None = None  # None: the closest that shows everything
        self._shown_zoom = 0
        self._pan = 0.0, 0.0  # in slots
        self._followed: str | None = None
        self._cells: dict[str, Point] = {}  # of the nodes that exist at this time, before panning
        self._pairs: dict[tuple[str, str], float] = {}  # pairs that have talked, with when they first did
        self._pairs_revision = -1
        self._canvas, self._origin = Canvas(0, 0), (0, 0)

    # Actions

    def _towards(self, dx: int, dy: int) -> None:
        """Select the nearest node in that direction."""
        x, y = self._cells.get(self.state.selected or "", (0, 0))
        ahead = [
            (forward + 2 * abs((cx - x) * dy + (cy - y) * 3 * dx), node)
            for node, (cx, cy) in self._cells.items()
            if node != CENTRE and (forward := (cx - x) * dx + (cy - y) * 3 * dy) > 0
        ]
        if ahead:
            self.post_message(Select(min(ahead)[1]))

    def action_up(self) -> None:
        self._towards(0, -1)

    def action_down(self) -> None:
        self._towards(0, 1)

    def action_left(self) -> None:
        self._towards(-1, 0)

    def action_right(self) -> None:
        self._towards(1, 0)

    def action_pan(self, across: float, down: float) -> None:
        self._zoom, self._pan = self._shown_zoom, (self._pan[0] + across, self._pan[1] + down)

    def action_closer(self, steps: int = 1) -> None:
        self._zoom, self._followed = min(max(self._shown_zoom - steps, 0), len(ZOOMS) - 1), None

    def action_further(self) -> None:
        self.action_closer(-1)

    def action_first(self) -> None:
        self._zoom, self._pan = None, (0, 0)

    def scroll_lines(self, lines: int) -> None:
        self.action_closer(-1 if lines > 0 else 1)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button == 1:
            zoom = ZOOMS[self._shown_zoom]
            self.action_pan(-event.delta_x / zoom.width, -event.delta_y / zoom.height)
            self.invalidate()

    # Drawing

    def prepare(self) -> None:
        if self.state.roots and not self.state.selected:
            self.post_message(Select(self.state.roots[0].id))
        # A living family's tail has all the messages between its agents.
        roots = [agent for agent in self._arrange().values() if not agent.parent and not agent.subtree.alive]
        self.state.want_events("graph", [root.id for root in roots])

    def draw(self, width: int, height: int) -> list[Line]:
        state = self.state
        if not state.roots:
            return empty_lines(state, width)
        agents = self._arrange()
        caption = self._caption(width, height // 3)
        self._canvas = canvas = Canvas(width, height - len(caption))
        zoom, places = self._zoom_and_pan(canvas, [CENTRE, *agents]), self._placement.places
        self._cells = {
            n: (places[n][0] * zoom.width // 2, places[n][1] * zoom.height) for n in [CENTRE, *agents]
        }
        self._origin = (
            width // 2 - round(self._pan[0] * zoom.width),
            canvas.height // 2 - round(self._pan[1] * zoom.height),
        )
        for (one, other), t in self._pairs_that_talk().items():
            if t <= state.clock and other != self._parents.get(one) and one != self._parents.get(other):
                self._edge(one, other, "signal", every=4)
        for node, agent in sorted(agents.items(), key=lambda pair: pair[1].tool is not None):
            look = cells.look_of(agent) if agent.tool else "faint" if cells.is_finished(agent) else "muted"
            self._edge(self._parents[node], node, look, every=3 if agent.role is e.Role.ADVISOR else 1)
        moving = self._in_motion()
        self._mark(one for one in moving if one[1].text == SPARK)  # under the labels, and envelopes over
        self._label(CENTRE, [[Span(" you ", "title reverse") if zoom.lines else Span("◉", "title")]])
        for node, agent in agents.items():
            if self._is_in_view(node, zoom):
                folded = sum(c.subtree.agents for c in agent.children if c.id not in self._parents)
                self._label(node, label_of(agent, folded, zoom, state))
        self._mark(one for one in moving if one[1].text != SPARK)
        return [*canvas.lines(), *caption]

    def _mark(self, marks: Iterable[tuple[Point, Span]]) -> None:
        for (x, y), mark in marks:
            self._canvas.put(x + self._origin[0], y + self._origin[1], mark.text, mark.look)

    def _arrange(self) -> dict[str, Agent]:
        """Places are found for the whole run, so they are the same however the playhead got here."""
        state = self.state
        known = state.selected in self._parents
        if self._made_for != (state.revision, None if known else state.selected):
            latest = (state.present.get(root.id) for root in state.roots[:MOST_ROOTS])
            whole = state.present.roots if state.span else filter(None, latest)
            parents = shown_tree(whole, state, state.end if state.span else state.clock)
            self._made_for = state.revision, None if state.selected in parents else state.selected
            if parents != self._parents:
                self._parents = parents
                self._placement.arrange(parents)
        agents = (state.frame.get(node) for node in self._parents if state.kept is None or node in state.kept)
        return {agent.id: agent for agent in agents if agent and is_present(agent)}

    def _zoom_and_pan(self, canvas: Canvas, nodes: list[str]) -> Zoom:
        xs, ys = zip(*(self._placement.places[node] for node in nodes), strict=True)
        across, down = (max(xs) - min(xs)) / 2 + 1, max(ys) - min(ys) + 1
        fitting = [
            number
            for number, zoom in enumerate(ZOOMS)
            if across * zoom.width <= canvas.width + 2 and down * zoom.height <= canvas.height + 1
        ]
        if self._zoom is not None:
            self._shown_zoom = self._zoom
        elif fitting:
            self._shown_zoom, self._pan = fitting[0], (0, 0)
        else:
            self._shown_zoom = len(ZOOMS) - 1
        zoom = ZOOMS[self._shown_zoom]
        reach = max(canvas.width / zoom.width - 1, 0) / 2, max(canvas.height / zoom.height - 1, 0) / 2
        # Pan no further than it takes to bring the selected node, or unless the user steers all, into view.
        wanted = [(min(xs), min(ys)), (max(xs), max(ys))] if self._zoom is None else []
        if self._followed != self.state.selected or self._zoom is None:
            self._followed = self.state.selected
            wanted.append(self._placement.places[self._followed if self._followed in nodes else CENTRE])
        for x, y in wanted:
            self._pan = (
                min(max(self._pan[0], x / 2 - reach[0]), x / 2 + reach[0]),
                min(max(self._pan[1], y - reach[1]), y + reach[1]),
            )
        return zoom

    def _is_in_view(self, node: str, zoom: Zoom) -> bool:
        x, y = self._cells[node][0] + self._origin[0], self._cells[node][1] + self._origin[1]
        return -zoom.width < x < self._canvas.width + zoom.width and -2 < y < self._canvas.height

    def _label(self, node: str, lines: list[Line]) -> None:
        x, y = self._cells[node][0] + self._origin[0], self._cells[node][1] + self._origin[1]
        for number, line in enumerate(lines):
            self._canvas.write(x - width_of(line) // 2, y + number, line)

    def _edge(self, one: str, other: str, look: str, every: int = 1) -> None:
        if one in self._cells and other in self._cells:
            canvas, (left, top) = self._canvas, self._origin
            for (x, y), dots in _path(self._cells[one], self._cells[other], every).items():
                if under := canvas.glyph(x + left, y + top):
                    canvas.put(x + left, y + top, glyph_of(dots | dots_of(under)), look)

    def _along(self, one: str, other: str, share: float) -> Point:
        (x, y), (x2, y2) = self._cells[one], self._cells[other]
        share = 0.5 if self.state.step else 0.2 + 0.6 * share  # clear of the labels at both ends
        return round(x + (x2 - x) * share), round(y + (y2 - y) * share)

    def _in_motion(self) -> list[tuple[Point, Span]]:
        """Fires the edges of recent calls. Returns the sparks and envelopes."""
        state, marks = self.state, list[tuple[Point, Span]]()
        recent = takewhile(
            lambda event: event.t > state.clock - DROP, state.ledger.lines.back_from(state.clock)
        )
        for event in islice(recent, MOST_IN_MOTION):
            age, node = state.clock - event.t, event.agent
            parent = self._parents.get(node, "?")
            if node not in self._cells or parent not in self._cells:
                continue
            if type(event) is e.ToolCall and age < FIRING:
                self._edge(parent, node, "running bold")
                marks.append((self._along(parent, node, age / FIRING), Span(SPARK, "running bold")))
            elif type(event) is e.Refusal:
                x, y = self._along(node, parent, 0.3)
                marks.append(((x, y + (0 if state.step else int(age / DROP * 3))), Span("✉", "alarm")))
            elif age < FLIGHT and (ends := self._ends_of(event)):
                marks.append((self._along(*ends, age / FLIGHT), Span("✉", "signal reverse")))
        if marks and state.animated:
            state.redraw_in(0.03)
        return marks

    def _ends_of(self, event: e.Event) -> tuple[str, str] | None:
        if type(event) is e.Delivery and event.sender == e.HUMAN:
            return CENTRE, event.agent
        if type(event) is not e.Sent or event.sender == e.HUMAN or event.error:
            return None
        to = self.state.fleet.resolve(event.to, event.t) if event.to else self._parents[event.agent]
        to = CENTRE if to == e.HUMAN else to
        return (event.agent, to) if to is not None and to in self._cells else None

    def _pairs_that_talk(self) -> dict[tuple[str, str], float]:
        fleet = self.state.fleet
        if self._pairs_revision != fleet.signal_revision + len(self._parents):
            self._pairs_revision, self._pairs = fleet.signal_revision + len(self._parents), {}
            for agent in filter(None, map(self.state.present.get, self._parents)):
                for signal in fleet.signals_of(agent)[-MOST_SIGNALS:]:
                    if signal.sender in self._parents and signal.to in self._parents:
                        self._pairs.setdefault((signal.sender or "", signal.to or ""), signal.t)
        return self._pairs

    def _caption(self, width: int, most: int) -> list[Line]:
        state = self.state
        refusal = cells.latest_refusal(state, REASON_SHOWN)
        reason = cells.refusal_lines(refusal, width, agent=state.name_of(refusal.agent)) if refusal else []
        agent = state.agent
        selected = [Span(" "), cells.status_mark(agent), Span(f"{agent.label}  ", "title")] if agent else []
        selected += facts_of(agent) if agent else []
        folded = state.frame.totals.agents - sum(state.frame.get(node) is not None for node in self._parents)
        zoom_keys = f"{state.key_for('closer')} {state.key_for('further')}"
        keys = f"{zoom_keys} zoom  shift+arrows pan " if width >= 80 else ""
        hints = [Span(f"{folded:,} folded  " if folded > 0 else "", "muted"), Span(keys, "faint")]
        return [*cells.fit_refusal(reason, most, state), spread(selected, hints, width)]

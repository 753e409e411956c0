"""Usage windows, as a gauge for the header and as a list."""

from collections.abc import Sequence
from math import inf

from deck.analysis.limits import begun_before, spenders
from deck.model.limits import Window
from deck.model.origin import LOCAL
from deck.present import units
from deck.present.limits import length_text, reset_text, usage_text, window_name
from deck.present.outline import place_of
from deck.widgets.kit.line import Line, Span, clickable, paragraph, spread, width_of
from deck.widgets.panel import FLEET, TextPanel
from deck.widgets.state import DeckState
from deck.widgets.times import age_text

BAR_WIDTH = 10
WARN_FROM = 75.0  # percent
OLD = 900.0  # seconds, after which the gauge gives a reading's age
MOST_AGENTS = 8
RECOUNT_EVERY = 5.0  # seconds
NONE_RECORDED = (
    "No usage limits are recorded. Codex records them on a subscription. For Claude Code's, see"
    " `deck limits --status-line`."
)


def windows_of(state: DeckState) -> list[Window]:
    """At the playhead. The screen is drawn again when the next one resets."""
    known_at = min(state.frame.t, state.end) if state.span else state.frame.t
    windows = state.fleet.limits.windows(state.clock, known_at=known_at)
    resets = (window.resets_at for window in windows if window.resets_at > state.clock)
    if state.live and (soonest := min(resets, default=inf)) < inf:
        state.schedule.wake_by(soonest)
    return windows


def gauge(state: DeckState, detail: int) -> Line:
    """The fullest window. In a narrow header it shows only when it is worth a warning."""
    windows = [window for window in windows_of(state) if not window.has_reset]
    window = max(windows, key=lambda one: (one.fullness, one.resets_at), default=None)
    if window is None or detail >= (4 if window.fullness >= WARN_FROM else 3):
        return []
    name = window_name(window) if detail < 2 else length_text(window)
    if detail < 2 and LOCAL not in window.hosts:
        name += f"@{window.hosts[0]}"
    line = [Span(f"{name} ", "muted"), Span(usage_text(window), _look(window))]
    if detail < (2 if window.reached else 1) and window.resets_at:
        line.append(Span(f" {reset_text(window, state.clock)}", "muted"))
    if detail < 3 and state.clock - window.observed_at > OLD:
        line.append(Span(f" ({age_text(window.observed_at, state)} ago)", "muted"))
    return clickable(line, "limits")


def _look(window: Window) -> str:
    return "bad" if window.reached else "warning" if window.fullness >= WARN_FROM else "title"


def window_lines(windows: Sequence[Window], now: float, width: int) -> list[list[Line]]:
    """Each has one line, or more where its reset and the age of its reading do not fit beside it."""
    names = max((len(window_name(window)) for window in windows), default=0)
    lines = []
    for window in windows:
        filled = min(int(window.fullness * BAR_WIDTH / 100), BAR_WIDTH)
        bar = [Span("█" * filled, _look(window)), Span("░" * (BAR_WIDTH - filled), "faint")]
        hosts = f"  on {', '.join(window.hosts)}" if any(one.hosts != [LOCAL] for one in windows) else ""
        facts = f"{reset_text(window, now)}  read {units.age(now - window.observed_at)} ago{hosts}"
        line = [
            Span(f" {window_name(window):<{names}} "),
            *(bar if width >= 60 else ()),
            Span(f" {usage_text(window):>4}", _look(window)),
        ]
        beside = [*line, Span(f"  {facts}", "muted")]
        lines.append(
            [beside] if width_of(beside) <= width else [line, *paragraph(facts, width, "muted", "   ")]
        )
    return lines


class LimitList(TextPanel):
    """Each window, with the agents that spent most in it."""

    WATCHES = FLEET

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._spenders: dict[Window, list[tuple[str, str, str, int]]] = {}
        self._counted_for: tuple[object, ...] = ()

    def prepare(self) -> None:
        state, windows = self.state, windows_of(self.state)
        loaded = sum(map(state.fleet.has_events, state.events_wanted.get("limits", ())))
        counted_for = windows, state.frame.t, len(state.frame.roots), loaded, state.clock // RECOUNT_EVERY
        if self._counted_for != counted_for:
            self._counted_for = counted_for
            wanted = [agent for window in windows for agent in begun_before(state.fleet, state.frame, window)]
            state.want_events("limits", wanted)
            self._spenders = {
                window: [
                    (agent.id, agent.label, place_of(agent), tokens)
                    for agent, tokens in spenders(state.fleet, state.frame, window)
                ]
                for window in windows
            }
        state.redraw_in(RECOUNT_EVERY)

    def content(self, width: int) -> list[Line]:
        state = self.state
        lines: list[Line] = [[Span(" Usage limits", "title")], []]
        if not self._spenders:
            return [*lines, *paragraph(NONE_RECORDED, width, "muted", " ")]
        heads = window_lines(list(self._spenders), state.clock, width)
        for head, (window, agents) in zip(heads, self._spenders.items(), strict=True):
            lines += head
            for agent, label, place, tokens in agents[:MOST_AGENTS]:
                who = [Span(f"   {label}"), Span(f"  {place}", "muted")]
                row = spread(who, [Span(f"{units.count(tokens)} tok ", "muted")], min(width, 80))
                lines.append(clickable(row, ("select", agent)))
            if agents[MOST_AGENTS:]:
                lines.append([Span(f"   and {len(agents) - MOST_AGENTS} more", "muted")])
            if not window.has_reset and 0 < window.start < state.end - state.window:
                advice = f"It began before this range. {state.key_for('window')} looks further back."
                lines += paragraph(advice, width, "muted", "   ")
            lines.append([])
        return lines

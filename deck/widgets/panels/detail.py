"""The selected agent: its status with the evidence, its spend, its refusals and its signals."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator

from deck.analysis.cost.spend import tokens_per_minute
from deck.analysis.signals import subject_of
from deck.model.agent import Agent
from deck.model.events import Refusal, time_of
from deck.model.status import GLYPHS, Status
from deck.present import units
from deck.present.labels import cost_of
from deck.widgets import cells
from deck.widgets.kit.line import Line, Span, paragraph, rule, spaced, spread, wrap
from deck.widgets.panel import TextPanel
from deck.widgets.state import DeckState
from deck.widgets.times import age_text

MOST_SIGNALS = 6
MOST_REFUSALS = 20


class Detail(TextPanel):
    FOLLOWS_SELECTION = True

    def on_mount(self) -> None:
        self.watch(self.state, "selected", self.action_first, init=False)

    def content(self, width: int) -> list[Line]:
        state, agent = self.state, self.state.agent
        if agent is None:
            return paragraph("It had not started yet." if state.selected else "", width, "muted")
        sections = (
            [*ancestry(agent), *paragraph(agent.label, width, "title")[:3], *_status(state, agent, width)],
            [line for note in state.notes for line in note(agent, width)],
            refusal_section(state, agent, width),
            _facts(state, agent, width),
            _signals(state, agent, width),
        )
        return spaced(sections)


def evidence_sections(state: DeckState, agent: Agent, width: int) -> list[Iterable[Line]]:
    """For the foot of the preview."""
    status = [rule(width, [Span("details", "muted", "detail")]), *_status(state, agent, width)]
    return [status, _facts(state, agent, width), _signals(state, agent, width)]


def ancestry(agent: Agent) -> Iterator[Line]:
    if ancestors := agent.lineage()[:-1]:
        yield [Span(" " + " › ".join(one.label for one in ancestors[-3:]) + " ›", "muted")]


def _status(state: DeckState, agent: Agent, width: int) -> Iterator[Line]:
    since = f" {age_text(agent.since, state)}" if agent.since > 1 and agent.status is Status.BLOCKED else ""
    proof = Span("  proven", "faint") if agent.certain else Span("  ~ inferred", "warning")
    yield [Span(f" {GLYPHS[agent.status]} {agent.status}{since}", agent.status), proof]
    yield from paragraph(agent.why, width, "muted", "   ")
    if agent.tool:
        look = "blocked" if agent.status is Status.BLOCKED else ""
        yield from paragraph(f"{agent.tool.name}  {agent.tool.summary}", width, look, "   ")


def _facts(state: DeckState, agent: Agent, width: int) -> Iterator[Line]:
    own, tokens, below = agent.state, agent.state.tokens, agent.subtree
    split = ", ".join(
        f"{units.count(n)} {name}".replace("_", " ") for name, n in tokens.as_json().items() if n
    )
    window = state.window_of(agent)
    of_window = f" of {units.count(window)}, {cells.percent(own.context / window)}" if window else " of ?"
    ran = (own.updated or agent.started) - agent.started
    terminal, spent = agent.terminal, units.count(tokens.total)
    family = f"{below.agents} agents, {units.count(below.tokens)} tokens, {cost_of(below) or '$0'}"
    if (rate := tokens_per_minute(state.fleet, agent.id, state.clock)) and state.live:
        state.redraw_in(10 - state.clock % 10)
    pane = f", tmux pane {terminal.tmux_pane}" if terminal and terminal.tmux_pane else ""
    share = "" if own.recorded_cost == own.cost else "partly "
    recorded = f", {share}as the engine recorded it" if own.recorded_cost else ""
    facts = {
        "model": own.model,
        "tokens": "?" if agent.placeholder else spent,
        "": split,
        "cost": cost_of(agent.own_totals()) + recorded,
        "subtree": agent.children and family,
        "rate": rate and f"{units.count(rate)} tokens in the last minute",
        "context": own.context and f"{units.count(own.context)}{of_window}",
        "work": own.recorded and f"{units.plural(own.tool_calls, 'tool call')} in {units.duration(ran)}",
        "started": agent.started and units.moment(agent.started),
        "engine": f"{agent.engine} {own.profile.version}".strip() + f", {own.profile.type or agent.role}",
        "where": f"{agent.host}:{agent.cwd}" if agent.cwd else agent.host,
        "process": terminal and f"{terminal.pid}{pane}",
        "id": agent.native_id,
    }
    for name, value in facts.items():
        for number, row in enumerate(wrap(str(value), width - 11) if value else ()):
            yield [Span(f" {'' if number else name:<9}", "faint"), Span(row, "" if name else "muted")]


def refusal_section(state: DeckState, agent: Agent, width: int) -> Iterator[Line]:
    refusals = reversed(state.fleet.refusals_of(agent.id, state.frame.t))
    times = Counter((refusal.by, refusal.what, refusal.why) for refusal in refusals)
    for (by, what, why), count in list(times.items())[:MOST_REFUSALS]:
        yield from cells.refusal_lines(Refusal(0, agent.id, by, what, why), width, times=count)
    if len(times) > MOST_REFUSALS:
        yield [Span(f" and {len(times) - MOST_REFUSALS} more, in Signals", "bad", "view_signals")]


def _signals(state: DeckState, agent: Agent, width: int) -> Iterator[Line]:
    t = state.frame.t
    count = bisect_right(signals := state.fleet.signals_of(agent), t, key=time_of)
    for signal in (one.as_of(t) for one in reversed(signals[max(count - MOST_SIGNALS, 0) : count])):
        inward = signal.to == agent.id
        other = f" ⇠ from {state.name_of(signal.sender)}" if inward else f" ⇢ to {state.name_of(signal.to)}"
        yield spread([Span(other, "signal")], [cells.signal_stage(signal), Span(" ")], width)
        yield [Span(f"   {subject_of(signal)}", "muted")]

"""How an agent's status, spend and activity are written, in every view."""

from deck.analysis.signals import is_unread, progress_of
from deck.model.agent import Agent, Totals
from deck.model.events import Refusal, ToolCall, ToolKind, Waits
from deck.model.signals import Signal
from deck.model.status import ALIVE, BROKEN, GLYPHS, PromptKind, Status
from deck.model.work import shown_path
from deck.present import units
from deck.present.inbox_items import TO_REVIEW
from deck.present.labels import doing, last_words, without_markdown
from deck.present.outline import place_of
from deck.widgets.kit.line import Line, Span, bars, cut, joined, paragraph
from deck.widgets.state import DeckState
from deck.widgets.times import age_text

FLASH = 1.2
OLD_NEWS = 3600.0  # seconds after which a failure no longer stands out
NEARLY_FULL = 0.9  # of a context window
SPARK_BARS, SPARK_SECONDS = 6, 30
WANTS_TO_RUN, WANTS_TO_EDIT, PROPOSES = "wants to run", "wants to edit", "proposes"

_VERBS = {
    "ASK": ("»", "accent"), "READBACK": ("«", "model"), "RUN": ("▶", "running"), "DONE": ("✓", "good bold"),
    "REFUSE": ("⊘", "refusal"), "BLOCKED": ("▲", "refusal"), "DUNNO": ("?", "refusal"),
}  # fmt: skip


def need_you(count: int) -> str:
    return "needs you" if count == 1 else "need you"


def status_mark(agent: Agent) -> Span:
    """Two cells: the glyph, and a tilde if it is inferred. A stale one has lost its colour."""
    return Span(GLYPHS[agent.status] + (" " if agent.certain else "~"), look_of(agent))


def gutter(agent: Agent, state: DeckState) -> Span:
    """The cell before a row's status."""
    if agent.id in state.marked:
        return Span("*", "key")
    if agent.preference.pinned:
        return Span("↑", "accent")
    item = state.inbox.item_of(agent.id) if state.is_present else None
    if item and not item.is_prompt and not state.inbox.marks.is_seen(item):
        return Span(TO_REVIEW, "accent")
    return Span(" ")


def place(agent: Agent, width: int, look: str = "muted") -> Line:
    """Its project gives way before its host does, unless too little of the project would be left."""
    host = place_of(agent).removeprefix(agent.project)
    return [*cut([Span(agent.project, look)], max(width - len(host), 4)), Span(host, look)]


def row_mark(agent: Agent, state: DeckState) -> Span:
    """As `status_mark`, in a list that holds history."""
    mark = status_mark(agent)
    return Span(mark.text, "bad") if agent.status in BROKEN and _is_old(agent, state) else mark


def _is_old(agent: Agent, state: DeckState) -> bool:
    return state.clock - max(agent.since, agent.state.updated) > OLD_NEWS


def is_stale(agent: Agent) -> bool:
    """It was alive when its host fell silent."""
    return bool(agent.stale) and agent.status in ALIVE


def look_of(agent: Agent) -> str:
    return "muted" if is_stale(agent) else agent.status


def is_finished(agent: Agent) -> bool:
    return not agent.subtree.alive and agent.status not in BROKEN


def name_look(agent: Agent) -> str:
    """In a picture, where no row sets an agent apart."""
    return "muted" if is_finished(agent) else "blocked" if agent.status is Status.BLOCKED else ""


def hidden_below(agent: Agent) -> Line:
    """What a fold hides must still show."""
    below, own = agent.subtree, agent.own_totals()
    counts = (("▲", below.blocked - own.blocked, "blocked"), ("✗", below.failed - own.failed, "bad"))
    return [Span(f" {glyph}{count}", look) for glyph, count, look in counts if count]


def is_flashing(agent: Agent, state: DeckState) -> bool:
    if agent.status not in BROKEN or not state.animated:
        return False
    noticed = (
        agent.seen.t if agent.status is Status.DEAD and agent.seen and not agent.seen.since else agent.since
    )
    if not 0 <= (elapsed := state.clock - noticed) < FLASH:
        return False
    state.redraw_in(FLASH - elapsed)
    return True


def activity(agent: Agent, state: DeckState) -> Line:
    """What it is doing, or else what it last said."""
    if is_stale(agent):
        return [Span("stale", "warning"), Span(f", was {agent.status}", "muted")]
    if agent.status is Status.BLOCKED and agent.tool and agent.tool.waits is Waits.HUMAN:
        return [Span(f"asks: {request_of(agent)[1]}", "blocked")]
    if agent.asks and agent.status is not Status.BLOCKED:
        question = agent.state.question
        return [Span(f"asks: {question.summary if question else 'approve its plan?'}", "blocked")]
    if agent.rate_limit:
        resets_at = agent.rate_limit.resets_at
        is_history = agent.status not in ALIVE and _is_old(agent, state)
        until = f" until {units.moment(resets_at)[5:16]}" if resets_at else ""
        return [Span(f"rate limited{until}", "muted" if is_history else agent.status)]
    if agent.tool and agent.status is not Status.WAITING:
        look = "blocked" if agent.status is Status.BLOCKED else ""
        return [Span(f"{agent.tool.name} ", look), Span(_subject(agent.tool, agent.cwd), look or "muted")]
    if agent.status in (Status.DONE, Status.IDLE):
        return [Span(last_words(agent) or doing(agent), "muted")]
    if agent.status is Status.UNKNOWN and agent.placeholder:
        return [Span("no transcript", "faint")]
    stands_out = agent.status is Status.BLOCKED or (agent.status in BROKEN and not _is_old(agent, state))
    line = [Span(doing(agent), agent.status if stands_out else "muted")]
    if agent.status in (Status.STOPPED, Status.DEAD, Status.UNKNOWN) and (words := last_words(agent)):
        line.append(Span(f" · {words}", "muted"))
    return line


def is_nearly_full(agent: Agent) -> bool:
    return (agent.context_share or 0) >= NEARLY_FULL


def context(agent: Agent) -> Span:
    """The share of its window, or its tokens where the window is unknown. At most four cells."""
    if (share := agent.context_share) is None:
        unknown = "?" if agent.state.tokens.total else ""
        return Span(units.count(agent.state.context) if agent.state.context else unknown, "muted")
    if not is_nearly_full(agent):
        return Span(percent(share), "muted")
    return Span(
        f"!{percent(share)}" if share < 1 else "full", "warning bold" if agent.status in ALIVE else "warning"
    )


def percent(share: float) -> str:
    return f"{int(round(share * 100, 6)) or '<1'}%"


def changes(totals: Totals) -> Line:
    """Lines added and removed. A `?` says that the record does not count them all."""
    if not totals.changes:
        return []
    parts = [
        [Span(f"+{units.count(totals.added)}", "good")] if totals.added else [],
        [Span(f"−{units.count(totals.removed)}", "bad")] if totals.removed else [],
    ]
    unknown = [Span("?", "muted")] if totals.uncounted else []
    return [*joined(parts, " "), *unknown] or [Span("0", "muted")]


def activity_age(agent: Agent, state: DeckState) -> str:
    """Of the current call, else of the status. For an agent that has ended, how long ago that was."""
    if is_stale(agent):
        t = agent.stale
    elif agent.status is Status.RUNNING:
        t = agent.tool.t if agent.tool else agent.state.updated or agent.since
    else:
        t = agent.since if agent.status in ALIVE else agent.state.updated
    if t and state.clock - t < 60 and agent.status not in (Status.RUNNING, Status.BLOCKED):
        state.redraw_in(t + 60 - state.clock if state.live else 3600)
        return "<1m"
    return age_text(t, state) if t > 1 else ""


def request_of(agent: Agent) -> tuple[str, str]:
    """What a blocked agent wants, and of what: ("wants to run", "make deploy")."""
    tool = agent.tool
    if agent.asks is PromptKind.TRUST:
        return "asks to trust", agent.cwd
    if agent.asks and agent.status is not Status.BLOCKED:
        return "asks", agent.state.question.summary if agent.state.question else "approve its plan?"
    if tool is None:
        return "needs you", agent.why
    if tool.waits is Waits.HUMAN and agent.asks is PromptKind.PLAN:
        return PROPOSES, without_markdown(tool.summary) or "a plan"
    if tool.waits is Waits.HUMAN:
        return "asks", tool.summary or tool.name
    if tool.kind is ToolKind.SHELL or tool.name.casefold() in ("bash", "shell", "exec", "exec_command"):
        return WANTS_TO_RUN, tool.summary or tool.name
    if tool.kind is ToolKind.EDIT and tool.path:
        return WANTS_TO_EDIT, _subject(tool, agent.cwd)
    return "wants to use", f"{tool.name} {_subject(tool, agent.cwd)}"


def _subject(call: ToolCall, cwd: str) -> str:
    """A file is named from the agent's folder, or a narrow column would show only the folder."""
    return shown_path(call.path, cwd, cwd) if call.path and call.summary == call.path else call.summary


def sparkline(agent: Agent, state: DeckState, *, subtree: bool) -> str:
    """Tokens in each half minute of the last three."""
    end = (state.clock // SPARK_SECONDS + 1) * SPARK_SECONDS
    start = end - SPARK_BARS * SPARK_SECONDS
    if agent.subtree.updated < start:
        return " " * SPARK_BARS
    edges = [min(start + bar * SPARK_SECONDS, state.frame.t) for bar in range(SPARK_BARS + 1)]
    recent = (one for one in (agent.walk() if subtree else (agent,)) if one.state.updated > start)
    tracks = filter(None, [state.fleet.tracks.get(one.id) for one in recent])
    totals = [[track.tokens_until(edge) for edge in edges] for track in tracks]
    spent = [sum(row[bar + 1] - row[bar] for row in totals) for bar in range(SPARK_BARS)]
    if state.live:
        state.redraw_in(end - state.clock)
    return bars(spent)


def refusal_lines(refusal: Refusal, width: int, *, agent: str = "", times: int = 1) -> list[Line]:
    """Who refused what and why, in full."""
    head = f"⊘ {agent + ': ' if agent else ''}REFUSED by {refusal.by}{f' ×{times}' if times > 1 else ''}: "
    return [*paragraph(head + refusal.what, width, "refusal"), *paragraph(refusal.why, width, "bad", "   ")]


def latest_refusal(state: DeckState, seconds: float) -> Refusal | None:
    """If there was one within that time."""
    for event in state.ledger.troubles.back_from(state.frame.t):
        if event.t < state.clock - seconds:
            break
        if type(event) is Refusal:
            state.redraw_in(event.t + seconds - state.clock)
            return event
    return None


def fit_refusal(refusal: list[Line], height: int, state: DeckState) -> list[Line]:
    """A reason is never cut silently: where it cannot fit, this says where it is whole."""
    rest = [Span(f"   {state.key_for('view_signals')} shows the rest", "faint", "view_signals")]
    return refusal if len(refusal) <= height else [*refusal[: max(height - 1, 0)], rest]


def signal_stage(signal: Signal) -> Span:
    """How far a signal has provably got. Only a receipt makes it read."""
    look = "bad" if signal.error else "warning bold" if is_unread(signal) else "good"
    return Span(progress_of(signal), look)


def verb_mark(verb: str) -> Span:
    """Seven verbs have looks of their own. Any other is neutral."""
    glyph, look = _VERBS.get(verb, ("·", "muted"))
    return Span(f"{glyph} {verb}", look)

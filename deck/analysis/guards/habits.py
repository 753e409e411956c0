"""Guards of what is unlike history: a step far slower than usual, or steps in an unknown order."""

from collections.abc import Iterator

from deck.analysis.guards.alerts import Alert, Guard, Limit
from deck.analysis.guards.inspection import Inspection
from deck.analysis.mining.profiles import FEWEST_MOVES
from deck.analysis.mining.runs import prompt_intervals, run_of, time_at_prompts
from deck.analysis.mining.steps import Step, moves_of, names_of_call
from deck.model.agent import Agent
from deck.model.events import Waits
from deck.model.observations import Presence
from deck.model.status import Status
from deck.present.units import duration

GROWTH = 1 / 16  # a run is compared again when it has grown by this much, which keeps the total cost linear

_REPORTS_PROMPTS = (Presence.BUSY, Presence.IDLE, Presence.BLOCKED)


def bottleneck(run: Inspection) -> Iterator[Alert]:
    """For each agent and tool, the slowest call. Its limit is that of its kind of tool."""
    for agent in run.agents:
        notes = run.notes[agent.id]
        for step in notes.trail.worked[notes.timed :]:
            limit = run.limits.slow(step.name)
            if limit and (step.seconds or 0) > limit.value and (alert := _slow(run, agent, step, limit)):
                notes.slow[step.tool] = max(alert, notes.slow.get(step.tool, alert), key=lambda a: a.actual)
        notes.timed = len(notes.trail.worked)
        yield from {**notes.slow, **dict(_still_running(run, agent))}.values()


def _slow(run: Inspection, agent: Agent, step: Step, limit: Limit) -> Alert | None:
    """An unobserved call may have waited at a prompt, so only a configured limit applies to it."""
    seconds = step.seconds or 0.0
    seconds -= time_at_prompts(
        prompt_intervals(run.fleet, agent, run.frame), step.start, step.start + seconds
    )
    then = run.fleet.observations.at([agent.seen.agent], step.start) if agent.seen else None
    certain = agent.state.profile.self_reported or bool(then and then.presence in _REPORTS_PROMPTS)
    if seconds <= limit.value or not (certain or limit.source == "config"):
        return None
    why = f"{step.tool} took {duration(seconds)}" + ("" if certain else ", perhaps partly at a prompt")
    return Alert(
        Guard.BOTTLENECK, agent.id, step.start + limit.value, why, seconds, limit, step.tool, certain
    )


def _still_running(run: Inspection, agent: Agent) -> Iterator[tuple[str, Alert]]:
    seen = agent.seen
    busy = seen is not None and seen.presence is Presence.BUSY
    if agent.status is not Status.RUNNING or not (busy or agent.state.profile.self_reported):
        return
    for call in agent.state.calls:
        kind, name = names_of_call(call)
        if call.waits is not Waits.TOOL or not (limit := run.limits.slow(kind)):
            continue
        answered = max((over for _, over in prompt_intervals(run.fleet, agent, run.frame)), default=0.0)
        since = max(call.t, answered, seen.since if seen and busy else 0.0)
        if run.passed(agent, since + limit.value):
            why, seconds = f"{name} has run for over {duration(limit.value)}", run.frame.clock - since
            yield name, Alert(Guard.BOTTLENECK, agent.id, since + limit.value, why, seconds, limit, name)


def drift(run: Inspection) -> Iterator[Alert]:
    root, model, notes = run.root, run.limits.model, run.notes[run.root.id]
    if model is None or not model.moves:
        return
    size = sum(len(run.trail(agent.id).steps) + 1 for agent in run.agents)
    is_due = size != notes.compared and (
        abs(size - notes.compared) > size * GROWTH or not root.subtree.working
    )
    if is_due and run.fleet.has_events(root.id):
        mined = run_of(root, run.trail, run.within, run.frame.clock)
        moves, limit = moves_of(mined), run.limits["conformance"]
        strange = [step for step in mined.steps if step.after and (step.after, step.name) not in model.moves]
        notes.compared, notes.drift = size, None
        if len(moves) >= FEWEST_MOVES and (score := len(moves & model.moves) / len(moves)) < limit.value:
            why = (
                f"only {score:.0%} of its moves are known from {model.runs} runs of {model.scope}; "
                f"the first unknown is {strange[0].after} → {strange[0].name}"
            )
            notes.drift = Alert(Guard.DRIFT, root.id, strange[0].start, why, score, limit)
    if notes.drift:
        yield notes.drift

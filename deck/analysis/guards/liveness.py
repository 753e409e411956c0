"""Guards of whether work goes on at all: hangs, silent failures, heartbeats and processes."""

from collections.abc import Iterator

from deck.analysis.guards.alerts import NONE_ALLOWED, Alert, Guard, Limit
from deck.analysis.guards.inspection import Inspection
from deck.analysis.mining.runs import is_traced, prompt_intervals
from deck.model.agent import Agent
from deck.model.events import Waits
from deck.model.families.verdict import HEARTBEAT_GRACE
from deck.model.observations import LIVING, SLACK, Observation, Presence
from deck.model.status import BROKEN, WORKING, Status
from deck.model.text import brief
from deck.present.units import duration


def hung(run: Inspection) -> Iterator[Alert]:
    """Names the agent that is stuck, not the parents that wait for it."""
    if not run.root.subtree.working and not run.root.state.profile.self_reported:
        return
    for agent in run.agents:
        state, seen, limit = agent.state, agent.seen, run.limits["silence"]
        if not _should_be_active(agent) or any(
            c.subtree.working or _says_it_works(c) for c in agent.children
        ):
            continue
        answered = max((over for _, over in prompt_intervals(run.fleet, agent, run.frame)), default=0.0)
        busy_since = seen.since if seen and seen.presence is Presence.BUSY else 0.0
        since = max(agent.subtree.updated, answered, busy_since)
        if since and run.passed(agent, since + limit.value):
            silence = run.frame.clock - since
            call = state.calls[-1] if state.calls else None
            doing = f"its {call.name} call has had no result" if call else "it has shown no activity"
            # Only an engine that says it is busy rules out a prompt that deck cannot see.
            certain = state.profile.self_reported or not call or bool(seen and seen.presence is Presence.BUSY)
            why = f"{doing} for over {duration(limit.value)}"
            why += "" if certain else "; it may be at a prompt that its engine does not report"
            yield Alert(
                Guard.HUNG, agent.id, since + limit.value, why, silence, limit, f"{state.updated}", certain
            )


def _says_it_works(agent: Agent) -> bool:
    state = agent.state
    return state.profile.self_reported and state.status in WORKING and not state.heartbeat


def _should_be_active(agent: Agent) -> bool:
    state, seen = agent.state, agent.seen
    if any(call.waits is Waits.HUMAN for call in state.calls):
        return False
    if state.profile.self_reported:  # one that promised a heartbeat is held to that instead
        return _says_it_works(agent) and state.status is Status.RUNNING
    alive = seen is not None and seen.presence in (Presence.BUSY, Presence.ALIVE)
    return agent.status is Status.RUNNING and alive and state.status is Status.RUNNING


def silent_failure(run: Inspection) -> Iterator[Alert]:
    for agent in run.agents:
        if why := _unreported(run, agent):
            t = agent.state.updated or agent.since
            yield Alert(
                Guard.SILENT_FAILURE, agent.id, t, why, 1, NONE_ALLOWED, f"{t}", certain=agent.certain
            )


def _unreported(run: Inspection, agent: Agent) -> str:
    parent = agent.parent
    if agent.status is Status.DEAD:  # a record that merely breaks off, as a copied one may, proves no death
        first = not parent or parent.status is not Status.DEAD
        return f"it died: {agent.why}" if first and agent.certain else ""
    if is_traced(agent) and agent.state.status not in WORKING and (left := run.trail(agent.id).open):
        return f"it ended, but its step {next(iter(left.values()))[0].name} never did"
    if is_traced(agent) and agent.status is Status.DONE and (steps := run.trail(agent.id).steps):
        last = steps[-1]
        if last.failed and all(child.started < last.start for child in agent.children):
            return f"it says that it ended well, but its last step, {last.name}, failed"
    if agent.status is Status.FAILED and parent and parent.id in run.notes:
        trail, failed = run.trail(parent.id), agent.since
        told = max(trail.returned, trail.heard.get(agent.id, 0.0), trail.heard.get("", 0.0)) >= failed - SLACK
        went_on = parent.state.status is Status.DONE and parent.state.since >= failed
        if went_on and parent.status not in BROKEN and not told:
            return f"it failed, and its parent finished with no sign of being told: {brief(agent.why)}"
    return ""


def missed_heartbeat(run: Inspection) -> Iterator[Alert]:
    for agent in run.agents:
        state, beat = agent.state, agent.state.heartbeat
        if not beat or state.status not in WORKING | {Status.IDLE}:
            continue
        allowed = beat.interval * HEARTBEAT_GRACE + SLACK
        if beat.overdue_at:
            allowed = beat.overdue_at - state.updated
        if run.passed(agent, state.updated + allowed):
            limit = Limit("", allowed, "promised", f"its own promise of one every {duration(beat.interval)}")
            why, silence = f"no heartbeat for over {duration(allowed)}", run.frame.clock - state.updated
            t = state.updated + allowed
            yield Alert(Guard.MISSED_HEARTBEAT, agent.id, t, why, silence, limit, f"{state.updated}")


def stale_pid(run: Inspection) -> Iterator[Alert]:
    """Only a file that outlived its process can say what that process was last doing, and since when."""
    for agent in _with_own_process(run):
        seen = agent.seen
        if seen and seen.presence is Presence.GONE and seen.since:
            why, t = f"its pid file remains, but {seen.why}", max(seen.since, agent.state.updated)
            yield Alert(Guard.STALE_PID, agent.id, t, why, 1, NONE_ALLOWED, seen.why, certain=seen.certain)


def orphan(run: Inspection) -> Iterator[Alert]:
    for agent in _with_own_process(run):
        seen, above = agent.seen, agent.parent.seen if agent.parent else None
        if not seen or not seen.terminal or seen.presence not in LIVING or seen.moved_on or seen.terminal.job:
            continue
        pid, subject = seen.terminal.pid, f"{seen.terminal.pid} {seen.terminal.started}"
        if above and above.presence is Presence.GONE and not agent.state.profile.self_reported:
            why = f"process {pid} runs on, though its parent agent's process is gone"
            yield Alert(Guard.ORPHAN, agent.id, above.t, why, 1, NONE_ALLOWED, subject, certain=above.certain)
        elif seen.adopted:
            why = f"process {pid} runs on, though the process that started it is gone"
            t = _adopted_at(run, seen)
            yield Alert(Guard.ORPHAN, agent.id, t, why, 1, NONE_ALLOWED, subject, certain=seen.certain)


def _adopted_at(run: Inspection, seen: Observation) -> float:
    """When deck saw it happen. If it was so at first sight, it may have been from the process's start."""
    names, past = [seen.agent], run.fleet.observations
    looks = (past.at(names, t) for t in sorted(past.times(names)))
    own = [look for look in looks if look and look.terminal == seen.terminal]
    first = next((look for look in own if look.adopted), seen)
    return first.t if own and first is not own[0] else seen.started or first.t


def _with_own_process(run: Inspection) -> Iterator[Agent]:
    for agent in run.agents:
        if seen := agent.seen:
            above = agent.parent.seen if agent.parent else None
            if above is not seen and not (above and seen.terminal and above.terminal == seen.terminal):
                yield agent

"""Makes a run straight from a trace's events. It gives what a fleet would, several times as fast."""

import sys
from collections.abc import Iterable
from operator import attrgetter

from deck.analysis.mining.steps import DETACHED, Run, RunOutcome, Step, arrange
from deck.model import events as e
from deck.model.status import Status


def run_of_trace(events: Iterable[e.Event], clock: float) -> Run | None:
    """`events` are in the order that the reader gave them. None if its root had not begun."""
    agents, calls, running = dict[str, Step](), dict[int, Step](), set[str]()
    label = ""
    for event in events:
        if (agent := agents.get(event.agent)) is None:
            if type(event) is e.Profile:
                key, seconds = e.key_of(event.agent), max(clock - event.t, 0.0)
                agents[event.agent] = Step(event.type, event.agent, key, 0, event.t, seconds, is_agent=True)
                running.add(event.agent)
        elif type(event) is e.ToolCall:
            name, seconds = sys.intern(f"{event.type}:{event.name}"), max(clock - event.t, 0.0)
            within = event.within or agent.key
            calls[event.key] = Step(name, agent.agent, event.key, within, event.t, seconds, tool=name)
        elif type(event) is e.ToolResult:
            call = calls[event.key]
            call.seconds, call.failed = event.t - call.start, event.failed
        elif type(event) is e.StatusChange:
            if event.status is not Status.RUNNING and agent.agent in running:
                running.remove(agent.agent)
                agent.seconds, agent.failed = event.t - agent.start, event.status is Status.FAILED
        elif type(event) is e.Label:
            agent.name, label = sys.intern(f"{agent.name}:{event.text}"), label or event.text
        elif type(event) is e.Link:
            agent.within = event.within or e.key_of(event.parent)
        elif type(event) is e.Response:
            for payer in filter(None, (agent, calls.get(event.key))):
                payer.tokens = payer.unpriced = payer.tokens + event.tokens.total
    if not agents:
        return None
    top, *others = agents.values()
    rest = [*calls.values(), *sorted(others, key=attrgetter("start", "agent"))]
    steps = arrange(top, rest)
    if len(steps) <= len(rest):  # at this moment, some have begun before what holds them
        known = {step.key for step in (top, *rest)} | {DETACHED}
        for step in rest:
            step.within = step.within if step.within in known else top.key
        steps = arrange(top, rest)
    failed = top.failed or (not running and (steps[-1].failed or any(step.failed for step in others)))
    outcome = RunOutcome.FAILED if failed else RunOutcome.OPEN if running else RunOutcome.DONE
    return Run(top.agent, label, top.agent.partition(":")[0], "", outcome, steps)

"""Guards of what is about to run out: an agent's context, and an account's usage window."""

from collections.abc import Iterator

from deck.analysis.guards.alerts import Alert, Guard, Limit
from deck.analysis.guards.inspection import Inspection
from deck.analysis.limits import draws_on
from deck.config.sections.guards import Section
from deck.model.agent import Agent
from deck.model.events import Note, Response
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.limits import Window
from deck.model.status import ALIVE
from deck.present import units
from deck.present.limits import reset_text, usage_text, window_name

WINDOW_USED = 0.9


def context(run: Inspection) -> Iterator[Alert]:
    limit = run.limits["context"]
    for agent in run.agents:
        used, size, notes = agent.state.context, agent.context_window, run.notes[agent.id]
        # More than the window holds shows that the window is not the one that deck assumed.
        if not size or agent.status not in ALIVE or not limit.value * size <= used <= size:
            notes.context_full_at = 0.0
            continue
        t = notes.context_full_at = notes.context_full_at or _when_filled(run, agent, limit.value * size)
        why = f"its context is {used * 100 // size}% full: {units.count(used)} of {units.count(size)} tokens"
        yield Alert(Guard.CONTEXT, agent.id, t, why, used / size, limit, f"{t:.3f}")


def _when_filled(run: Inspection, agent: Agent, tokens: float) -> float:
    """Since it was last below that, so that filling up again after a compaction is a new alert."""
    since = 0.0
    for event in run.fleet.events_of(agent.id, end=run.frame.t):
        if type(event) is Response and not event.aside and (used := event.context or event.tokens.context):
            since = (since or event.t) if used >= tokens else 0.0
        elif type(event) is Note and event.context is not None and event.context < tokens:
            since = 0.0
    return since or agent.state.updated


def usage_limit(fleet: Fleet, frame: Frame, windows: list[Window], section: Section) -> Iterator[Alert]:
    """One alert for a window, however many agents draw on it. It names the latest run that does."""
    limit = Limit("usage", WINDOW_USED, "default", "the default")
    if section.usage is not None:
        limit = Limit("usage", section.usage, "config", "guards.usage in the config")
    percent = round(limit.value * 100, 6)
    for window in windows:
        if window.fullness < percent or not (first := fleet.limits.first_over(window, percent)):
            continue
        recent = (root for root in frame.roots if root.subtree.updated >= window.start)
        runs = [root for root in recent if draws_on(fleet, root, window)]
        if run := max(runs, key=lambda root: (root.subtree.working > 0, root.started, root.id), default=None):
            state = usage_text(window) + ("" if window.used_percent is None else " used")
            why = f"the {window_name(window)} window is {state} {reset_text(window, frame.clock)}".rstrip()
            subject = f"{window_name(window)} {first.folder} {round(first.ends_by / 3600)}"
            yield Alert(Guard.USAGE_LIMIT, run.id, first.t, why, window.fullness / 100, limit, subject)

"""Splits an old spool file into jobs and the rest, so that a long job keeps only itself in scope."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import astuple, replace

from deck.model import events as e
from deck.model.families.verdict import HEARTBEAT_GRACE
from deck.model.observations import SLACK
from deck.model.store.aliases import loose_names

_DESCRIBING = (e.Profile, e.Label, e.Link)


def parts_of(events: list[e.Event]) -> tuple[list[e.Event], list[e.Event]]:
    """The events of jobs, and the rest. A job is an agent that sends heartbeats, or a descendant of one."""
    by_agent: defaultdict[str, list[e.Event]] = defaultdict(list)
    children: defaultdict[str, set[str]] = defaultdict(set)
    pending = set()
    for event in events:
        # The raw line is dropped, since old events are not passed on to listeners.
        by_agent[event.agent].append(replace(event, said=b"") if type(event) is e.Statement else event)
        for part in _events_in(event):
            if type(part) is e.Heartbeat:
                pending.add(part.agent)
            elif type(part) is e.Link:
                children[part.parent].add(part.agent)
    jobs: list[e.Event] = []
    while pending:
        agent = pending.pop()
        jobs += _without_repeated_beats(sorted(by_agent.pop(agent), key=e.time_of))
        pending.update(c for name in (agent, *loose_names(agent)) for c in children[name] if c in by_agent)
    return jobs, [event for own in by_agent.values() for event in own]


def _without_repeated_beats(events: list[e.Event]) -> Iterator[e.Event]:
    """Keeps the first and last of each run. The first's interval is stretched, so no status changes."""
    for first, *others in _runs(events):
        if len(others) > 1 and type(first) is e.Statement:
            span = others[-1].t - first.t
            parts = (
                replace(p, interval=max(span, p.interval)) if type(p) is e.Heartbeat else p
                for p in first.events
            )
            first = replace(first, events=tuple(parts))
        yield from (first, *others[-1:])


def _runs(events: list[e.Event]) -> Iterator[list[e.Event]]:
    """Groups consecutive heartbeats that came on time and repeat the one before."""
    run: list[e.Event] = []
    described: dict[type, tuple[object, ...]] = {}
    before, due = None, 0.0
    for event in events:
        parts = _events_in(event)
        description = {type(part): astuple(part)[1:] for part in parts if isinstance(part, _DESCRIBING)}
        beat = [(type(part), astuple(part)[1:]) for part in parts if not isinstance(part, _DESCRIBING)]
        if run and not (beat == before and event.t < due and description.items() <= described.items()):
            yield run
            run = []
        run.append(event)
        described.update(description)
        interval = next((part.interval for part in parts if type(part) is e.Heartbeat), 0)
        only_beats = interval and all(map(_is_heartbeat_part, parts))
        before, due = beat if only_beats else None, event.t + interval * HEARTBEAT_GRACE + SLACK
    yield run


def _is_heartbeat_part(part: e.Event) -> bool:
    if type(part) is e.StatusChange:
        return part.routine
    return isinstance(part, (*_DESCRIBING, e.Heartbeat, e.Response))  # a total that is repeated adds nothing


def _events_in(event: e.Event) -> tuple[e.Event, ...]:
    return event.events if type(event) is e.Statement else (event,)

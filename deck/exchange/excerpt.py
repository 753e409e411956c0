"""Cuts a frame's agents out of a fleet, with all that their frames and signals depend on."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from deck.model import events as e
from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.observations import Observation, Presence, every_agent_of
from deck.model.status import Status

_OUTLINE = (e.Profile, e.Label, e.Link, e.Alias, e.Restart)


@dataclass
class Excerpt:
    agents: list[Agent]  # the frame's, then those that they descend from or talk to
    events: list[e.Event]
    observations: list[Observation]


def excerpt_of(fleet: Fleet, frame: Frame) -> Excerpt:
    """Of an agent outside the frame, only its name and what it exchanged with those inside are taken."""
    inside = {agent.id: agent for agent in frame.agents()}
    events = [event for agent in inside for event in fleet.events_of(agent, end=frame.t)]
    ends = [(s.sender, s.to) for s in fleet.signals() if s.t <= frame.t and {s.sender, s.to} & inside.keys()]
    partners = {party: frame.get(party) for party in sorted({p for pair in ends for p in pair if p})}
    outside = {
        agent.id: agent
        for near in [*frame.roots, *filter(None, partners.values())]
        if near.id not in inside or (near.parent and near.parent.id not in inside)
        for agent in near.lineage()
        if agent.id not in inside
    }
    shared = _SharedSignals(fleet, inside, events)
    for agent in outside:
        events += _outline(fleet.events_of(agent, end=frame.t), shared)
    for party in (party for party, agent in partners.items() if not agent and party in fleet.tracks):
        # Signals name it, though no frame shows it yet. A timeless profile keeps it so.
        known = fleet.events_of(party, end=frame.t)
        events += [e.Profile(0, party), *(one for one in known if isinstance(one, (*_OUTLINE, e.Sent)))]
    names = {name for agent in [*inside.values(), *outside.values()] for name in _names(agent)}
    names.update(event.name for event in events if type(event) is e.Alias)
    observations = [
        _as_it_bears_on(inside, seen, fleet)
        for seen in fleet.observations
        if seen.agent in names and seen.t <= frame.t
    ]
    return Excerpt([*inside.values(), *outside.values()], e.in_order(events), observations)


def _names(agent: Agent) -> tuple[str, str]:
    return agent.id, every_agent_of(agent.engine)


def _as_it_bears_on(inside: dict[str, Agent], seen: Observation, fleet: Fleet) -> Observation:
    """Hides a prompt whose agent is not exported, or it would be attributed to one that is."""
    if seen.presence is Presence.BLOCKED:
        then = fleet.frame_at(seen.t)
        owner = then.get(fleet.resolve(seen.agent, seen.t) or seen.agent)
        askers = (agent.id for agent in owner.walk() if agent.status is Status.BLOCKED) if owner else ()
        if owner and owner.id not in inside and inside.keys().isdisjoint(askers):
            return replace(seen, presence=Presence.ALIVE, why="its process is alive", prompt="")
    return seen


class _SharedSignals:
    """Finds an outsider's end of the signals that it exchanged with those inside."""

    def __init__(self, fleet: Fleet, inside: dict[str, Agent], events: list[e.Event]) -> None:
        self._fleet, self._inside = fleet, inside
        self._sent = {event.key for event in events if type(event) is e.Sent and event.sender != e.HUMAN}
        self._taken = {event.key for event in events if type(event) is e.Delivery}

    def includes(self, event: e.Sent | e.Delivery) -> bool:
        other, keys = (event.to, self._taken) if isinstance(event, e.Sent) else (event.sender, self._sent)
        known = self._fleet.resolve(other, event.t) if other else None
        return known in self._inside if known else event.key in keys


def _outline(events: list[e.Event], shared: _SharedSignals) -> Iterator[e.Event]:
    if events:
        first = next((event for event in events if event.t >= e.TIMELESS), events[0])
        yield e.StatusChange(first.t, first.agent, Status.UNKNOWN, "it is not part of this export", False)
    unread = set[int]()
    for event in events:
        if isinstance(event, _OUTLINE) or (type(event) is e.Sent and shared.includes(event)):
            yield event
        elif type(event) is e.Delivery and shared.includes(event):
            unread.add(event.key)
            yield replace(event, wakes=False)
        elif type(event) is e.Receipt and event.key in unread:
            yield event

"""A ledger in memory of what a frame shows: named agents, a scene, or a moment in the past."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from deck.history.spend.entries import Entry, Workplace
from deck.model.events import Event, Rank, Response
from deck.model.fleet import Fleet
from deck.model.frame import Frame


def entries_of(fleet: Fleet, frame: Frame) -> Iterator[Entry]:
    """The iterator may be read in another thread."""
    agents, tracks = list(frame.agents()), list[tuple[Entry, Iterable[Event]]]()
    for agent in agents:
        place = replace(Workplace.of(agent.state.profile), cwd=agent.cwd, host=agent.host)
        parents = {agent.id: (int(Rank.STATED), agent.parent.id)} if agent.parent else {}
        entry = Entry(places={agent.id: (0.0, place)}, parents=parents)
        tracks.append((entry, fleet.events_of(agent.id, end=frame.t)))
    # The fleet has counted each once, and a scene's keys need not differ.
    return (
        replace(entry, responses=[replace(one, key=0) for one in events if type(one) is Response])
        for entry, events in tracks
    )

"""Packs an origin's entry in segments of a bounded size, so that no step holds all of its responses."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from deck.history.spend.entries import Entry, Workplace, pack_entry
from deck.model import events as e
from deck.model.cost.tariffs import Model

SEGMENT_SIZE = 1024  # responses
TIES_AT_ONCE = 100_000
TIE_SIZE = 8  # bytes

_SIGNED = (1 << 63) - 1  # as SQLite's integers are

unpack_place = msgspec.msgpack.Decoder(Workplace).decode


class Segment(NamedTuple):
    content: bytes  # a packed entry, with no places or parents
    ties: bytes  # numbers that it shares with any segment that holds a copy of one of its responses


class AgentRow(NamedTuple):
    """What one origin says of one agent."""

    name: str
    placed_at: float | None
    place: bytes | None
    rank: int | None
    parent: str | None
    first: float | None  # the times of its responses
    last: float | None


class Packed(NamedTuple):
    start: int  # the number of the first of these segments
    segments: list[Segment]
    agents: list[AgentRow]
    models: set[Model]

    @classmethod
    def of(cls, entry: Entry) -> "Packed":
        return Packer(entry).finish()


def tie_of(response: e.Response) -> int:
    return (response.key or xxh3_64_intdigest(e.pack(response))) & _SIGNED


def tie_of_total(total: e.Response) -> int:
    """A running total means nothing without the agent's others."""
    return e.key_of(f"totals {total.agent}")


def numbers_in(packed: bytes) -> Sequence[int]:
    return memoryview(packed).cast("Q")


class Packer:
    """Add to its `entry`, and call `seal` now and then. It may go on from an origin's last segment."""

    def __init__(self, entry: Entry, *, start: int = 0, agents: Sequence[AgentRow] = ()) -> None:
        self.entry, self._start, self._earlier = entry, start, set(agents)
        self._segments: list[Segment] = []
        self._models: set[Model] = set()
        self._stretches: dict[str, tuple[float, float] | None] = {}
        for row in agents:
            self._stretches[row.name] = None if row.first is None else (row.first, row.last or 0.0)
        _outline(entry, agents)

    @classmethod
    def of_outline(cls, agents: Iterable[AgentRow]) -> "Packer":
        """Of a new origin, in which the agents have these places and parents."""
        _outline(entry := Entry(), agents)
        return cls(entry)

    def seal(self) -> None:
        """Packs as many whole segments as there are."""
        responses, totals = self.entry.responses, self.entry.totals
        while len(responses) + len(totals) >= SEGMENT_SIZE:
            part = Entry(responses[:SEGMENT_SIZE])
            part.totals = totals[: SEGMENT_SIZE - len(part.responses)]
            del responses[: len(part.responses)], totals[: len(part.totals)]
            self._pack(part)

    def finish(self) -> Packed:
        """Its agents are only those that have changed."""
        self.seal()
        if self.entry.responses or self.entry.totals:
            self._pack(Entry(self.entry.responses, self.entry.totals))
        agents = [row for row in self._agents() if row not in self._earlier]
        return Packed(self._start, self._segments, agents, self._models)

    def _pack(self, part: Entry) -> None:
        ties = set(map(tie_of, part.responses))
        for agent, times in _times_by_agent(part.responses).items():
            times += self._stretches.get(agent) or ()
            self._stretches[agent] = min(times), max(times)
        for _, total in part.totals:
            ties.add(tie_of_total(total))
            self._stretches.setdefault(total.agent, None)
        self._models |= part.models()
        self._segments.append(Segment(pack_entry(part), array("Q", ties).tobytes()))

    def _agents(self) -> Iterator[AgentRow]:
        places, parents = self.entry.places, self.entry.parents
        for name in {**self._stretches, **places, **parents}:
            placed_at, place = places.get(name, (None, None))
            rank, parent = parents.get(name, (None, None))
            first, last = self._stretches.get(name) or (None, None)
            yield AgentRow(name, placed_at, e.pack(place) if place else None, rank, parent, first, last)


def _outline(entry: Entry, agents: Iterable[AgentRow]) -> None:
    for row in agents:
        if row.place is not None:
            entry.places[row.name] = row.placed_at or 0.0, unpack_place(row.place)
        if row.parent is not None:
            entry.parents[row.name] = row.rank or 0, row.parent


def _times_by_agent(responses: Iterable[e.Response]) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {}
    for response in responses:
        times.setdefault(response.agent, []).append(response.t)
    return times


def in_rounds(sizes: Iterable[tuple[int, int]]) -> Iterator[list[int]]:
    """Splits segments, given as their ids and the bytes of their ties, into lots that fit in memory."""
    lot, room = list[int](), TIES_AT_ONCE * TIE_SIZE
    for segment, size in sizes:
        if lot and size > room:
            yield lot
            lot, room = [], TIES_AT_ONCE * TIE_SIZE
        lot.append(segment)
        room -= size
    if lot:
        yield lot

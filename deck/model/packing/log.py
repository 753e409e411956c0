"""A list of events that only grows, which every checkpoint of a fold can share."""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar, cast

from msgspec import Struct

from deck.model.events import Event, pack, unpack
from deck.model.packing.compression import compress, decompress

BLOCK = 256  # events
BLOCK_LIMIT = 8 << 20  # bytes. Events with the longest ids and paths stay below it

E = TypeVar("E", bound=Event)


class Log(Struct, Generic[E], frozen=True, eq=False, array_like=True):
    """The events in `blocks`, and then the first `length` of `entries`."""

    entries: list[E]
    length: int = 0
    blocks: tuple[bytes, ...] = ()  # compressed. All but the last are full
    in_blocks: int = 0

    def plus(self, entry: E) -> "Log[E]":
        entries, length = self.entries, self.length
        if length and length == len(entries):
            entries.append(entry)
        elif not length or entries[length] != entry:  # else this stretch was folded before
            entries = [*entries[:length], entry]
        return Log(entries, length + 1, self.blocks, self.in_blocks)

    def packed(self) -> "Log[E]":
        """The same log in far less memory, and slower to read."""
        if not self.length:
            return self
        full, rest = self.blocks[: self.in_blocks // BLOCK], self.blocks[self.in_blocks // BLOCK :]
        events = [*(event for block in rest for event in self._unpack(block)), *self.entries[: self.length]]
        added = [compress(pack(events[start : start + BLOCK])) for start in range(0, len(events), BLOCK)]
        return Log([], 0, (*full, *added), len(self))

    @property
    def last(self) -> E | None:
        if self.length:
            return self.entries[self.length - 1]
        return self._unpack(self.blocks[-1])[-1] if self.blocks else None

    def __len__(self) -> int:
        return self.in_blocks + self.length

    def __iter__(self) -> Iterator[E]:
        for block in self.blocks:
            yield from self._unpack(block)
        yield from self.entries[: self.length]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Log) or len(self) != len(other):
            return False
        if self.blocks == other.blocks:
            return self.entries[: self.length] == other.entries[: other.length]
        return list(self) == list(other)

    def _unpack(self, block: bytes) -> list[E]:
        return cast(list[E], unpack(decompress(block, most=BLOCK_LIMIT)))


EMPTY: Log[Any] = Log([])

"""Finds the chunks that hold the same response. Adding up their tallies would count it twice."""

from collections.abc import Sequence

from msgspec import Struct

from deck.collector.index.tally import Tally
from deck.model.sums import Sum


class ChunkTally(Struct, gc=False):
    chunk: int
    key: tuple[str, str]  # its engine and its origin
    tally: Tally


class Duplicates(Struct, array_like=True):
    """The chunks that share responses. The index stores this, so each chunk is compared only once."""

    through: int = 0  # the last chunk that has been compared
    chunks: frozenset[int] = frozenset()  # may list too many, which only costs time
    sums: list[Sum] | None = None  # of those chunks together, once worked out

    def after(self, chunks: Sequence[ChunkTally]) -> "Duplicates":
        """`chunks` are all that the index now holds."""
        old = [one for one in chunks if one.chunk <= self.through]
        new = [one for one in chunks if one.chunk > self.through]
        found = self.chunks.intersection([one.chunk for one in old]) | find_duplicates(new, old)
        through = max([one.chunk for one in new], default=self.through)
        return Duplicates(through, found, self.sums if found == self.chunks else None)


def find_duplicates(new: Sequence[ChunkTally], old: Sequence[ChunkTally]) -> set[int]:
    """The chunks that share a response with a new chunk. Old chunks are not compared with each other."""
    claimant, found = dict[int, int](), set[int]()
    seen = claimant.keys()
    for chunks in (new, old) if new else ():
        for one in chunks:
            claims = one.tally.claimed()
            if not seen.isdisjoint(claims):
                found.update([one.chunk], map(claimant.__getitem__, seen & claims))
            if chunks is new:
                claimant.update(dict.fromkeys(claims, one.chunk))
    return found

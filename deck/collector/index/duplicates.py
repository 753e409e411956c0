"""Finds the chunks that claim a response which another claims too. Their sums cannot be taken whole."""

from collections.abc import Sequence

from msgspec import Struct

from deck.collector.index.tally import Sum, Tally


class ChunkTally(Struct, gc=False):
    chunk: int
    key: tuple[str, str]  # its engine and its origin
    tally: Tally


class Duplicates(Struct, array_like=True):
    """Kept in the index, so that each chunk is held against the others once."""

    through: int = 0  # every chunk up to this one has been
    chunks: frozenset[int] = frozenset()  # a rival may have gone since, which only costs a chunk's opening
    sums: list[Sum] | None = None  # of those chunks together, once worked out

    def after(self, chunks: Sequence[ChunkTally]) -> "Duplicates":
        """`chunks` are all that the index now holds."""
        old = [one for one in chunks if one.chunk <= self.through]
        new = [one for one in chunks if one.chunk > self.through]
        found = self.chunks.intersection([one.chunk for one in old]) | find_duplicates(new, old)
        through = max([one.chunk for one in new], default=self.through)
        return Duplicates(through, found, self.sums if found == self.chunks else None)


def find_duplicates(new: Sequence[ChunkTally], old: Sequence[ChunkTally]) -> set[int]:
    """Leaves out duplicates among the old."""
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

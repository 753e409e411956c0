"""Finds the pieces that claim a response which another claims too. Their sums cannot be taken whole."""

from collections.abc import Sequence

from msgspec import Struct

from deck.collector.index.tally import Sum, Tally


class Tallied(Struct, gc=False):
    piece: int
    key: tuple[str, str]  # its engine and its origin
    tally: Tally


class Contests(Struct, array_like=True):
    """Kept in the index, so that each piece is held against the others once."""

    through: int = 0  # every piece up to this one has been
    pieces: frozenset[int] = frozenset()  # a rival may have gone since, which only costs a piece's opening
    sums: list[Sum] | None = None  # of those pieces together, once worked out

    def after(self, pieces: Sequence[Tallied]) -> "Contests":
        """`pieces` are all that the index now holds."""
        old = [one for one in pieces if one.piece <= self.through]
        new = [one for one in pieces if one.piece > self.through]
        found = self.pieces.intersection([one.piece for one in old]) | contested(new, old)
        through = max([one.piece for one in new], default=self.through)
        return Contests(through, found, self.sums if found == self.pieces else None)


def contested(new: Sequence[Tallied], old: Sequence[Tallied]) -> set[int]:
    """Leaves out contests among the old."""
    claimant, found = dict[int, int](), set[int]()
    seen = claimant.keys()
    for pieces in (new, old) if new else ():
        for one in pieces:
            claims = one.tally.claimed()
            if not seen.isdisjoint(claims):
                found.update([one.piece], map(claimant.__getitem__, seen & claims))
            if pieces is new:
                claimant.update(dict.fromkeys(claims, one.piece))
    return found

"""Keeps the spend that an origin has lost by being deleted, cut short or begun anew."""

import sqlite3
from collections.abc import Iterable, Iterator
from math import inf

from deck.history.spend import tables
from deck.history.spend.entries import Entry, unpack_entry
from deck.history.spend.segments import Packed, Packer, in_rounds, numbers_in, tie_of
from deck.model.store.claims import winners


def keep(db: sqlite3.Connection, origin: int, new: Packed, *, reader: int, was_gone: bool) -> None:
    """Call it before `new` replaces what the ledger holds of the origin."""
    lost = Packer.of_outline(tables.agents_of(db, origin))
    for entry in _missing(db, origin, new):
        lost.entry.responses += entry.responses
        lost.entry.totals += entry.totals
        lost.seal()
    packed = lost.finish()
    if packed.segments and (was_gone or _has_shrunk(tables.entries_of(db, origin), _entries_in(new))):
        tables.add_nameless(db, packed, reader=reader, read_at=0, gone=True)


def _missing(db: sqlite3.Connection, origin: int, new: Packed) -> Iterator[Entry]:
    """What each old segment holds and `new` does not."""
    unchanged = {segment.content for segment in new.segments}
    query = "SELECT id, length(ties), content FROM segments JOIN contents ON segment = id WHERE origin = ?"
    sizes = [(id, size) for id, size, content in db.execute(query, [origin]) if content not in unchanged]
    totals = None
    for lot in in_rounds(sizes):
        ties = set[int]()
        for id in lot:
            ties.update(numbers_in(db.execute("SELECT ties FROM segments WHERE id = ?", [id]).fetchone()[0]))
        for segment in new.segments:
            ties.difference_update(numbers_in(segment.ties))
        for id in lot:
            (content,) = db.execute("SELECT content FROM contents WHERE segment = ?", [id]).fetchone()
            old = unpack_entry(content) or Entry()
            if old.totals and totals is None:
                totals = {hash(total) for entry in _entries_in(new) for total in entry.totals}
            yield Entry(
                [response for response in old.responses if tie_of(response) in ties],
                [total for total in old.totals if hash(total) not in (totals or ())],
            )


def _entries_in(packed: Packed) -> Iterator[Entry]:
    return filter(None, (unpack_entry(segment.content) for segment in packed.segments))


def _has_shrunk(old: Iterable[Entry], new: Iterable[Entry]) -> bool:
    """Or begun anew. Otherwise its engine has only rewritten it, perhaps with other keys."""
    _, old_last, old_tokens = _extent(old)
    new_first, _, new_tokens = _extent(new)
    return new_first > old_last or new_tokens < old_tokens


def _extent(entries: Iterable[Entry]) -> tuple[float, float, int]:
    """Their first time, their last, and their tokens."""
    first, last, tokens = inf, -inf, 0
    for entry in entries:
        times = [claim.t for claim in entry.claims]
        first, last = min(first, *times), max(last, *times)
        tokens += sum(response.tokens.total for response in winners(entry.claims))
    return first, last, tokens

"""Answers queries from the table of sums. Only a sum that a range cuts through is opened."""

import sqlite3
from collections.abc import Iterator
from functools import lru_cache, partial, reduce
from itertools import pairwise
from typing import NamedTuple

import msgspec

from deck.history.spend.count import Sum
from deck.history.spend.entries import Workplace
from deck.history.spend.messages import Contents, Notes, Query, Row, Rows, Tally
from deck.history.spend.segments import unpack_place
from deck.history.spend.sums import stored_count
from deck.model.cost.sums import SPAN
from deck.model.location.places import merge_profiles
from deck.model.problems import Problem
from deck.sources.repositories import locate

FOR_EVER = SPAN * 1e12

_FIELDS = Tally.__struct_fields__
# Columns that are often 0 in every row, by the condition of the index that tells so.
_RARE = {
    "gone_responses": ("gone_responses", "gone_tokens", "gone_cost"),
    "unsplit OR recorded_cost OR unpriced_tokens": ("unsplit", "recorded_cost", "unpriced_tokens"),
}
_WHOLE = "span BETWEEN :first_span AND :last_span AND first >= :since AND last < :until"
_CUT = (
    "span IN (:first_span, :last_span) AND last >= :since AND first < :until"
    " AND (first < :since OR last >= :until)"
)
# Of two hosts' copies of a sum, an original outweighs a fork's, then the larger, then one whose file exists.
_WEIGHT = (
    "1e15 * (NOT copied) + total(input + output + cache_read + cache_write + unsplit)"
    " + 0.5 * (NOT total(gone_responses))"
)
# Hosts cut a sum into segments at different points. Its id is that of its first part.
_IDS = f"SELECT id, weight FROM (SELECT id, min(first), {_WEIGHT} AS weight FROM sums GROUP BY span, alike)"


class Part(NamedTuple):
    """What lies within a range, of a sum that it cuts through."""

    sum: Sum
    place: int
    session: int

    @property
    def totals(self) -> Tally:
        return Tally(*(getattr(self.sum, name) for name in _FIELDS))

    def key(self, column: str) -> int:
        key: int = getattr(self if column in self._fields else self.sum, column)
        return key


def contents(db: sqlite3.Connection, *, with_ids: bool) -> Contents:
    decode = msgspec.msgpack.decode
    first = db.execute("SELECT min(span) FROM sums WHERE span > 0").fetchone()[0]
    last = db.execute("SELECT max(span) FROM sums").fetchone()[0]
    problems = db.execute("SELECT problems FROM origins WHERE problems IS NOT NULL")
    return Contents(
        models=db.execute("SELECT provider, model FROM models").fetchall(),
        places={
            id: _as_on_disk(unpack_place(place)) for id, place in db.execute("SELECT id, place FROM places")
        },
        period=(first * SPAN, (last + 1) * SPAN) if first else None,
        problems=[problem for (packed,) in problems for problem in decode(packed, type=list[Problem])],
        ids=db.execute(_IDS).fetchall() if with_ids else [],
    )


def _as_on_disk(place: Workplace) -> Workplace:
    """A folder may have become a repository since its transcripts were read."""
    profile = place.as_profile(0, "")
    return Workplace.of(reduce(merge_profiles, locate([profile]), profile))


def _total_columns(db: sqlite3.Connection) -> str:
    """A query's time follows the number of columns that it adds up."""
    zero = {
        name
        for condition, names in _RARE.items()
        if not db.execute(f"SELECT 1 FROM sums WHERE {condition} LIMIT 1").fetchone()
        for name in names
    }
    return ", ".join("0.0" if name in zero else f"total({name})" for name in _FIELDS)


class Selection:
    """The sums that a query is about."""

    def __init__(self, db: sqlite3.Connection, query: Query) -> None:
        self._db, self._query, self._totals = db, query, _total_columns(db)
        self._count = lru_cache(4)(partial(stored_count, db))
        self._filter = "".join(
            f" AND {column} IN ({', '.join(map(str, ids))})" for column, ids in query.only.items()
        )
        if query.without:
            db.execute("CREATE TEMP TABLE IF NOT EXISTS elsewhere (alike INTEGER PRIMARY KEY)")
            db.execute("DELETE FROM elsewhere")
            ids, bounds = set(query.without), _bounds(query.since, query.until)
            rows = db.execute(
                "SELECT id, alike FROM sums WHERE span BETWEEN :first_span AND :last_span", bounds
            )
            unwanted = sorted({alike for id, alike in rows if id in ids})
            db.executemany("INSERT INTO elsewhere VALUES (?)", zip(unwanted))
            self._filter += " AND alike NOT IN elsewhere"

    def rows(self) -> Rows:
        query = self._query
        rows = self._by_column(query.by) if isinstance(query.by, str) else list(self._by_time(query.by))
        return Rows(rows, self._notes() if query.with_notes else Notes())

    def _by_time(self, edges: list[float]) -> Iterator[Row]:
        for position, (start, end) in enumerate(pairwise(edges)):
            bounds = _bounds(max(start, self._query.since), min(end, self._query.until))
            query = f"SELECT {self._totals} FROM sums WHERE {_WHOLE}{self._filter}"
            totals = Tally(*self._db.execute(query, bounds).fetchone())
            for part in self._parts(bounds):
                totals.add(part.totals)
            if totals.responses:
                yield Row(position, "", 0, 0, totals)

    def _by_column(self, column: str) -> list[Row]:
        bounds, most = _bounds(self._query.since, self._query.until), self._query.most
        parts = list(self._parts(bounds))
        query = f"SELECT {column}, place, min(first), {self._totals} FROM sums WHERE {_WHOLE}{self._filter}"
        if most is not None:  # ranking by cost alone first spares adding up every other column
            ranked = f"SELECT {column} FROM sums WHERE {_WHOLE}{self._filter} GROUP BY 1"
            ranked += f" ORDER BY total(cost) DESC, total(unpriced_tokens) DESC LIMIT {most}"
            cut = ", ".join(str(part.key(column)) for part in parts)
            query += f" AND ({column} IN ({ranked}) OR {column} IN ({cut}))"
        rows = {
            key: Row(key, "", place, first, Tally(*totals))
            for key, place, first, *totals in self._db.execute(f"{query} GROUP BY 1", bounds)
        }
        for part in parts:
            key = part.key(column)
            rows.setdefault(key, Row(key, "", part.place, part.sum.first, Tally())).totals.add(part.totals)
        for row in rows.values() if column != "place" else ():
            row.name = self._name(row.key)
        return list(rows.values())

    def _parts(self, bounds: dict[str, float]) -> Iterator[Part]:
        if not (bounds["since"] % SPAN or bounds["until"] % SPAN):
            return
        query = f"SELECT segment, alike, place, session FROM sums WHERE {_CUT}{self._filter}"
        cut = {(row[0], row[1]): row[2:] for row in self._db.execute(query, bounds)}
        for segment in {segment for segment, _ in cut}:
            for one in self._count(segment).sums(bounds["since"], bounds["until"]):
                if labels := cut.get((segment, one.alike)):
                    yield Part(one, *labels)

    def _notes(self) -> Notes:
        bounds, notes = _bounds(self._query.since, self._query.until), Notes()
        query = (
            "SELECT DISTINCT model, extras, unpriced_tokens AND NOT unsplit, recorded_cost > 0 FROM sums"
            f" WHERE (unpriced_tokens OR recorded_cost) AND {_WHOLE}{self._filter}"
        )
        found = self._db.execute(query, bounds).fetchall()
        for one, _, _ in self._parts(bounds):
            found.append((one.model, one.extras, one.unpriced_tokens and not one.unsplit, one.recorded_cost))
        for model, extras, is_unpriced, is_recorded in found:
            if is_unpriced:
                notes.unpriced_models.add(self._name(model))
                notes.unpriced_extras.update(extras.splitlines())
            if is_recorded:
                notes.recorded_models.add(self._name(model))
        return notes

    def _name(self, id: int) -> str:
        row = self._db.execute("SELECT name FROM names WHERE id = ?", [id]).fetchone()
        return row[0] if row else ""


def _bounds(since: float, until: float) -> dict[str, float]:
    since, until = max(since, -FOR_EVER), min(until, FOR_EVER)
    return {"since": since, "until": until, "first_span": since // SPAN, "last_span": until // SPAN}

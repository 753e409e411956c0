"""Keeps the table of sums in step with the record and the prices, at a cost that follows what changed."""

import sqlite3
from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec

from deck.history.spend import tables
from deck.history.spend.agents import Agents, relabel, update_replaced
from deck.history.spend.count import Count, Stored, Sum, name_id
from deck.history.spend.rivals import unsummed_rounds, update_rivals
from deck.history.spend.segments import numbers_in
from deck.history.workers import on_all_cores
from deck.model.cost.tariffs import UNKNOWN, Model, Tariff
from deck.model.events import pack
from deck.sources.storage.code_digest import code_digest

_SUMMED_BY = ("model", "history/spend")
_STORED = """SELECT rivals, segments.id, origin, ties, content, gone, replaced
    FROM segments JOIN contents ON segment = segments.id JOIN origins ON origins.id = origin"""
_INSERT_SUM = f"INSERT INTO sums VALUES ({', '.join('?' * (len(Sum._fields) + 2))})"
_AGENT = Sum._fields.index("agent")


class Summed(NamedTuple):
    rows: list[tuple[Any, ...]]
    names: dict[int, str]
    damaged: list[int]


def is_summed(db: sqlite3.Connection, tariffs: Mapping[Model, Tariff]) -> bool:
    if not db.execute("SELECT 1 FROM origins").fetchone():
        return True
    changes = ("origins WHERE unsummed", "segments WHERE unsummed", "moved")
    has_changed = any(db.execute(f"SELECT 1 FROM {rows}").fetchone() for rows in changes)
    return not (has_changed or _is_of_other_code(db) or _repriced(db, tariffs))


def sum_up(db: sqlite3.Connection, tariffs: Mapping[Model, Tariff]) -> None:
    if _is_of_other_code(db):
        tables.drop_sums(db)
        db.execute("INSERT INTO summed_by VALUES (?)", [code_digest(*_SUMMED_BY)])
    for (provider, model), tariff in _repriced(db, tariffs).items():
        db.execute("REPLACE INTO models VALUES (?, ?, ?)", [provider, model, tariff])
        priced = "SELECT segment FROM sums WHERE model = ?"
        db.execute(f"UPDATE segments SET unsummed = 1 WHERE id IN ({priced})", [name_id(model)])
    update_replaced(db)
    update_rivals(db)
    db.execute("DELETE FROM sums WHERE segment IN (SELECT id FROM segments WHERE unsummed)")
    relabel(db)
    for lot in unsummed_rounds(db):
        _sum_segments(db, lot, tariffs)
    db.execute("UPDATE segments SET unsummed = 0 WHERE unsummed")
    db.execute("UPDATE origins SET unsummed = 0 WHERE unsummed")
    db.execute("DELETE FROM moved")


def stored_count(db: sqlite3.Connection, segment: int) -> Count:
    """With the prices that it was last summed at."""
    rows = db.execute("SELECT provider, model, tariff FROM models WHERE tariff IS NOT NULL")
    tariffs = {(row[0], row[1]): msgspec.msgpack.decode(row[2], type=Tariff) for row in rows}
    ((own, rivals),) = _with_rivals(db, f"segments.id = {segment}")
    return Count(own, rivals, tariffs)


def _with_rivals(db: sqlite3.Connection, condition: str) -> list[tuple[Stored, list[Stored]]]:
    @cache
    def stored(segment: int) -> Stored | None:
        row = db.execute(f"{_STORED} WHERE segments.id = ?", [segment]).fetchone()
        return row and Stored._make(row[1:])

    return [
        (Stored._make(row[1:]), list(filter(None, map(stored, numbers_in(row[0])))) if row[0] else [])
        for row in db.execute(f"{_STORED} WHERE {condition}")
    ]


def _sum_segments(db: sqlite3.Connection, lot: list[int], tariffs: Mapping[Model, Tariff]) -> None:
    segments = _with_rivals(db, f"segments.unsummed AND segments.id BETWEEN {lot[0]} AND {lot[-1]}")
    agents, names = Agents(db), dict[int, str]()

    def rows() -> Iterator[tuple[Any, ...]]:
        for summed in on_all_cores(partial(_sum_segment, tariffs), segments):
            names.update(summed.names)
            for origin in summed.damaged:
                tables.mark_damaged(db, origin)
            for row in summed.rows:
                yield row + agents.labels(names[row[_AGENT]])

    db.executemany(_INSERT_SUM, rows())  # while the workers go on
    db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", sorted(names.items()))
    agents.store_labels()


def _sum_segment(tariffs: Mapping[Model, Tariff], segment: tuple[Stored, list[Stored]]) -> Summed:
    count = Count(*segment, tariffs)
    return Summed(list(map(tuple, count.sums())), count.names, count.damaged)


def _is_of_other_code(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT code FROM summed_by").fetchone() != (code_digest(*_SUMMED_BY),))


def _repriced(db: sqlite3.Connection, tariffs: Mapping[Model, Tariff]) -> dict[Model, bytes]:
    stored = {(row[0], row[1]): row[2] for row in db.execute("SELECT provider, model, tariff FROM models")}
    wanted = {model: pack(tariffs.get(model, UNKNOWN)) for model in stored}
    return {model: tariff for model, tariff in wanted.items() if tariff != stored[model]}

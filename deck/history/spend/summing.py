"""Keeps the table of sums in step with the entries and the prices, at a cost that follows what changed."""

import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import msgspec

from deck.history.spend import tables
from deck.history.spend.count import Batch, Holder, Sum, name_id
from deck.history.spend.entries import unpack_entry
from deck.history.workers import on_all_cores
from deck.model.cost.sums import SPAN
from deck.model.cost.tariffs import UNKNOWN, Model, Tariff
from deck.model.events import pack
from deck.model.problems import Problem
from deck.sources.storage.code_digest import code_digest

DAMAGED = "its entry in the spend ledger is damaged, so its spend is left out unless it can be read again"

_SUMMED_BY = ("model", "history/spend")
_HOLDERS = "SELECT id, ties, entry, reader, read_at, gone FROM origins JOIN entries ON id = origin"
_INSERT_SUM = f"INSERT INTO sums VALUES ({', '.join('?' * (3 + len(Sum._fields)))})"


class Stored(NamedTuple):
    id: int
    ties: bytes
    entry: bytes
    reader: int
    read_at: float
    gone: bool


class Summed(NamedTuple):
    rows: list[tuple[Any, ...]]
    names: dict[int, str]
    places: dict[int, bytes]
    damaged: list[int]


def is_summed(db: sqlite3.Connection, tariffs: Mapping[Model, Tariff]) -> bool:
    if not db.execute("SELECT 1 FROM origins").fetchone():
        return True
    unsummed = db.execute("SELECT 1 FROM origins WHERE unsummed").fetchone()
    return not (unsummed or _is_of_other_code(db) or _repriced(db, tariffs))


def sum_up(db: sqlite3.Connection, tariffs: Mapping[Model, Tariff]) -> None:
    if _is_of_other_code(db):
        tables.drop_sums(db)
        db.execute("INSERT INTO summed_by VALUES (?)", [code_digest(*_SUMMED_BY)])
    for (provider, model), tariff in _repriced(db, tariffs).items():
        db.execute("REPLACE INTO models VALUES (?, ?, ?)", [provider, model, tariff])
        batches = "SELECT batch FROM sums WHERE model = ?"
        db.execute(f"UPDATE origins SET unsummed = 1 WHERE batch IN ({batches})", [name_id(model)])
    _spread_to_batches(db)
    db.execute("DELETE FROM sums WHERE batch IN (SELECT batch FROM origins WHERE unsummed)")
    batches_now = batches_of(map(Stored._make, db.execute(f"{_HOLDERS} WHERE unsummed")))
    db.execute("UPDATE origins SET unsummed = 0, batch = id WHERE unsummed")
    joined = [(batch[0].id, one.id) for batch in batches_now for one in batch[1:]]
    db.executemany("UPDATE origins SET batch = ? WHERE id = ?", joined)
    rows, names, places = [], {}, {}
    for summed in on_all_cores(partial(_sum_batch, tariffs), batches_now):
        rows += summed.rows
        names.update(summed.names)
        places.update(summed.places)
        for origin in summed.damaged:
            (name,) = db.execute("SELECT name FROM origins WHERE id = ?", [origin]).fetchone()
            problems = pack([Problem(name or "", DAMAGED)])
            db.execute("UPDATE origins SET stamp = '', problems = ? WHERE id = ?", [problems, origin])
    db.executemany(_INSERT_SUM, sorted(rows))
    db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", sorted(names.items()))
    db.executemany("INSERT OR IGNORE INTO places VALUES (?, ?)", places.items())


def stored_batch(db: sqlite3.Connection, number: int) -> Batch:
    """With the prices that it was last summed at."""
    rows = db.execute("SELECT provider, model, tariff FROM models WHERE tariff IS NOT NULL")
    tariffs = {(row[0], row[1]): msgspec.msgpack.decode(row[2], type=Tariff) for row in rows}
    return open_batch(map(Stored._make, db.execute(f"{_HOLDERS} WHERE batch = ?", [number])), tariffs)[0]


def all_stored(db: sqlite3.Connection) -> list[Stored]:
    return list(map(Stored._make, db.execute(_HOLDERS)))


def open_batch(stored: Iterable[Stored], tariffs: Mapping[Model, Tariff]) -> tuple[Batch, list[int]]:
    """Also returns the origins whose entries are damaged."""
    holders, damaged = [], []
    for one in stored:
        if entry := unpack_entry(one.entry):
            holders.append(Holder(entry, one.reader, one.read_at, one.gone))
        else:
            damaged.append(one.id)
    return Batch(holders, tariffs), damaged


def batches_of(stored: Iterable[Stored]) -> list[list[Stored]]:
    """Those that are tied to each other, directly or not."""
    origins, leaders, holder_of = list(stored), dict[int, int](), dict[int, int]()

    def leader(origin: int) -> int:
        while (above := leaders.get(origin, origin)) != origin:
            leaders[origin] = leaders.get(above, above)
            origin = above
        return origin

    for one in origins:
        ties = dict.fromkeys(array("Q", one.ties), one.id)
        for other in {holder_of[tie] for tie in ties.keys() & holder_of.keys()}:
            leaders[leader(one.id)] = leader(other)
        holder_of.update(ties)
    batches: defaultdict[int, list[Stored]] = defaultdict(list)
    for one in origins:
        batches[leader(one.id)].append(one)
    return list(batches.values())


def _is_of_other_code(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT code FROM summed_by").fetchone() != (code_digest(*_SUMMED_BY),))


def _repriced(db: sqlite3.Connection, tariffs: Mapping[Model, Tariff]) -> dict[Model, bytes]:
    stored = {(row[0], row[1]): row[2] for row in db.execute("SELECT provider, model, tariff FROM models")}
    wanted = {model: pack(tariffs.get(model, UNKNOWN)) for model in stored}
    return {model: tariff for model, tariff in wanted.items() if tariff != stored[model]}


def _spread_to_batches(db: sqlite3.Connection) -> None:
    """An origin is summed again with all that it was tied to, and all that it is tied to now."""
    query = "SELECT batch, ties FROM origins JOIN entries ON id = origin WHERE "
    if db.execute("SELECT 1 FROM origins WHERE NOT unsummed").fetchone():
        ties, batches = set[int](), set[int]()
        for batch, own in db.execute(query + "unsummed"):
            ties.update(array("Q", own))
            batches.add(batch)
        rows = db.execute(query + "NOT unsummed")
        batches.update(batch for batch, own in rows if not ties.isdisjoint(array("Q", own)))
        db.executemany("UPDATE origins SET unsummed = 1 WHERE batch = ?", zip(batches))


def _sum_batch(tariffs: Mapping[Model, Tariff], stored: list[Stored]) -> Summed:
    batch, damaged = open_batch(stored, tariffs)
    rows = [(int(one.first // SPAN), stored[0].id, number, *one) for number, one in enumerate(batch.sums())]
    return Summed(rows, batch.names, batch.places, damaged)

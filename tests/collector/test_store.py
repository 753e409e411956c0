import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from deck.config.store import Store, StoreError, store_path

FIRST = ["CREATE TABLE marks (name TEXT PRIMARY KEY)"]
SECOND = ["ALTER TABLE marks ADD COLUMN pinned INTEGER DEFAULT 0"]


@pytest.fixture
def opened():
    stores = []

    def open_store(*migrations):
        stores.append(Store(store_path("marks"), migrations))
        return stores[-1]

    yield open_store
    for store in stores:
        store.close()


def mark(store, name):
    with store.write() as db:
        db.execute("INSERT INTO marks (name) VALUES (?)", [name])


def rows(store):
    with store.read() as db:
        return db.execute("SELECT * FROM marks ORDER BY name").fetchall()


def test_reading_makes_no_file_and_writing_makes_private_ones(opened):
    store = opened(FIRST)
    assert rows(store) == []
    assert not store.path.exists()
    mark(store, "a")
    assert {path.stat().st_mode & 0o777 for path in store.path.parent.iterdir()} == {0o600}
    assert store.path.parent.stat().st_mode & 0o777 == 0o700


def test_a_newer_deck_keeps_the_rows_and_an_older_one_then_says_why_it_cannot(opened):
    older = opened(FIRST)
    mark(older, "a")
    assert rows(opened(FIRST, SECOND)) == [("a", 0)]
    for store in (older, opened(FIRST)):
        with pytest.raises(StoreError, match="newer deck: it is version 2"):
            mark(store, "b")
    assert rows(opened(FIRST, SECOND)) == [("a", 0)]


def test_decks_that_start_together_lose_nothing(opened):
    stores = [opened(FIRST) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(mark, stores, "abcdefgh"))
    assert len(rows(stores[0])) == 8


def test_a_full_disk_loses_only_the_write_that_met_it(opened):
    store = opened(FIRST)
    mark(store, "a")
    with store.read() as db:
        db.execute("PRAGMA max_page_count = 4")
    with pytest.raises(StoreError, match="full"):
        mark(store, "x" * 100_000)
    mark(store, "b")
    assert rows(store) == [("a",), ("b",)]


def test_a_damaged_store_is_reported_and_kept(opened):
    store = opened(FIRST)
    store.path.parent.mkdir(parents=True)
    store.path.write_text("not a database " * 20)
    with pytest.raises(StoreError, match="not a database"):
        mark(store, "a")
    assert store.path.read_text() == "not a database " * 20


def test_a_failed_migration_leaves_the_old_version(opened):
    mark(opened(FIRST), "a")
    with pytest.raises(StoreError):
        rows(opened(FIRST, [*SECOND, "DROP TABLE missing"]))
    with closing(sqlite3.connect(store_path("marks"))) as db:
        assert db.execute("SELECT * FROM marks, pragma_user_version").fetchall() == [("a", 1)]

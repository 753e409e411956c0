import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from deck.sources.source import SourceError
from deck.sources.storage.database import BURST, Database, columns_of, tables_in

SCHEMA = """
CREATE TABLE notes (text); INSERT INTO notes VALUES ('one');
CREATE TABLE secrets (token); INSERT INTO secrets VALUES ('hunter2');
CREATE VIEW innocent AS SELECT token FROM secrets;
"""


@pytest.fixture
def path(home):
    path = home / "a store?#%.db"
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript(f"PRAGMA journal_mode = WAL; {SCHEMA}")
    return path


def notes(database):
    return database.read(lambda db: [text for (text,) in db.execute("SELECT text FROM notes")])


def write(path, text, *, killed=False):
    ending = "os._exit(0)" if killed else "db.close()"
    script = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1], isolation_level=None);"
        f"db.execute('INSERT INTO notes VALUES (?)', sys.argv[2:]); {ending}"
    )
    subprocess.run([sys.executable, "-c", script, path, text], check=True)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("killed", [False, True])
def test_reading_changes_and_creates_no_file(path, killed):
    write(path, "two", killed=killed)
    before = contents(path.parent)
    assert len(before) == (3 if killed else 1)
    assert notes(Database(str(path), ["notes"])) == ["one", "two"]
    assert contents(path.parent) == before


def test_a_log_copied_without_its_shared_memory_is_read(path):
    write(path, "two", killed=True)
    os.remove(f"{path}-shm")
    before, database = contents(path.parent), Database(str(path), ["notes"])
    assert notes(database) == ["one", "two"] and contents(path.parent) == before
    write(path, "three")
    assert notes(database) == ["one", "two", "three"]


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT token FROM secrets",
        "SELECT count(*) FROM secrets",
        "SELECT * FROM innocent",
        "DELETE FROM notes",
        "PRAGMA wal_checkpoint",
        "ATTACH ':memory:' AS other",
    ],
)
def test_only_reading_the_named_tables_is_allowed(path, statement):
    with pytest.raises(SourceError, match=r"prohibited|not authorized"):
        Database(str(path), ["notes", "innocent"]).read(lambda db: db.execute(statement).fetchall())


def test_the_schema_can_be_asked_for(path):
    shape = Database(str(path), ["notes"]).read(lambda db: (tables_in(db), columns_of(db, "notes")))
    assert shape == ({"notes", "secrets"}, {"text"})


def test_a_kept_connection_sees_every_later_write(path):
    database = Database(str(path), ["notes"])
    for _ in range(BURST):
        notes(database)
    write(path, "two")
    assert notes(database) == ["one", "two"]
    write(path, "three", killed=True)
    assert notes(database) == ["one", "two", "three"]
    write(path, "four", killed=True)
    assert notes(database)[-1] == "four"
    database.close()
    write(path, "five")
    assert list(contents(path.parent)) == [path.name]


def test_no_connection_crosses_a_fork(path):
    database = Database(str(path), ["notes"])
    kept = [database.read(lambda db: db) for _ in range(BURST)][-1]
    kept.execute("SELECT 1")
    subprocess.run(["true"], preexec_fn=os.getpid, check=True)
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        kept.execute("SELECT 1")
    assert notes(database) == ["one"]


def test_the_version_rests_until_a_write(path):
    os.utime(path, (1000, 1000))
    database = Database(str(path), ["notes"])
    before = database.version()
    assert database.version() == before
    write(path, "two")
    assert database.version() > before


def test_what_cannot_be_read_says_why(path):
    database = Database(str(path), ["notes"])
    writer = owner(path, "PRAGMA locking_mode = EXCLUSIVE", "INSERT INTO notes VALUES ('two')")
    with writer, pytest.raises(SourceError, match="locked"):
        notes(database)
    assert notes(database) == ["one", "two"]
    path.write_text("something else " * 100)
    with pytest.raises(SourceError, match="not a SQLite database"):
        notes(database)
    path.unlink()
    with pytest.raises(FileNotFoundError):
        notes(database)


def owner(path, *statements):
    """Another process, which has the database open until its input ends."""
    script = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], isolation_level=None);"
        "db.executescript(sys.argv[2]); print(flush=True); sys.stdin.read(); db.close()"
    )
    command = [sys.executable, "-c", script, path, ";".join(statements)]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline()
    return process


@pytest.mark.parametrize("moment", ["after the first look", "just before opening"])
def test_an_owner_that_exits_meanwhile_is_left_no_new_file(path, moment, monkeypatch):
    database, left = Database(str(path), ["notes"]), []
    holder, name = (database, "_connect") if moment == "after the first look" else (sqlite3, "connect")
    go_on = getattr(holder, name)

    def exit_first(*arguments, **options):
        if not left:
            process.communicate()
            left.append(contents(path.parent) if holder is database else sorted(os.listdir(path.parent)))
        return go_on(*arguments, **options)

    with owner(path, "INSERT INTO notes VALUES ('two')") as process:
        monkeypatch.setattr(holder, name, exit_first)
        assert notes(database) == ["one", "two"]
    assert sorted(os.listdir(path.parent)) == sorted(left[0])


@pytest.mark.parametrize("leftover", ["journal", "emptied", "header"])
def test_odd_leftovers_stay_as_they_are(path, leftover):
    if leftover == "journal":
        path.with_name(f"{path.name}-journal").write_bytes(bytes(512))
    else:
        write(path, "two", killed=True)
    if leftover == "emptied":
        os.truncate(path, 0)
    if leftover == "header":
        os.remove(f"{path}-shm")
        os.truncate(f"{path}-wal", 32)
    before = contents(path.parent)
    tables = Database(str(path), ["notes"]).read(tables_in)
    assert ("notes" in tables, contents(path.parent)) == (leftover != "emptied", before)


def test_a_kept_connection_never_holds_up_a_writer_with_a_journal(path):
    persist = "PRAGMA journal_mode = PERSIST", "INSERT INTO notes VALUES ('two')"
    database = Database(str(path), ["notes"])
    owner(path, *persist).communicate()
    assert [notes(database) for _ in range(BURST + 1)][-1] == ["one", "two"]
    owner(path, "PRAGMA busy_timeout = 0", *persist).communicate()
    assert notes(database) == ["one", "two", "two"]

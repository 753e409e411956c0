import importlib
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

import deck
from benchmarks import homes
from deck.collector.index import indexer
from deck.collector.index.chunks import read_chunk
from deck.collector.index.database import Index, index_path
from deck.collector.index.tables import Update
from deck.config.file import Config
from deck.config.paths import cache_folder
from deck.sources.claude.source import ClaudeSource
from deck.sources.storage import tail
from deck.sources.storage.code_digest import code_digest
from tests.support.claude import Transcript
from tests.support.running import DECK, deck_json
from tests.support.watching import Watching


@pytest.fixture
def source():
    return ClaudeSource(os.environ, Config())


@pytest.fixture
def root(home):
    return Transcript.root(home).prompt("Rotate the walrus key").reply()


def look():
    watching = Watching(ClaudeSource)
    watching.look()
    return watching


def stored():
    return b"".join(path.read_bytes() for path in cache_folder().glob("index-*"))


def count_reads(monkeypatch):
    sizes, read_lines = [], tail._read_lines

    def counting(file, parser, cursor, *rest):
        start, result = cursor.offset, read_lines(file, parser, cursor, *rest)
        sizes.append(cursor.offset - start)
        return result

    monkeypatch.setattr(tail, "_read_lines", counting)
    return sizes


def test_a_warm_start_reads_only_what_was_appended(root, monkeypatch):
    cold = look().events()
    sizes = count_reads(monkeypatch)
    assert look().events() == cold and sizes == []
    root.append(line := root.line("user", message={"content": "And the other one"}))
    assert len(look().events()["claude:root"]) > len(cold["claude:root"])
    assert sizes == [len(line)]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE batches SET blobs = x'00' || blobs",
        "UPDATE cursors SET cursor = x'00' || cursor",
        "UPDATE cursors SET cursor = NULL",
        "UPDATE origins SET problems = 'text'",
        "DELETE FROM batches",
        "DELETE FROM chunks",
        "DELETE FROM cursors",
        "ALTER TABLE origins DROP COLUMN stamp",
    ],
)
def test_a_damaged_row_costs_nothing(root, source, damage):
    expected = look().events()
    with closing(sqlite3.connect(index_path([source]))) as db, db:
        db.execute(damage)
    after = look()
    assert after.events() == expected
    assert after.problems() == ["the index was damaged, so it is rebuilt"]
    assert look().events() == expected and not look().problems()


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_file_costs_nothing(root, source, seed):
    expected, path, chance = look().events(), index_path([source]), random.Random(seed)
    content = bytearray(path.read_bytes())
    start = 0 if seed == 0 else chance.randrange(len(content))
    content[start : start + 9000] = b"" if seed % 3 == 1 else chance.randbytes(9000)
    path.write_bytes(content)
    assert look().events() == expected


def test_an_index_that_cannot_be_made_is_done_without(root, home):
    (home / ".cache").write_text("a file, where a folder should be")
    watching = look()
    assert "claude:root" in watching.events()
    assert "the index cannot be used" in watching.problems()[0]
    assert deck_json("usage", "--all")["total"]["tokens"]["input"] == 10


def test_a_read_only_index_does_not_hide_what_is_new(root, monkeypatch):
    look()
    root.reply()
    connect = sqlite3.connect  # permissions would not stop root
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, **kw: connect(f"file:{path}?mode=ro", uri=True, **kw)
    )
    watching = Watching(ClaudeSource)
    assert watching.look()["root"].state.tokens.input == 20
    assert "the index cannot be used" in watching.problems()[0]


def test_of_two_decks_that_read_the_same_lines_one_stores_them(root, source):
    key, path = ("claude", str(root.path)), index_path([source])
    with closing(Index(path)) as one, closing(Index(path)) as other:
        first = read_chunk(source, key[1], None)
        root.reply()
        second = read_chunk(source, key[1], first.cursor)
        for update in (Update(key, "a", None, first), Update(key, "b", first.cursor, second)):
            one.store([update])
            other.store([update])
        assert list(other.entry(key).blobs) == first.blobs + second.blobs


def test_an_origin_that_another_deck_forgets_on_the_way_is_read_from_its_file(root, source, monkeypatch):
    tokens, entry = Watching(ClaudeSource).look()["root"].state.tokens, Index.entry

    def entry_then_forget(index, key):
        found = entry(index, key)
        index.forget([key])
        return found

    monkeypatch.setattr(Index, "entry", entry_then_forget)
    watching = Watching(ClaudeSource)
    assert watching.look()["root"].state.tokens == tokens and not watching.problems()


def test_a_new_index_waits_for_the_deck_that_is_making_it(tmp_path):
    with closing(sqlite3.connect(tmp_path / "index", isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        (finishing := threading.Timer(0.2, other.execute, ["COMMIT"])).start()
        with closing(Index(tmp_path / "index")) as index:
            assert index.stamps() == {} and index.usable
        finishing.join()


def test_several_decks_build_one_index_at_once(tmp_path, monkeypatch):
    folder, truth = homes.home(tmp_path, 8)
    monkeypatch.setenv("HOME", str(folder))
    command = ["usage", "--all", "--at", "999w"]  # a span from the start, so it loads every event
    runs = [subprocess.Popen([*DECK, *command, "--json"], stdout=subprocess.PIPE) for _ in range(4)]
    reports = [json.loads(run.communicate()[0]) for run in runs]
    for report in [*reports, deck_json(*command)]:
        assert (report["total"]["tokens"], report["problems"]) == (truth["tokens"], [])


def test_workers_index_what_one_process_would(home, source, tmp_path, monkeypatch):
    for number in range(20):
        Transcript.root(home, f"s{number}").prompt().reply()
    os.mkfifo(pipe := home / ".claude/projects/pipe.jsonl")
    monkeypatch.setattr(indexer, "WORTH_WORKERS", 2)
    stale, failures = [("claude", listing) for listing in source.scan([])], {}
    with closing(Index(tmp_path / "one")) as one, closing(Index(tmp_path / "many")) as many:
        list(indexer.update(one, {"claude": source}, stale))
        assert max(indexer.update_on_all_cores(many, {"claude": source}, stale, failures)) >= 20
        keys = one.stamps()
        assert len(keys) == 20
        for ours, theirs in zip(map(many.entry, keys), map(one.entry, keys), strict=True):
            assert ours._replace(blobs=list(ours.blobs)) == theirs._replace(blobs=list(theirs.blobs))
    assert list(failures) == [("claude", str(pipe))]


def test_it_forgets_a_deleted_file_down_to_the_bytes(root, home, source):
    Transcript.root(home, "other").prompt().reply()
    look()
    with closing(sqlite3.connect(index_path([source]))) as db:
        (events,) = db.execute("SELECT blobs FROM batches JOIN chunks ON id = chunk ORDER BY id").fetchall()[
            [name for (name,) in db.execute("SELECT name FROM origins ORDER BY id")].index(str(root.path))
        ]
    traces = (events, b"claude:root", b"root.jsonl")
    assert all(trace in stored() for trace in traces)
    with closing(Index(index_path([source]))) as running:  # another deck keeps it open
        running.stamps()
        root.path.unlink()
        assert list(look().events()) == ["claude:other"]
        assert not any(trace in stored() for trace in traces)


def test_it_is_private_whatever_the_umask(root, source):
    umask = os.umask(0)
    try:
        cache_folder().mkdir(parents=True)
        with closing(Index(index_path([source]))) as index:
            index.stamps()
            look()
            modes = [path.stat().st_mode & 0o777 for path in cache_folder().iterdir()]
    finally:
        os.umask(umask)
    assert modes == [0o600] * 3
    assert cache_folder().stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("parser", ["wren/parser.py", "wren/deep/records.py"])
def test_a_plugin_whose_code_changed_gets_a_new_index(tmp_path, monkeypatch, parser):
    (tmp_path / "wren/deep").mkdir(parents=True)
    (tmp_path / "wren/__init__.py").touch()
    (tmp_path / "wren/source.py").write_text("class Wren:\n    given_roots = []\n")
    (tmp_path / parser).write_text("VERSION = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        sources = [importlib.import_module("wren.source").Wren()]
        before = index_path(sources)
        assert index_path(sources) == before
        (tmp_path / parser).write_text("VERSION = 22\n")
        assert index_path(sources) != before
    finally:
        del sys.modules["wren"], sys.modules["wren.source"]


@pytest.mark.parametrize(
    ("edited", "kept"),
    [("present/graph_layout.py", True), ("sources/storage/tail.py", False), ("model/events.py", False)],
)
def test_only_code_that_fills_the_index_discards_it(source, tmp_path, monkeypatch, edited, kept):
    package = tmp_path / "deck"
    shutil.copytree(os.path.dirname(deck.__file__), package, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(deck, "__file__", str(package / "__init__.py"))
    code_digest.cache_clear()
    before = index_path([source])
    (package / edited).write_text((package / edited).read_text() + "# edited\n")
    code_digest.cache_clear()
    assert (index_path([source]) == before) is kept
    code_digest.cache_clear()

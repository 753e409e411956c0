"""Finding OpenCode's stores, and following them while they are written."""

import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deck.config.file import Config
from deck.model.events import in_order
from deck.sources.opencode import cursor
from deck.sources.opencode.source import OpenCodeSource
from deck.sources.source import SourceError
from tests.support.opencode import REJECTED, Store
from tests.support.running import deck_json
from tests.support.watching import Watching


def source_in(home):
    return OpenCodeSource({"HOME": str(home)}, Config())


def origins(listings):
    return {listing.origin.rpartition("#")[2] for listing in listings}


def test_stores_are_found_by_environment_and_channel(home, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    monkeypatch.setenv("OPENCODE_DB", str(home / "elsewhere/mine.sqlite"))
    stores = [
        Store(home),
        Store(home, name="opencode-beta.db"),
        Store(home, folder=home / "data/opencode"),
        Store(home, folder=home / "elsewhere", name="mine.sqlite"),
    ]
    wanted = {store.session().prompt().id for store in stores}
    Store(home, name="unrelated.db").session().prompt()
    assert Watching(OpenCodeSource).look().keys() == wanted


def test_a_relative_database_is_in_the_data_folder(home, monkeypatch):
    monkeypatch.setenv("OPENCODE_DB", "mine.db")
    root = Store(home, name="mine.db").session().prompt()
    assert list(Watching(OpenCodeSource).look()) == [root.id]


def test_without_opencode_nothing_is_asked_of_the_process_table(home):
    source = source_in(home)
    assert (list(source.scan(problems := [])), problems, source.observe(None)) == ([], [], [])


def test_credentials_cannot_be_read(home):
    store = Store(home)
    store.session().prompt()
    source = source_in(home)
    list(source.scan([]))
    with pytest.raises(SourceError, match="prohibited"):
        source.own_stores[0].database.read(lambda db: db.execute("SELECT value FROM credential").fetchall())


def test_a_report_leaves_the_folder_as_it_was(home):
    store = Store(home)
    with store.transaction():
        wanted = {store.session().prompt().answer().id for _ in range(210)}  # enough for worker processes
    store.close()
    before = store.path.read_bytes()
    assert {agent["native_id"] for agent in deck_json("ls", "--all")["agents"]} == wanted
    assert (os.listdir(store.folder), store.path.read_bytes()) == (["opencode.db"], before)


@pytest.mark.parametrize("target", ["", "opencode.db"])
def test_a_store_from_anywhere_can_be_named(home, target):
    store = Store(home, folder=home / "copy/deep")
    root = store.session().prompt().answer()
    named = store.folder / target if target else home / "copy"
    assert list(Watching(OpenCodeSource, targets=(str(named),)).look()) == [root.id]


def test_only_its_own_files_are_recognised(home):
    store, older = Store(home), Store(home, "json")
    older.session(id="ses_old")
    other = Store(home, name="other.db")
    other.db.execute("DROP TABLE part")
    source = source_in(home)
    assert source.recognises(str(store.path))
    assert source.recognises(str(store.folder / "storage/session/project/ses_old.json"))
    assert not source.recognises(str(other.path))


def test_an_imported_session_is_shown_once(home):
    older = Store(home, "json", start=time.time() - 100)
    older.session(id="ses_both").prompt("Old").answer()
    older.session(id="ses_only").prompt("Left behind").answer()
    deck = Watching(OpenCodeSource)
    assert deck.look().keys() == {"ses_both", "ses_only"}
    for name, words in (("opencode.db", "Imported"), ("opencode-beta.db", "Went on here")):
        Store(home, "rows", name=name).session(id="ses_both").prompt(words).answer()
        assert deck.look()["ses_both"].state.tokens.total == 15
        assert sorted(signal.text for signal in deck.fleet.signals()) == sorted([words, "Left behind"])


def test_a_locked_store_is_reported_and_keeps_its_agents(home):
    store, deck = Store(home), Watching(OpenCodeSource)
    root = store.session().prompt()
    deck.look()
    store.db.execute("PRAGMA locking_mode = EXCLUSIVE")
    root.answer()
    assert root.id in deck.look()
    assert ["locked" in problem for problem in deck.problems()] == [True]
    store.close()
    assert (deck.look()[root.id].status, deck.problems()) == ("done", [])


def test_a_bad_store_is_reported_and_the_others_are_read(home):
    store = Store(home)
    root = store.session().prompt()
    (store.folder / "opencode-dev.db").write_text("not a database " * 100)
    Store(home, name="opencode-next.db").db.execute("DROP TABLE message")
    deck = Watching(OpenCodeSource)
    assert list(deck.look()) == [root.id]
    assert [problem[:17] for problem in deck.problems()] == ["is not a SQLite d", "holds no sessions"]


@pytest.mark.parametrize("form", ["log", "rows"])
def test_a_write_lists_only_the_sessions_that_changed(home, form):
    store, source = Store(home, form, start=time.time() - 100), source_in(home)
    quiet, busy = store.session().prompt(), store.session().prompt()
    call = busy.call()
    list(source.scan([]))
    log = f"{store.path}-wal"
    assert origins(source.touched(log)) == set()
    busy.result(call)  # changes a row in place
    assert origins(source.touched(log)) == {busy.id}
    new = store.session()
    assert origins(source.touched(log)) == {new.id}
    new.delete()
    quiet.answer()  # takes the rowids that the deletion freed
    assert origins(source.touched(log)) == {new.id, quiet.id}
    assert origins(source.within(str(store.path))) == {busy.id, quiet.id}


def test_a_write_to_the_older_store_lists_its_session(home):
    store, source = Store(home, "json"), source_in(home)
    store.session().prompt()
    busy = store.session().prompt()
    list(source.scan([]))
    call = busy.call()
    path = store.folder / "storage/part" / call["messageID"] / f"{call['id']}.json"
    assert origins(source.touched(str(path))) == {busy.id}


def test_a_half_written_file_is_read_again(home):
    store, deck = Store(home, "json"), Watching(OpenCodeSource)
    root = store.session().prompt().answer()
    path = store.folder / "storage/message" / root.id / f"{root.step['id']}.json"
    root.prompt().answer()
    whole = path.read_text()
    path.write_text(whole[:20])
    assert (deck.look()[root.id].state.tokens.total, len(deck.problems())) == (15, 1)
    path.write_text(whole)
    assert (deck.look()[root.id].state.tokens.total, deck.problems()) == (30, [])


def test_a_folder_that_cannot_be_listed_costs_only_its_session(home):
    store, deck = Store(home, "json"), Watching(OpenCodeSource)
    broken, whole = store.session(), store.session().prompt()
    (store.folder / "storage/message" / broken.id).symlink_to(broken.id)
    assert list(deck.look()) == [whole.id]
    assert ["cannot be listed" in problem for problem in deck.problems()] == [True]


def test_what_is_deleted_is_forgotten(home):
    store, deck = Store(home), Watching(OpenCodeSource)
    gone, kept = store.session().prompt(), store.session().prompt()
    deck.look()
    gone.delete()
    assert list(deck.look()) == [kept.id]
    store.close()
    shutil.rmtree(store.folder)
    assert (deck.look(), deck.problems()) == ({}, [])


@pytest.mark.parametrize("forms", [("rows", "log"), ("log", "rows")])
def test_a_session_that_its_log_covers_in_part_is_read_whole(home, forms):
    store, deck = Store(home), Watching(OpenCodeSource)
    store.form = forms[0]
    root = store.session().prompt().answer()
    deck.look()
    store.form = forms[1]
    root.prompt().answer()
    assert deck.look()[root.id].state.tokens.total == 30


@pytest.mark.parametrize(("form", "tokens"), [("log", 45), ("rows", 30)])
def test_an_undone_message_is_never_read_and_its_spend_stays_while_it_is_on_record(home, form, tokens):
    store, deck = Store(home, form), Watching(OpenCodeSource)
    root = store.session().prompt("Kept").answer().prompt("Undone").answer()
    undone = [root.asked, root.step, root.prompt("Unheard").asked]
    deck.look()
    for message in undone:
        root.remove(message)
    assert deck.look()[root.id].status in ("stopped", "done")
    root.prompt("Instead").answer()
    assert deck.look()[root.id].state.tokens.total == tokens
    assert not any(signal.read_at for signal in deck.fleet.signals() if signal.text == "Unheard")


def act(root, action, calls):
    if action == "prompt":
        root.prompt("More")
    elif action == "call":
        calls.append(root.call(command="make"))
    elif action == "task":
        call, child = root.task()
        child.answer()
        calls.append(call)
    elif action in ("result", "reject") and calls:
        root.result(calls.pop(), error=f"{REJECTED}." if action == "reject" else None)
    elif action == "say":
        root.say("Hm")
    elif action == "finish":
        root.finish() if calls else root.answer()
    elif action == "abort":
        root.request().fail("MessageAbortedError")
    elif action == "rename":
        root.rename(root.store.name("title"))
    elif action == "undo" and root.store.form != "json" and root.step:
        root.remove(root.step)
        root.step = None
    if action in ("finish", "abort", "undo"):
        calls.clear()


ACTIONS = ["prompt", "call", "task", "result", "reject", "say", "finish", "abort", "rename", "undo"]


def read_into(held, source):
    for origin, _, _ in source.scan([]):
        events, cursor = held.get(origin, ([], None))
        more = True
        while more:
            piece = source.read(origin, cursor)
            events, cursor, more = [*([] if piece.fresh else events), *piece.events], piece.cursor, piece.more
        held[origin] = events, cursor
    return {origin: in_order(events) for origin, (events, _) in held.items()}


@pytest.mark.parametrize("form", ["log", "rows", "json"])
@settings(max_examples=25)
@given(st.lists(st.sampled_from(ACTIONS), min_size=4, max_size=14), st.randoms(), st.integers(2, 9))
def test_reading_in_any_pieces_equals_a_cold_read(form, actions, random, size):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        store, source, held = Store(Path(folder), form, start=1e9), source_in(folder), {}
        patch.setattr(cursor, "CHANGES_PER_READING", size)
        store.after_write = lambda: random.random() < 0.4 and read_into(held, source)
        root, calls = store.session().prompt(), []
        for action in actions:
            act(root, action, calls)
        in_pieces = read_into(held, source)
        patch.undo()
        assert in_pieces == read_into({}, source_in(folder))
        store.close()


@pytest.mark.parametrize("form", ["log", "rows", "json"])
def test_ordinary_work_is_never_read_from_the_start_again(home, form):
    store, source = Store(home, form, start=1e9), source_in(home)
    root = store.session().prompt()
    [(origin, _, _)] = source.scan([])
    pieces = [source.read(origin, None)]
    store.after_write = lambda: pieces.append(source.read(origin, pieces[-1].cursor))
    first, second = root.say("Looking").call(), root.call()
    root.result(second).prompt("Meanwhile").result(first).finish().answer()
    assert [piece for piece in pieces[1:] if piece.fresh] == []

"""The spend ledger outlives transcripts, and counts each response once."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from benchmarks import homes
from deck.collector.setup import collect_once, local_collector
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.config.paths import cache_folder, data_folder
from deck.config.store import store_path
from deck.history.spend import ledger, update
from deck.history.spend.entries import Entry, Workplace, pack_entry, unpack_entry
from deck.model.events import Response, pack
from deck.model.tokens import Modifiers, Tokens
from deck.sources.claude.source import ClaudeSource
from deck.sources.files import FileSource
from deck.sources.source import Source
from tests.support import omp
from tests.support.claude import START, Transcript
from tests.support.codex import Rollout
from tests.support.running import DECK, deck, deck_json, until
from tests.support.spend import counted, own_prices, usage


@pytest.fixture
def root(home):
    root = Transcript.root(home).prompt("A secret plan").reply("A secret reply").reply()
    assert counted() == {"root": (2, 0)}
    return root


def execute(statement):
    with closing(sqlite3.connect(store_path("spend"))) as db, db:
        return db.execute(statement).fetchall()


def upgrade(monkeypatch, change):
    """A later release, whose parser makes this change to each response, or drops it."""

    def read_spend(source, origin, cursor):
        reading = source.read(origin, cursor)
        events = (change(one) if type(one) is Response else one for one in reading.events)
        reading.events = list(filter(None, events))
        return reading

    monkeypatch.setattr(ClaudeSource, "read_spend", read_spend)
    monkeypatch.setattr(update, "reader_digest", lambda source: 2)


def test_totals_outlive_the_engine_s_folder_and_the_cache(root, home):
    root.spawn("a1").reply()
    before = usage().total
    shutil.rmtree(home / ".claude")
    shutil.rmtree(cache_folder(), ignore_errors=True)
    gone = {"gone_responses": 4, "gone_tokens": 540, "gone_cost": before.cost}
    assert usage().total == replace(before, **gone) and before.cost
    assert counted("project") == {"shop": (4, 4)}


def test_a_file_that_moves_or_comes_back_counts_once(root, home):
    content = root.path.read_bytes()
    root.path.unlink()
    assert counted() == {"root": (2, 2)}
    root.path.write_bytes(content)
    assert counted() == {"root": (2, 0)}
    moved = root.path.parent.rename(root.path.parent.with_name("elsewhere"))
    assert counted() == {"root": (2, 0)}
    shutil.rmtree(moved)
    assert counted() == {"root": (2, 2)}


@pytest.mark.parametrize("noticed", [True, False])
def test_a_file_that_its_engine_begins_anew_keeps_its_past(root, noticed):
    root.path.unlink()
    assert not noticed or counted() == {"root": (2, 2)}
    root.prompt().reply().reply().reply()
    assert counted() == {"root": (5, 2)}


def test_a_file_that_is_cut_short_keeps_its_end(root):
    content = root.path.read_bytes()
    root.path.write_bytes(content[: content.rindex(b"\n", 0, -1) + 1])
    assert counted() == {"root": (2, 1)}
    root.path.write_bytes(content)
    assert counted() == {"root": (2, 0)}


def test_a_fork_s_copy_stays_its_original_s(home):
    original = Transcript.root(home).prompt().reply(response=f"msg_{1:020}")
    Transcript.root(home, "fork").prompt().reply(response=f"msg_{1:020}", requestSessionId="root").reply()
    assert counted() == {"root": (1, 0), "fork": (1, 0)}
    original.path.unlink()
    assert counted() == {"root": (1, 0), "fork": (1, 0)}


def test_a_self_reporter_s_total_outlives_the_spool():
    for total in (100, 250):
        deck("emit", "--agent", "backup", "--type", "token_tick", "--tokens", total)
    assert usage().total.unsplit == 250
    shutil.rmtree(data_folder() / "spool")
    deck("emit", "--agent", "backup", "--type", "token_tick", "--tokens", 300)
    assert (usage().total.unsplit, usage().total.gone_tokens) == (300, 250)


def test_a_parser_fix_corrects_the_files_that_exist(root, home, monkeypatch):
    lost = Transcript.root(home, "lost").prompt().reply()
    moving = Transcript.root(home, "moving").prompt().reply()
    usage()
    lost.path.unlink()
    moving.path.rename(Transcript.root(home, "moving", project="site").path)
    upgrade(monkeypatch, lambda one: replace(one, key=one.key + 1, tokens=Tokens(1)))
    assert {row.name: row.totals.tokens.total for row in usage().rows} == {
        "claude:root": 2,
        "claude:moving": 1,
        "claude:lost": 135,
    }
    shutil.rmtree(home / ".claude")
    assert usage().total.tokens.total == 138


def test_a_parser_fix_may_take_a_response_back(root, monkeypatch):
    upgrade(monkeypatch, lambda one: one if one.t > START + 2.5 else None)
    assert counted() == {"root": (1, 0)}


def test_new_prices_apply_to_files_that_are_gone(root):
    root.path.unlink()
    assert usage(book=own_prices({"input": 0, "output": 10**6})).total.cost == pytest.approx(10)
    assert usage(book=own_prices({"input": 0, "output": 10**5})).total.cost == pytest.approx(1)


def test_a_long_file_is_read_on_from_where_it_was_left(home, monkeypatch):
    monkeypatch.setattr(update, "WORTH_A_CURSOR", 2)
    root, read_spend, read = Transcript.root(home).prompt().reply().reply(), ClaudeSource.read_spend, []
    usage()
    monkeypatch.setattr(ClaudeSource, "read_spend", lambda *all: read.append(read_spend(*all)) or read[-1])
    assert counted() == {"root": (2, 0)} and not read
    root.reply()
    assert counted() == {"root": (3, 0)}
    assert [type(event) for reading in read for event in reading.events] == [Response]
    root.path.unlink()
    assert counted() == {"root": (3, 3)}
    assert not list(cache_folder().glob("spend-cursors-*/*"))


def test_it_is_private_and_holds_no_text(root):
    root.write("custom-title", customTitle="A secret title").reply(gitBranch="secret-branch")
    deck("emit", "--agent", "job", "--type", "token_tick", "--tokens", 5, "--label", "A secret name")
    usage()
    entries = "".join(repr(unpack_entry(entry)) for (entry,) in execute("SELECT content FROM contents"))
    assert "claude:root" in entries and "secret" not in entries
    assert b"/work/shop" in store_path("spend").read_bytes()
    assert b"secret" not in store_path("spend").read_bytes()
    assert not (store_path("spend").stat().st_mode | data_folder().stat().st_mode) & 0o077


def test_the_first_version_s_entries_keep_their_meaning():
    response = Response(
        t=1.5, agent="x:a", key=7, model="m", tokens=Tokens(1, 2, 3, 4, 5), cache_write_1h=2, provider="p",
        aside=True, modifiers=Modifiers("fast", "flex", "us"), web_searches=3, recorded_cost=0.5, context=9,
        copied=False,
    )  # fmt: skip
    row = [5, 1.5, "x:a", 7, "m", [1, 2, 3, 4, 5], 2, "p", True, ["fast", "flex", "us"], 3, 0.5, 9, False]
    place = Workplace(cwd="/c", repository="/r", checkout="/k", remote="g", on_branch=True, host="h")
    stored = [[row], [[8, row]], {"x:a": [1.0, ["/c", "/r", "/k", "g", True, "h"]]}, {"x:a": [1, "x:b"]}]
    entry = Entry([response], [(8, response)], {"x:a": (1.0, place)}, {"x:a": (1, "x:b")})
    assert unpack_entry(pack_entry(stored)) == entry
    assert pack(response) == pack(row), "a new field of Response is stored too, so it must hold no text"


def test_forgetting_an_agent_leaves_no_trace(root, home):
    Transcript.root(home, "client", project="hidden").prompt().spawn("a1").reply(model="rare-model")
    usage()
    shutil.rmtree(home / ".claude")
    found = ledger.find_agents("cli")
    assert found == {"claude:client": {"claude:client", "claude:a1"}}
    assert ledger.forget(found["claude:client"]) == 2
    stored = b"".join(path.read_bytes() for path in data_folder().glob("spend-*"))
    assert not any(word in stored for word in (b"client", b"hidden", b"rare-model"))
    assert counted() == {"root": (2, 2)}


def test_a_damaged_entry_is_reported_and_read_again(root):
    execute("UPDATE contents SET content = CAST(x'00' || content AS BLOB)")
    execute("UPDATE segments SET unsummed = 1")
    assert "damaged" in usage().problems[0]
    assert counted() == {"root": (2, 0)} and not usage().problems


@pytest.mark.parametrize("fault", ["newer", "damaged"])
def test_a_ledger_that_cannot_be_read_is_left_alone(root, fault):
    if fault == "newer":
        execute("PRAGMA user_version = 99")
    else:
        store_path("spend").write_bytes(b"not a database" * 999)
    before, found = store_path("spend").read_bytes(), usage()
    assert found.total.responses == 2 and "leave out any files that are gone" in found.problems[0]
    assert store_path("spend").read_bytes() == before


_WITH_FULL_DISK = """
import resource, runpy, signal, sys
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv.pop(1)),) * 2)
runpy.run_module("deck", run_name="__main__")
"""


@pytest.mark.parametrize("room", [0, 33_000])
def test_a_full_disk_loses_nothing(root, home, room):
    deck("usage")
    root.path.unlink()
    Transcript.root(home, "new").prompt().reply()
    command = [sys.executable, "-B", "-c", _WITH_FULL_DISK, str(room), "usage", "--all"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1].split()[:2] == ["total", "3"]
    assert "counted, but not kept" in done.stderr
    assert counted() == {"root": (2, 2), "new": (1, 0)}


_KILLED_IN = """
import importlib, os, runpy, sys
module, name = importlib.import_module("deck.history.spend." + sys.argv.pop(1)), sys.argv.pop(1)
real = getattr(module, name)
setattr(module, name, lambda *arguments: (real(*arguments), os.kill(os.getpid(), 9)))
runpy.run_module("deck", run_name="__main__")
"""


@pytest.mark.parametrize("step", ["update _mark_gone", "update _write", "sums sum_up"])
def test_a_kill_in_the_middle_of_a_write_loses_nothing(root, home, step):
    root.path.unlink()
    Transcript.root(home, "new").prompt().reply()
    assert subprocess.run([sys.executable, "-c", _KILLED_IN, *step.split(), "usage"]).returncode == -9
    assert counted() == {"root": (2, 2), "new": (1, 0)}


def test_several_decks_keep_one_ledger_at_once(tmp_path, monkeypatch):
    folder, truth = homes.home(tmp_path, 8)
    monkeypatch.setenv("HOME", str(folder))
    runs = [subprocess.Popen([*DECK, "usage", "--all", "--csv"], stdout=subprocess.PIPE) for _ in range(3)]
    assert len({run.communicate()[0] for run in runs}) == 1
    shutil.rmtree(folder / ".claude")
    report = deck_json("usage", "--all")
    assert (report["total"]["tokens"], report["problems"]) == (truth["tokens"], [])


def test_a_running_collector_keeps_it(home):
    from deck.collector import wire

    root = Transcript.root(home, start=time.time() - 90 * 86_400).prompt().reply()
    with subprocess.Popen([*DECK, "collect"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as collector:
        collector.stdin.write(wire.frame(wire.Watch(time.time())))
        collector.stdin.flush()
        until(lambda: ledger.find_agents("root"))
    root.path.unlink()
    assert counted() == {"root": (1, 1)}


def index_everything():
    collect_once(local_collector(Config(), lambda report: None), Watch(0), lambda done, total: None)


def test_indexing_a_file_spares_the_ledger_reading_it(home, monkeypatch):
    rollout = Rollout.root(home)
    rollout.turn("Go")
    rollout.spend(10, 5)
    with monkeypatch.context() as patch:
        patch.delattr(FileSource, "read_spend")
        patch.delattr(Source, "read_spend")
        index_everything()
    shutil.rmtree(home / ".codex")
    assert list(counted().values()) == [(1, 1)]


def test_a_response_s_date_does_not_depend_on_which_command_read_it(home):
    root = Transcript.root(home).prompt().reply()
    root.clock[0] += 2000
    root.prompt()
    root.clock[0] -= 2000
    root.reply()
    index_everything()
    after_indexing = usage(since=START + 1000).total.responses
    shutil.rmtree(data_folder())
    assert usage(since=START + 1000).total.responses == after_indexing


def test_a_parent_with_no_spend_heads_its_session_even_when_it_is_gone(home):
    root = Transcript.root(home, cwd=None).prompt()
    root.child("a1").prompt().reply()
    assert counted() == {"root": (1, 0)}
    root.path.unlink()
    assert counted() == {"root": (1, 0)}


def test_a_child_that_knows_its_parent_by_another_name_is_in_its_session(home):
    child = omp.Transcript.root(home).prompt().child("Helper", session="helper-id")
    child.child("Helper.Deep", session="deep-id").reply()
    assert list(counted()) == ["omp:root"]


def test_a_teammate_in_its_own_pane_is_in_its_lead_s_session(root, home):
    Transcript.root(home, "mate", start=root.t, teamName="crew", agentName="ana").prompt().reply()
    usage()
    outcome = {"status": "teammate_spawned", "agentId": "ana@crew", "name": "ana", "team_name": "crew"}
    root.result(root.call("Agent", {"prompt": "Audit.", "name": "ana"}), toolUseResult=outcome)
    assert counted() == {"root": (4, 0)}

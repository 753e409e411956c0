"""The archive, from keeping a session to reading, restoring and forgetting it."""

import errno
import gzip
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from io import BytesIO
from math import inf

import msgspec
import pytest

from deck.app.controllers.expiry import Expiry
from deck.collector.archiver import Archiver
from deck.collector.setup import local_collector
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.config.paths import cache_folder, data_folder
from deck.config.preferences import PreferenceStore
from deck.config.remarks import RemarkStore
from deck.config.seen import SeenStore
from deck.history.archive import copies
from deck.history.archive.keep import keep
from deck.history.archive.restore import is_deleted, restore
from deck.model.packing.zstd import zstd
from deck.model.problems import UserError
from deck.present.review.remarks import Remark
from deck.sources.registry import load_source
from deck.sources.source import Listing, SourceError
from deck.sources.storage.archive import Header, archive_folder, copy_path, header_of
from tests.support import antigravity, copilot, kilo, kimi, omp, opencode
from tests.support.claude import START, Transcript
from tests.support.codex import Rollout
from tests.support.hermes import Hermes
from tests.support.opencode_v2 import StoreV2
from tests.support.running import DECK, deck, deck_json, eventually
from tests.support.screens import live_screen
from tests.support.ssh import Network

DAY = 86_400


def turn_on(home):
    (home / ".config/deck").mkdir(parents=True, exist_ok=True)
    (home / ".config/deck/config.toml").write_text("[history]\nkeep = true\n")


@pytest.fixture
def keeping(home):
    turn_on(home)


def claude(home, name="walrus-session"):
    root = Transcript.root(home, name).prompt("Feed the walrus")
    root.collect(root.spawn(f"a1-{name}").reply("A tusk")).reply("The walrus is fed")
    return name, lambda: shutil.rmtree(home / ".claude")


def codex(home):
    root = Rollout.root(home).turn("Feed the walrus")
    root.spend(70, 7)
    root.finish("The walrus is fed")
    packed = root.path.with_name(f"{root.path.name}.zst")
    packed.write_bytes(zstd.compress(root.path.read_bytes()))
    root.path.unlink()
    return root.id, packed.unlink


def omp_session(home):
    root = omp.Transcript.root(home, "walrus-session").prompt("Feed the walrus")
    root.child("Helper").reply("A tusk")
    root.reply("The walrus is fed")
    return "walrus-session", lambda: shutil.rmtree(root.path.parent)


def opencode_1(home):
    store = opencode.Store(home, start=START)
    store.session("Another").prompt("Wash the seal").request().answer()
    session = store.session("Feeding").prompt("Feed the walrus").request().answer("The walrus is fed")
    return session.id, lambda: (session.delete(), store.close())


def opencode_2(home):
    store = StoreV2(home, start=START)
    store.session_v2("Another").prompt("Wash the seal").request().answer()
    session = store.session_v2("Feeding").prompt("Feed the walrus").request().answer("The walrus is fed")
    return session.id, lambda: (session.delete(), store.close())


def kilo_session(home):
    store = kilo.store_in(home, start=START)
    store.session("Another").prompt("Wash the seal").request().answer()
    session = store.session("Feeding").prompt("Feed the walrus").request().answer("The walrus is fed")
    return session.id, lambda: (session.delete(), store.close())


def kimi_session(home):
    root = kimi.Chat.root(home, "walrus").prompt("Feed the walrus").state(title="Feeding", titleKind="custom")
    root.collect(root.spawn("agent-0").reply("A tusk")).reply("The walrus is fed")
    return root.id, lambda: shutil.rmtree(root.folder)


def copilot_session(home):
    root = copilot.Chat.root(home, "walrus", counts_in=("log",))
    root.prompt("Feed the walrus").reply("The walrus is fed")
    return "walrus", lambda: shutil.rmtree(root.path.parent)


def antigravity_conversation(home):
    root = antigravity.Chat.root(home, "walrus").prompt("Feed the walrus").reply("The walrus is fed")
    return root.id, lambda: shutil.rmtree(root.folder / "brain/walrus")


def hermes(home):
    store = Hermes(home / ".hermes").session("other").say("user", "Wash the seal").end()
    store.session("walrus-session", input_tokens=70, output_tokens=7).say("user", "Feed the walrus")
    store.say("assistant", "The walrus is fed", finish_reason="stop").end()

    def delete():
        store.execute("DELETE FROM sessions WHERE id != 'other'")
        store.execute("DELETE FROM messages WHERE session_id != 'other'")

    return "walrus-session", delete


def view(name):
    return deck_json("ls", "--all")["agents"], deck("show", name).stdout, tokens(), hits()


def hits():
    return [(hit["agent"], hit["snippet"]) for hit in deck_json("search", "walrus is fed")["hits"]]


def tokens():
    return deck_json("usage", "--all")["total"]["tokens"]


def unpacked(folder):
    """Every byte that deck stores there."""
    files = (path for path in folder.rglob("*") if path.is_file())
    packed = (".zst", ".earlier")
    return b"".join(zstd.decompress(f.read_bytes()) if f.suffix in packed else f.read_bytes() for f in files)


@pytest.mark.parametrize(
    "engine",
    [
        claude,
        codex,
        omp_session,
        opencode_1,
        opencode_2,
        hermes,
        kilo_session,
        kimi_session,
        copilot_session,
        antigravity_conversation,
    ],
)
def test_a_kept_session_reads_the_same_once_deleted_and_once_restored(home, keeping, engine):
    name, delete = engine(home)
    before = view(name)
    assert "The walrus is fed" in before[1] and before[3]
    assert deck_json("keep")["copied"] > 0
    assert view(name) == before
    delete()
    assert view(name) == before
    assert deck_json("keep")["only_kept"] > 0
    deck("keep", "--restore", name, stdin="n\n", status=1)
    assert is_deleted(load_source(before[0][0]["engine"], Config.load()), name)
    deck("keep", "--restore", name, "--yes")
    assert "nothing to restore" in deck("keep", "--restore", name, "--yes", status=1).stderr
    shutil.rmtree(data_folder())
    shutil.rmtree(cache_folder())
    assert view(name) == before


def test_a_fork_that_opens_with_a_deleted_sessions_bytes_does_not_replace_its_copy(home, keeping):
    root = kimi.Chat.root(home).prompt().reply()
    deck("keep")
    root.fork().prompt("Again").reply()
    shutil.rmtree(root.folder)
    deck("keep")
    assert {agent["native_id"] for agent in deck_json("ls", "--all")["agents"]} == {root.id, "session_fork"}


def test_a_command_about_one_session_starts_no_copying(home, keeping, monkeypatch):
    started, collector = [], local_collector(Config.load(), lambda report: None)
    monkeypatch.setattr("subprocess.Popen", lambda command, **options: started.append(command))
    for scope, count in ((Watch(inf, ("root",)), 0), (Watch(0), 1)):
        collector.scope = scope
        Archiver(collector).swept([])
        assert len(started) == count


def test_nothing_is_kept_unless_the_config_asks(home):
    claude(home)
    assert "history.keep" in deck("keep", status=1).stderr
    assert not archive_folder().exists()


def test_a_copy_is_private_and_is_the_engines_own_bytes(home, keeping):
    root = Transcript.root(home).prompt().reply()
    deck("keep")
    copy = copy_path("claude", str(root.path))
    assert zstd.decompress(copy.read_bytes()) == root.path.read_bytes()
    assert not any(path.stat().st_mode & 0o077 for path in (archive_folder(), *archive_folder().rglob("*")))
    assert deck_json("keep")["copied"] == 0
    root.reply("More")
    assert deck_json("keep")["copied"] == 1


def test_a_databases_copy_holds_one_session_and_no_credential(home, keeping):
    name, delete = opencode_1(home)
    path = home / ".local/share/opencode/opencode.db"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE session_share (session_id, secret)")
        db.execute("INSERT INTO session_share VALUES (?, 'hunter2')", [name])
    deck("keep")
    delete()
    content = zstd.decompress(copy_path("opencode", f"{path}#{name}").read_bytes())
    assert content.startswith(b"SQLite format 3") and b"walrus" in content
    assert not any(word in content for word in (b"hunter2", b"session_share", b"credential", b"seal"))


def test_a_transcript_that_moves_has_one_copy_and_one_that_is_cut_short_keeps_its_earlier(home, keeping):
    root = Transcript.root(home).prompt().reply(os.urandom(2000).hex() + " walrus")
    deck("keep")
    moved = root.path.parent.rename(root.path.parent.with_name("elsewhere")) / root.path.name
    assert deck_json("keep")["only_kept"] == 0
    assert list(archive_folder().glob("claude/*")) == [copy_path("claude", str(moved))]
    moved.write_bytes(moved.read_bytes().partition(b"\n")[0] + b"\n")
    deck("keep")
    assert b"walrus" in unpacked(archive_folder())
    deck("forget", "root", "--yes")
    assert unpacked(archive_folder()) == b""


@pytest.mark.parametrize("engine", [claude, opencode_1])
def test_restoring_replaces_nothing(home, keeping, engine):
    _, delete = engine(home)
    deck("keep")
    source = load_source("claude" if engine is claude else "opencode", Config.load())
    before = deck_json("ls", "--all")
    for origin in (one.origin for one in list(source.scan([]))):
        with pytest.raises(UserError, match=r"left as it is|unchanged"):
            restore(source, origin)
    assert deck_json("ls", "--all") == before
    delete()


def test_a_deleted_session_is_not_resumed_until_it_is_restored(home, keeping):
    root = Transcript.root(home, "walrus-session", cwd=str(home)).prompt().reply()
    deck("keep")
    root.path.unlink()
    assert "deck keep --restore walrus-session" in deck("resume", "walrus-session", status=1).stderr


def grown(home):
    """A transcript whose copy is out of date, and what that copy holds."""
    root = Transcript.root(home).prompt().reply()
    deck("keep")
    earlier = root.path.read_bytes()
    root.reply(os.urandom(2 * copies.PIECE).hex())
    return root, earlier


KILLED_MIDWAY = """
import os, shutil, signal
from deck.__main__ import main
looks, real = [], shutil.disk_usage
def disk_usage(path):
    looks.append(path)
    return os.kill(os.getpid(), signal.SIGKILL) if len(looks) == 3 else real(path)
shutil.disk_usage = disk_usage
main()
"""


def test_a_kill_in_the_middle_of_a_copy_leaves_the_earlier_one_and_no_lock(home, keeping):
    root, earlier = grown(home)
    assert subprocess.run([sys.executable, "-c", KILLED_MIDWAY, "keep"]).returncode == -signal.SIGKILL
    copy = copy_path("claude", str(root.path))
    assert zstd.decompress(copy.read_bytes()) == earlier
    assert len(list(copy.parent.iterdir())) == 2
    deck("keep")
    assert list(copy.parent.iterdir()) == [copy]
    assert zstd.decompress(copy.read_bytes()) == root.path.read_bytes()


def test_a_write_that_fails_is_reported_and_leaves_the_earlier_copy(home, keeping):
    _, earlier = grown(home)
    done = subprocess.run(
        [*DECK, "keep"], capture_output=True, text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )  # fmt: skip
    assert done.returncode == 1 and os.strerror(errno.EFBIG) in done.stderr
    (copy,) = archive_folder().glob("claude/*")
    assert zstd.decompress(copy.read_bytes()) == earlier


def test_it_leaves_room_on_a_disk_that_is_nearly_full(home, monkeypatch):
    claude(home)
    monkeypatch.setattr(copies, "LEFT_FREE", 1 << 62)
    (problem,) = keep([load_source("claude", Config.load())]).problems
    assert "of the disk is free" in problem.message and "not kept: 3" in problem.message
    assert not list(archive_folder().glob("claude/*"))


def test_several_decks_copy_each_transcript_once(home, keeping):
    roots = [Transcript.root(home, f"s{number}").prompt().reply() for number in range(60)]
    decks = [subprocess.Popen([*DECK, "keep", "--json"], stdout=subprocess.PIPE) for _ in range(3)]
    assert sum(json.loads(one.communicate()[0])["copied"] for one in decks) == len(roots)
    for root in roots:
        assert zstd.decompress(copy_path("claude", str(root.path)).read_bytes()) == root.path.read_bytes()


def test_a_newer_or_damaged_copy_is_reported_and_costs_no_other(home, keeping):
    roots = [Transcript.root(home, name).prompt().reply() for name in ("newer", "damaged", "cut", "sound")]
    deck("keep")
    newer, damaged, cut, _ = (copy_path("claude", str(root.path)) for root in roots)
    newer.write_bytes(future := Header(2).frame())
    assert "newer deck" in deck("keep", status=1).stderr
    assert newer.read_bytes() == future
    damaged.write_bytes(b"junk")
    cut.write_bytes(cut.read_bytes()[:-9])
    shutil.rmtree(home / ".claude")
    report = deck_json("ls", "--all")
    assert [agent["native_id"] for agent in report["agents"]] == ["sound"]
    assert len(report["problems"]) == 3


def test_a_packed_transcript_with_a_wrong_checksum_costs_no_other(home, keeping):
    broken = omp.Transcript.root(home, "broken").prompt().path
    broken.with_suffix(".jsonl.gz").write_bytes(gzip.compress(broken.read_bytes())[:-8] + bytes(8))
    os.utime(broken.with_suffix(".jsonl.gz"), (START, START))  # so that it is copied first
    broken.unlink()
    omp.Transcript.root(home, "sound").prompt()
    report = deck_json("keep", status=1)
    assert report["copied"] == 1 and "is not kept: CRC" in report["problems"][0]["message"]


def test_a_name_is_kept_up_to_the_limit_of_a_header(home):
    room = (64 << 10) - len(msgspec.json.encode(Header(1, "", "s", START)))
    with copies.locked():
        copies.write_copy("x", Listing(name := "n" * room, START, "s"), BytesIO(b"text"))
        with pytest.raises(SourceError, match="longer than the limit"):
            copies.write_copy("x", Listing(name + "n", START, "s"), BytesIO(b"text"))
    assert [header_of(str(path)).origin for path in archive_folder().glob("x/*")] == [name]


@pytest.mark.parametrize(("size", "earlier"), [(9_100, 0), (8_800, 1)])
def test_only_a_copy_that_shrinks_by_a_tenth_is_set_aside(home, size, earlier):
    with copies.locked():
        for length in (10_000, size):
            copies.write_copy("x", Listing("name", START, str(length)), BytesIO(os.urandom(length)))
    assert len(list(archive_folder().glob("x/*.earlier"))) == earlier


def test_forgetting_leaves_no_trace_of_a_session_and_all_of_another(home, keeping):
    claude(home, "seal")
    alone = tokens()
    name, delete = claude(home)
    agent = f"claude:{name}"
    deck("keep")
    delete()
    view(name)
    deck("mine", "--learn")
    deck("seen", name)
    with closing(PreferenceStore()) as names, closing(SeenStore()) as seen, closing(RemarkStore()) as remarks:
        names.change([agent], name="Tusks")
        seen.advance_files(agent, {"a.py": 1})
        remarks.save(agent, [Remark("a.py", "x", 1, "", "Why?")])
        deck("forget", "walr", stdin="n\n", status=1)
        assert name.encode() in unpacked(data_folder())
        deck("forget", "walr", "--yes")
        assert name.encode() not in unpacked(data_folder()) + unpacked(cache_folder())
    assert {one["native_id"] for one in deck_json("ls", "--all")["agents"]} == {"seal", "a1-seal"}
    assert tokens() == alone
    assert "holds nothing" in deck("forget", name, "--yes", status=1).stderr


def test_spend_alone_can_be_forgotten(home):
    name, delete = claude(home)
    spent = tokens()
    delete()
    assert tokens() == spent
    assert "only its spend is left" in deck("forget", name, "--yes").stderr
    assert not any(tokens().values())


def test_a_forgotten_session_is_not_kept_again_and_its_engines_files_stay(home, keeping):
    name, _ = claude(home)
    deck("keep")
    before = unpacked(home / ".claude")
    deck("forget", name, "--yes")
    assert deck_json("keep")["copied"] == 0
    assert (unpacked(archive_folder()), unpacked(home / ".claude")) == (b"", before)


def test_another_hosts_session_is_restored_and_forgotten_there(home, tmp_path):
    with closing(Network(home, tmp_path / "hosts")) as network:
        box = network.host("box")
        turn_on(box.home)
        name, delete = claude(box.home)
        subprocess.run([*DECK, "keep"], env={**os.environ, "HOME": str(box.home)}, check=True)
        before = sorted(box.home.glob(".claude/**/*"))
        delete()
        deck("keep", "--restore", name, "--host", "box", "--yes")
        assert sorted(box.home.glob(".claude/**/*")) == before
        delete()
        deck("forget", name, "--host", "box", "--yes")
        assert name.encode() not in unpacked(box.home / ".local") + unpacked(box.home / ".cache")


def aged(home, name, days):
    root = Transcript.root(home, name, start=time.time() - days * DAY).prompt()
    for one in (root.spawn(f"a-{name}").reply(), root):
        os.utime(one.path, (root.t, root.t))


def expiring():
    return [(one["engine"], one["sessions"]) for one in deck_json("doctor")["archive"]["expiring"]]


def test_doctor_counts_the_sessions_that_will_soon_go_by_each_engines_own_setting(home):
    for name, days in (("overdue", 40), ("soon", 25), ("young", 20)):
        aged(home, name, days)
    assert deck("doctor").stdout.count("claude is about to delete 2 sessions") == 1
    (home / ".claude/settings.json").write_text('{"cleanupPeriodDays": 45}')
    Hermes(home / ".hermes", time.time() - 5 * DAY).session("s").say("user", "Hi").end()
    assert expiring() == [("claude", 1)]
    (home / ".hermes/config.yaml").write_text("sessions: {auto_prune: true, retention_days: 10}\nx: 1\n")
    assert expiring() == [("claude", 1), ("hermes", 1)]
    turn_on(home)
    deck("keep")
    assert expiring() == []


@pytest.mark.parametrize(
    ("config", "expected"),
    [(None, [("hermes", 1)]), ("model: big", [("hermes", 1)]), ("sessions: {auto_prune: false}", [])],
)
def test_hermes_prunes_unless_its_config_says_not_to(home, config, expected):
    Hermes(home / ".hermes", time.time() - 85 * DAY).session("s").say("user", "Hi").end()
    if config:
        (home / ".hermes/config.yaml").write_text(config)
    assert expiring() == expected


def test_the_warning_begins_a_week_ahead_and_leaves_out_what_was_forgotten(home):
    for name, days in (("inside", 23.01), ("outside", 22.99)):
        aged(home, name, days)
    assert expiring() == [("claude", 1)]
    deck("forget", "inside", "--yes")
    assert expiring() == []


async def test_the_screen_warns_in_one_run_only(home):
    aged(home, "soon", 25)
    async with live_screen(Expiry, size=(160, 40)) as screen:
        await screen.shows("claude is about to delete 1 session", "sessions expire soon")
    async with live_screen(Expiry, size=(160, 40)) as screen:
        await screen.until(screen.state.fleet.problems)
        await screen.act("problems")
        await screen.shows("To keep them")
        assert "expire" not in screen.text


async def test_a_running_deck_keeps_sessions_and_goes_on_showing_them(home, keeping):
    root = Transcript.root(home, start=time.time() - 40).prompt("Feed the walrus").reply()
    async with live_screen() as screen:
        await eventually(copy_path("claude", str(root.path)).exists)
        root.prompt().reply("Too late for the copy")
        await screen.shows("Too late for the copy")
        root.path.unlink()
        await screen.until(lambda: "Too late" not in screen.text and "Feed the walrus" in screen.text)

"""Starting, stopping and organising agents, as a user does them."""

import base64
import os
import time
from contextlib import closing

import psutil
import pytest

from deck.app.controllers.feeds.shared_marks import SharedMarks
from deck.app.controllers.preferences import Preferences
from deck.config.preferences import PendingName, PreferenceStore
from deck.control.launch.launches import SESSION
from deck.sources.live.processes import SystemProcesses
from tests.support.claude import Transcript
from tests.support.running import deck, deck_json, until
from tests.support.screens import NARROW, live_screen
from tests.terminal.test_drive import at_input_box
from tests.terminal.test_start import AWKWARD, ended
from tests.terminal.test_stop import lives


def prefer(agent, **fields):
    with closing(PreferenceStore()) as store:
        store.change([agent], **fields)


async def test_a_new_agent_is_started_from_the_form_and_selected(engine, home):
    ended(home)
    async with live_screen(Preferences) as screen:
        await screen.shows("Work on root")
        await screen.send(f"\x0eq first\r\x1b[200~{AWKWARD}\x1b[201~\x1b[ZTotals\x13")
        await screen.shows(f"Started in tmux window {SESSION}")
        await screen.until(lambda: screen.state.agent.label == "Totals")
        [run] = engine.starts
        assert (run["cwd"], run["arguments"][2:]) == (str(home), ["--name=Totals"])
        assert run["stdin"] == f"q first\n{AWKWARD}"
    assert lives(run["pid"])


async def test_an_agent_started_from_the_inbox_is_selected(engine, home):
    ended(home)
    async with live_screen(SharedMarks, view="inbox") as screen:
        await screen.shows("Work on root", "TO REVIEW")
        await screen.send("\x0e\x13")
        await screen.shows("Started in")
        await screen.until(lambda: screen.state.agent.terminal)
        assert screen.state.view == "tree"


async def test_the_form_begins_with_an_engine_that_has_been_used(home):
    (home / ".codex" / "sessions").mkdir(parents=True)
    async with live_screen() as screen:
        await screen.shows("No agents are running", "deck hosts add")
        await screen.press("ctrl+n")
        await screen.shows("◂ codex ▸")


async def test_the_form_keeps_the_prompt_when_the_start_fails(engine, home):
    (home / "fails").touch()
    async with live_screen(size=NARROW) as screen:
        await screen.send("\x0eKeep this\x1b[Z\x1b[Z-bad\x13")
        await screen.shows("A worktree's name")
        await screen.send("\x7f" * 4 + "\x13")
        await screen.shows("Not started:")
        await screen.press("ctrl+n")
        await screen.shows("New agent", "Keep this")


async def test_recent_folders_come_first(engine, home):
    for age, name in ((500, "older"), (300, "newer")):
        (home / name).mkdir()
        Transcript.root(home, name, time.time() - age, cwd=str(home / name)).prompt(f"In {name}").reply()
    async with live_screen() as screen:
        await screen.shows("In older", "In newer")
        screen.state.selected = "claude:newer"
        await screen.press("ctrl+n", "shift+tab", "shift+tab", "shift+tab", "down", "ctrl+s")
        await screen.shows("Started in")
    assert engine.starts[0]["cwd"] == str(home / "older")


async def test_an_agent_is_resumed_stopped_and_not_resumed_twice(engine, home):
    ended(home)
    async with live_screen() as screen:
        await screen.shows("Work on root")
        await screen.press("ctrl+r")
        await screen.shows("Resume Work on root")
        await screen.press("ctrl+s")
        await screen.until(lambda: screen.state.agent.terminal)
        await screen.shows("Started in")
        await screen.press("ctrl+r")
        await screen.shows("It cannot be resumed: it is still running")
        [run] = engine.starts
        await screen.press("X")
        await screen.shows(f"ends process {run['pid']}", "y stop")
        assert lives(run["pid"])
        await screen.press("y")
        await screen.shows("Stopped Work on root.")
        assert not lives(run["pid"])


async def test_marked_rows_are_stopped_together_and_the_rest_left(tmux, home):
    talks = {f"claude:{name}": tmux.agent(home, session=name) for name in ("one", "two", "three")}
    async with live_screen() as screen:
        await screen.until(lambda: sum(bool(root.terminal) for root in screen.state.roots) == 3)
        await screen.shows("Work on one", "Work on two", "Work on three")
        await screen.press("g", "*", "*")
        await screen.shows("2 marked")
        marked = list(screen.state.marked)
        await screen.press("X")
        await screen.shows("y stop")
        await screen.press("y")
        await screen.shows("Stopped 2 agents.")
    assert {name for name, talk in talks.items() if not lives(talk.pid)} == set(marked)


async def test_text_goes_to_the_marked_rows_and_a_refusal_stays_marked(tmux, home):
    ready, other = at_input_box(tmux, home), tmux.agent(home, session="other")
    async with live_screen() as screen:
        await screen.until(lambda: sum(bool(root.terminal) for root in screen.state.roots) == 2)
        await screen.shows("Work on root", "Work on other")  # until then, the rows may change places
        await screen.press("g", "*", "*", "s", "G", "o", "enter")
        await screen.shows('Send "Go" to')
        await screen.press("y")
        await screen.shows("Typed into 1 of 2 panes. Not Work on other")
        await screen.until(lambda: ready.typed() == b"\x1b[200~Go\x1b[201~\r")
        assert (screen.state.marked, other.typed()) == (["claude:other"], b"")


async def test_marked_rows_are_seen_together(home):
    for name in ("one", "two", "three"):
        ended(home, name)
    async with live_screen(SharedMarks) as screen:
        await screen.until(lambda: len(screen.state.inbox.to_review) == 3)
        await screen.press("g", "*", "*", "U")
        await screen.shows("Marked 2 items as seen.")
        assert len(screen.state.inbox.to_review) == 1


async def test_names_pins_and_hidden_marks_reach_reports_and_other_decks(home):
    old = Transcript.root(home, "old", time.time() - 9e5).prompt("Long ago").reply()
    os.utime(old.path, (old.t, old.t))
    talk = ended(home)
    before = talk.path.read_bytes()
    async with live_screen(Preferences) as screen:
        await screen.shows("Work on root", "Long ago")
        await screen.send(f"gT{AWKWARD[:20]}\r")
        await screen.shows(AWKWARD[:20])
        await screen.press("G", "P")
        await screen.until(lambda: screen.state.roots[0].id == "claude:old")
        listed = deck("ls").stdout
        assert listed.index("Long ago") < listed.index(AWKWARD[:20])
        prefer("claude:root", hidden=True)
        await screen.until(lambda: len(screen.state.roots) == 1)
        assert AWKWARD[:20] not in deck("ls").stdout and AWKWARD[:20] in deck("ls", "--hidden").stdout
        assert {one["id"]: one["hidden"] for one in deck_json("ls")["agents"]}["claude:root"]
        assert deck_json("inbox")["items"] == []
        await screen.send("/is:hidden\rH\x1b")
        await screen.until(lambda: not screen.state.present.get("claude:root").preference.hidden)
    assert talk.path.read_bytes() == before


def test_a_pinned_agent_shows_beyond_the_range(desk, home):
    old = Transcript.root(home, "old", time.time() - 9e5).prompt("Long ago").reply()
    os.utime(old.path, (old.t, old.t))
    prefer("claude:old", pinned=True)
    desk.shows(desk.deck(), "Long ago", "↑")


async def test_a_hidden_agent_shows_while_it_needs_you(tmux, home):
    talk = tmux.agent(home)
    prefer("claude:root", hidden=True)
    async with live_screen(Preferences) as screen:
        await screen.shows("Every agent here is hidden")
        talk.run_as(talk.pid, "waiting", waitingFor="dialog open")
        await screen.until(lambda: screen.state.roots and screen.state.inbox.needs_you)
        assert "Work on root" in deck("ls").stdout


def test_a_name_waits_for_an_agent_that_has_no_id_yet(tmux, home):
    talk, other = tmux.agent(home), tmux.agent(home, session="other")
    with closing(PreferenceStore()) as store:
        store.add_pending(PendingName("local", SystemProcesses().terminal(talk.pid), "Totals"))
    assert sorted(one["label"] for one in deck_json("ls")["agents"]) == ["Totals", "Work on other"]
    psutil.Process(talk.pid).kill()
    assert "Totals" in deck("ls").stdout and lives(other.pid)


async def test_the_resume_command_and_the_whole_reply_are_copied_by_osc_52(home, monkeypatch):
    reply = "A long reply.\n" * 200 + "\x1b[201~End"
    Transcript.root(home, start=time.time() - 60, cwd="/work/a b").prompt("Work on root").reply(reply)
    async with live_screen() as screen:
        written = []
        monkeypatch.setattr(screen.app, "write_to_terminal", written.append)
        await screen.shows("Work on root")
        for key in "cr":
            await screen.press("Y", key)
            await screen.until(lambda key=key: len(written) == "cr".index(key) + 1)
    command, text = (base64.b64decode(one.removeprefix("\x1b]52;c;")[:-1]).decode() for one in written)
    assert command == "cd '/work/a b' && claude --resume root"
    assert text.count("A long reply.") == 200 and text.endswith("End") and "\x1b" not in text


def test_a_copy_crosses_tmux_with_its_default_settings(tmux, desk, home):
    ended(home)
    pane = desk.deck()
    desk.shows(pane, "Work on root")
    outer = tmux.start(["env", "-u", "TMUX", *desk.argv, "attach"], size=(120, 36))
    tmux("set", "-s", "set-clipboard", "on")  # it stands in for the user's terminal
    desk("set", "-sa", "terminal-features", ",*:clipboard")
    tmux("respawn-pane", "-k", "-t", outer, "env", "-u", "TMUX", *desk.argv, "attach")
    tmux.shows(outer, "Work on root")
    tmux.keys(outer, "Y", "i")
    assert until(lambda: tmux("list-buffers", "-F", "#{buffer_sample}")) == "claude:root"


def test_the_folder_opens_in_the_editor_of_the_login_shell(desk, home):
    (home / ".profile").write_text("export EDITOR='touch edited'\n")
    (folder := home / AWKWARD).mkdir()
    Transcript.root(home, start=time.time() - 60, cwd=str(folder)).prompt("Work on root").reply()
    pane = desk.deck()
    desk.shows(pane, "Work on root")
    desk.keys(pane, "O", "e")
    until((folder / "edited").exists)


@pytest.mark.parametrize("key", ["ctrl+n", "ctrl+r", "F", "X", "O"])
async def test_read_only_starts_and_stops_nothing(engine, tmux, home, key):
    talk = tmux.agent(home)
    async with live_screen(read_only=True) as screen:
        await screen.shows("Work on root")
        await screen.press(key)
        await screen.shows("is read-only")
    assert lives(talk.pid) and not engine.starts

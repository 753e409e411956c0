import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from deck.config.file import Config
from deck.control import keyboard
from deck.control import tmux as tmux_module
from deck.control.keyboard import Keyboard
from deck.control.occupant import listening_pane, occupant
from deck.control.sent_text import SentTextTracker
from deck.hosts.local import Local
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.sources.live.processes import SystemProcesses
from deck.sources.live.terminal import Target
from deck.sources.registry import description_of
from tests.support.engine import ROOT
from tests.support.prompts import pause
from tests.support.running import deck, eventually, until
from tests.support.screens import live_screen
from tests.support.tmux import recorder

HOSTILE = """-t %1 "a" 'b' $HOME #{pane_id} ~ \\; kill-server ; } é語"""


def at_input_box(tmux, home, **options):
    argv = [sys.executable, "-IS", Path(__file__).with_name("standin.py"), tmux.folder / "root.keys"]
    talk = tmux.agent(home, argv, **options)
    tmux.shows(talk.pane, "ready")
    return talk


def open_dialog(tmux, talk):
    """Only the screen says so, as when the collector is held up or the engine records no prompts."""
    (tmux.folder / "root.keys.dialog").touch()
    os.kill(talk.pid, signal.SIGUSR1)
    tmux.shows(talk.pane, "Do you want to proceed?")


async def ask_to_send(screen, text="Go on"):
    await screen.shows("Work on root")
    await eventually(lambda: screen.state.agent and screen.state.agent.terminal)
    await screen.press("s")
    screen.app.query_one("Input").value = text
    await screen.press("enter")
    await screen.shows("y send")


async def test_text_is_confirmed_typed_as_it_is_and_gets_its_receipt(system, tmux, home):
    talk = at_input_box(tmux, home)
    async with live_screen() as screen:
        await ask_to_send(screen, HOSTILE)
        await screen.shows(f"to Work on root in tmux pane {talk.pane} on local")
        assert not talk.typed()
        await screen.press("y")
        await screen.shows("Typed into")
        await eventually(lambda: talk.typed() == f"\x1b[200~{HOSTILE}\x1b[201~\r".encode())

        def signals():
            return [one for one in screen.state.fleet.signals() if one.text == HOSTILE]

        assert [(s.sender, s.to, s.delivered_at) for s in signals()] == [("human", "claude:root", None)]
        talk.clock[0] = time.time()
        talk.prompt(HOSTILE).request().reply()
        await eventually(lambda: len(signals()) == 1 and signals()[0].read_at)
        assert signals()[0].sent_at < signals()[0].delivered_at
        assert not tmux("list-buffers")


async def test_no_types_nothing_and_keeps_the_text(tmux, home):
    talk = at_input_box(tmux, home)
    async with live_screen() as screen:
        await ask_to_send(screen)
        await screen.press("n", "x")
        await screen.shows(f"Interrupt Work on root in tmux pane {talk.pane}")
        await screen.press("y")
        assert await eventually(talk.typed) == b"\x1b"
        await screen.press("s")
        assert screen.app.query_one("Input").value == "Go on"


def replace_it(tmux, talk):
    tmux("respawn-pane", "-k", "-t", talk.pane, *recorder(tmux.folder / "root.keys", "new "))
    tmux.shows(talk.pane, "new ready")


def synchronize(tmux, talk):
    tmux("split-window", "-d", "-t", talk.pane, "cat", ";", "set", "-w", "synchronize-panes", "on")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (replace_it, "has ended"),
        (open_dialog, "a dialog or an unknown screen. a attaches"),
        (lambda tmux, talk: talk.run_as(talk.pid, "idle", sessionId="later"), "another conversation"),
        (lambda tmux, talk: talk.run_as(talk.pid, "idle", parkedJobId="7c1f"), "moved to the background"),
        (synchronize, "synchronize-panes is on"),
        (lambda tmux, talk: tmux("copy-mode", "-t", talk.pane), "copy mode"),
        (lambda tmux, talk: tmux("select-pane", "-d", "-t", talk.pane), "input is turned off"),
    ],
)
async def test_the_pane_is_checked_after_the_confirmation(tmux, home, change, reason):
    talk = at_input_box(tmux, home)
    async with live_screen() as screen:
        await ask_to_send(screen)
        change(tmux, talk)
        await screen.press("y")
        await screen.shows("Not sent", reason)
        assert not talk.typed() and not tmux("list-buffers")
        assert not [one for one in screen.state.fleet.signals() if one.text == "Go on"]


async def test_text_for_a_suspended_agent_does_not_reach_the_shell(system, tmux, home):
    talk = tmux.agent(home, ["sh", "-i"])
    tmux.keys(talk.pane, f"sh -c 'echo $$ >{home}/pid; exec cat'", "Enter")
    pid = int(until(lambda: (home / "pid").exists() and (home / "pid").read_text()))
    (home / f".claude/sessions/{talk.pid}.json").unlink()
    talk.run_as(pid, "idle")
    async with live_screen() as screen:
        await ask_to_send(screen, "touch ran")
        os.kill(pid, signal.SIGSTOP)
        tmux.shows(talk.pane, "Stopped")
        await screen.press("y")
        await screen.shows("Not sent: its process is suspended")
        assert "touch" not in tmux.text(talk.pane)


async def test_an_agent_that_reads_no_keys_is_sent_none(tmux, home):
    talk = tmux.agent(home, recorder(tmux.folder / "root.keys", "", "--print"))
    async with live_screen() as screen:
        await ask_to_send(screen)
        await screen.press("y")
        await screen.shows("does not read from the keyboard")
        assert not talk.typed()


@pytest.mark.parametrize("output", ["", ">/dev/null"])
async def test_an_engine_that_took_its_prompt_from_stdin_still_reads_its_terminal(tmux, home, output):
    talk = tmux.agent(home, ["sh", "-c", f"echo ready; exec sleep 600 </dev/null {output}"])
    await eventually(lambda: psutil.Process(talk.pid).name() == "sleep")
    terminal = SystemProcesses().terminal(talk.pid)
    for engine in ("claude", "codex"):
        with (
            nullcontext() if engine == "claude" and not output else pytest.raises(UserError, match="keyboard")
        ):
            await listening_pane(Local(), terminal, description_of(engine))


async def test_an_enter_that_tmux_may_have_pressed_is_not_reported_as_withheld(tmux, home, monkeypatch):
    talk, run_script = at_input_box(tmux, home), tmux_module.run_script

    async def lose_the_reply_to_a_key(transport, server, script):
        said = await run_script(transport, server, script)
        if "send-keys" in script:
            raise UserError("tmux did not end within 10s")
        return said

    monkeypatch.setattr(tmux_module, "run_script", lose_the_reply_to_a_key)
    with pytest.raises(Unconfirmed):
        await keyboard_for(talk).send("Go")
    await eventually(lambda: talk.typed().endswith(b"\r"))


def test_text_up_to_the_limit_is_typed_and_more_is_refused(tmux, home):
    talk, text = at_input_box(tmux, home), ("é" * 511 + ".\n") * 1023 + "." * 1024
    assert "over 1,048,576 bytes" in deck("send", "root", "-", stdin=f"{text}.", status=1).stderr
    assert not talk.typed()
    deck("send", "root", "-", stdin=text)
    until(lambda: talk.typed() == f"\x1b[200~{text}\x1b[201~\n".replace("\n", "\r").encode())


def test_text_that_is_under_way_when_deck_quits_still_gets_its_enter(tmux, home):
    talk = at_input_box(tmux, home)
    code = f"""
import asyncio, os, time
from deck.control.attach_target import locate_agent
from tests.support.dialogs import connected_desk
from tests.support.running import eventually

async def quit_after_the_paste():
    async with connected_desk() as desk:
        live = lambda: [one for one in desk.fleet.live(time.time()).roots if one.terminal]
        [agent] = await eventually(live)
        sending = asyncio.create_task(desk.driver.send(locate_agent(agent, desk.fleet, desk.hosts), "Go"))
        await eventually(lambda: os.path.getsize("{tmux.folder}/root.keys"))
        sending.cancel()

asyncio.run(quit_after_the_paste())
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, check=True, timeout=60)
    until(lambda: talk.typed().endswith(b"\r"))
    assert not done.stderr


async def test_text_never_answers_a_prompt(tmux, home):
    talk = at_input_box(tmux, home)
    async with live_screen() as screen:
        await ask_to_send(screen, "No, do not")
        talk.prompt("Deploy").call()
        talk.run_as(talk.pid, "waiting", waitingFor="permission prompt")
        await screen.shows("1 need")
        await screen.press("y")
        await screen.shows("Not sent: it shows a prompt")
        assert not talk.typed()


async def test_escape_never_answers_a_prompt_that_opened_after_the_question(tmux, home):
    talk = at_input_box(tmux, home, status="busy")
    async with live_screen() as screen:
        await eventually(lambda: screen.state.agent and screen.state.agent.terminal)
        await screen.press("x")
        await screen.shows("y interrupt")
        open_dialog(tmux, talk)
        await screen.press("y")
        await screen.shows("Not interrupted: it shows a dialog")
        assert not talk.typed()


async def test_interrupting_a_subagent_says_first_that_it_may_keep_running(tmux, home):
    talk = at_input_box(tmux, home, status="busy")
    talk.prompt("More").spawn("a1")
    async with live_screen() as screen:
        await eventually(lambda: screen.state.agent and screen.state.agent.children)
        await screen.press("j", "x")
        await screen.shows("y interrupt")
        assert "deck cannot stop it alone" in " ".join(screen.text.split()) and not talk.typed()


def keyboard_for(talk, engine="claude"):
    return Keyboard(engine, Target("claude:root", SystemProcesses().terminal(talk.pid)), Config.load())


async def test_enter_is_withheld_from_a_prompt_that_opens_after_the_paste(tmux, home, monkeypatch):
    monkeypatch.setattr(keyboard, "ECHO_TIMEOUT", 0.1)
    talk = at_input_box(tmux, home)
    (tmux.folder / "root.keys.trap").touch()
    with pytest.raises(UserError, match="Enter was not pressed"):
        await keyboard_for(talk).send("No")
    assert await eventually(talk.typed) == b"\x1b[200~No\x1b[201~"


async def test_a_key_is_withheld_from_a_prompt_that_opens_after_the_capture(tmux, home, monkeypatch):
    talk, capture = at_input_box(tmux, home), keyboard.capture

    async def capture_then_open(*arguments):
        screen = await capture(*arguments)
        open_dialog(tmux, talk)
        return screen

    monkeypatch.setattr(keyboard, "capture", capture_then_open)
    with pytest.raises(UserError, match="a dialog"):
        await keyboard_for(talk).interrupt()
    assert not talk.typed()


async def test_text_does_not_join_a_draft(tmux, home):
    talk = at_input_box(tmux, home)
    tmux.keys(talk.pane, "half")
    tmux.shows(talk.pane, "half")
    with pytest.raises(UserError, match="holds a draft"):
        await keyboard_for(talk).send("Go on")
    assert talk.typed() == b"half"


async def test_a_last_word_that_opens_completions_is_closed_with_a_space(tmux, home):
    talk = at_input_box(tmux, home)
    await keyboard_for(talk).send("Read @cart")
    await eventually(lambda: talk.typed() == b"\x1b[200~Read @cart \x1b[201~\r")


@pytest.mark.parametrize(
    ("engine", "text", "reason"),
    [
        ("pi", "Go", "does not know pi's screen"),
        ("new", "Go", "no source for new"),
        ("claude", "!ls", "as a command"),
        ("claude", "\x01 !ls", "as a command"),
    ],
)
async def test_nothing_is_typed_where_deck_cannot_tell_the_effect(tmux, home, engine, text, reason):
    talk = at_input_box(tmux, home)
    with pytest.raises(UserError, match=reason):
        await keyboard_for(talk, engine).send(text)
    assert not talk.typed()


def test_text_reaches_another_host(tmux, desk, box):
    talk, pane = at_input_box(tmux, box.home), desk.deck()
    desk.shows(pane, "idle")
    desk.keys(pane, "s")
    desk.shows(pane, f"to tmux pane {talk.pane} on box")
    desk.keys(pane, "-l", "--", HOSTILE)
    desk.keys(pane, "Enter")
    desk.shows(pane, "y send")
    desk.keys(pane, "y")
    until(lambda: talk.typed() == f"\x1b[200~{HOSTILE}\x1b[201~\r".encode())


@pytest.mark.parametrize("asking", ["directly", "/proc", "ps"])
async def test_a_later_process_with_the_same_pid_is_not_the_agent(tmux, home, asking, monkeypatch):
    from deck.control import occupant as module

    if asking != "directly":
        monkeypatch.setattr(module, "_OWN_STAT", "/no/proc")
    if asking == "ps":
        monkeypatch.setattr(module, "_PROBE", module._PROBE.replace("/proc/self/stat", "/no/proc"))
    terminal = SystemProcesses().terminal(tmux.agent(home).pid)
    found = await occupant(Local(), terminal)
    assert found.in_front and found.stdin == terminal.tty and "-IS" in found.arguments
    assert await occupant(Local(), replace(terminal, started=terminal.started - 10)) is None
    assert await occupant(Local(), replace(terminal, pid=2**22 + 1)) is None


AGENT, FILE = "codex:one", Origin(LOCAL, "codex", "/one")


def prompt(t, key, text="go  on"):
    return [e.Delivery(t, AGENT, key, e.HUMAN, e.Verb.PROMPT, text), e.Receipt(t + 1, AGENT, key, "request")]


def stages(fleet):
    return [(one.sent_at, one.delivered_at, one.read_at) for one in fleet.signals()]


@pytest.mark.parametrize("keys", [(7, 7, 7), (1, 2, 3)])
def test_each_sending_takes_one_later_prompt_whatever_its_key(keys):
    typed = SentTextTracker(fleet := Fleet())
    fleet.add(FILE, prompt(50, keys[0]))
    typed.add(LOCAL, AGENT, "go on", 100)
    typed.add(LOCAL, AGENT, "go on", 101)
    fleet.add(FILE, [*prompt(102, 9, "something else"), *prompt(104, keys[1])])
    assert typed.match()
    assert stages(fleet) == [(None, 50, 51), (100, 104, 105), (101, None, None), (None, 102, 103)]
    fleet.add(FILE, prompt(110, keys[2]))
    assert typed.match()
    assert stages(fleet)[1:3] == [(100, 104, 105), (101, 110, 111)]


def test_the_engines_own_record_of_a_queued_prompt_is_not_doubled():
    typed = SentTextTracker(fleet := Fleet())
    typed.add(LOCAL, AGENT, "go on", 100)
    fleet.add(FILE, [e.Sent(100.2, AGENT, 7, AGENT, e.Verb.PROMPT, "go on", e.HUMAN)])
    typed.match()
    assert stages(fleet) == [(100.2, None, None)]
    typed.add(LOCAL, AGENT, "go on", 103)
    fleet.add(FILE, prompt(110, 7))
    typed.match()
    assert stages(fleet) == [(100.2, 110, 111), (103, None, None)]


async def test_a_reply_in_the_inbox_needs_no_second_key(tmux, home):
    talk = at_input_box(tmux, home)
    async with live_screen(view="inbox") as screen:
        await screen.shows("s reply")
        await pause(screen)
        await screen.press("s", *"Go on", "enter")
        await screen.shows("Typed into")
        assert b"Go on" in talk.typed()

import asyncio
import json
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from msgspec.structs import replace

from deck.config.paths import make_private
from deck.control import channel, pane_hold
from deck.control.drive import Driver
from deck.hosts.hosts import Hosts
from deck.model.problems import UserError
from deck.model.prompts import ALLOW, ALWAYS, DENY, Answer, Prompt, Unconfirmed
from deck.model.status import PromptKind
from deck.sources.claude.live.waiting_hooks import WaitingHook, hooks_folder
from tests.support.claude import Transcript
from tests.support.dialogs import AtPrompts, connected_desk
from tests.support.running import DECK, deck, deck_json, eventually, until


def waiting_item():
    return until(lambda: [item for item in deck_json("inbox")["items"] if item["kind"] == "permission"])[0]


async def test_the_key_follows_the_label_and_the_answer_becomes_a_signal(tmux, home):
    engine = AtPrompts(tmux, home, ["make a", "make b", "make c"])
    async with connected_desk() as desk:
        for command, choice in ("make a", DENY), ("make b", DENY), ("make c", ALWAYS):
            tmux.shows(engine.pane, command)
            agent, prompt = await desk.prompt(command)
            assert (prompt.command, prompt.folder) == (command, str(home))
            await desk.driver.answer(agent, prompt, Answer(choice))
        assert prompt.rule == "make *" and [key for key, _ in engine.typed()] == ["4", "3", "2"]

        def receipts():
            return [(s.sender, s.text) for s in desk.fleet.signals() if s.verb == "ANSWER" and s.read_at]

        await eventually(lambda: len(receipts()) == 3)
        assert receipts()[0] == ("human", "deny (make a)")
    assert tmux.fact(engine.pane, "pane_input_off") == "0"


def test_a_script_answers_on_another_host_and_a_stale_item_fails(tmux, box):
    engine = AtPrompts(tmux, box.home, ["make a", "make b"])
    item = waiting_item()
    assert item["choices"] == ["allow", "always", "deny"] and "$ make a" in item["prompt"]
    deck("answer", item["id"], "allow", "--read-only", status=1)
    deck("answer", item["id"], "maybe", status=1)
    assert not engine.typed()
    deck("answer", item["id"], "allow")
    deck("answer", item["id"], "allow", status=1)
    assert engine.answers() == ["make a: Yes"]


async def test_two_decks_send_one_key(tmux, home):
    engine = AtPrompts(tmux, home, ["make a", "make a"])
    async with connected_desk() as first, connected_desk() as second:
        asked = [(desk.driver, *await desk.prompt("make a")) for desk in (first, second)]
        answers = (driver.answer(agent, prompt, Answer(ALLOW)) for driver, agent, prompt in asked)
        results = await asyncio.gather(*answers, return_exceptions=True)
    assert sum(isinstance(one, UserError) for one in results) == 1 and len(engine.typed()) == 1


async def test_a_prompt_that_is_not_what_the_user_saw_gets_no_key(tmux, home):
    engine = AtPrompts(tmux, home, ["make a"])
    async with connected_desk() as desk:
        agent, prompt = await desk.prompt("make a")
        for seen, choice in (
            (replace(prompt, command="make"), ALLOW),
            (replace(prompt, rule="make a"), ALWAYS),
        ):
            with pytest.raises(UserError, match="has changed"):
                await desk.driver.answer(agent, seen, Answer(choice))
        engine.talk.child("other").prompt("Help").call(arguments={"command": "make b"})
        engine.talk.call(arguments={"command": "make  a", "dangerouslyDisableSandbox": True})
        with pytest.raises(UserError, match="cannot tell which"):
            await desk.driver.answer(agent, prompt, Answer(ALLOW))
    assert not engine.typed()


def in_process(desk):
    """A driver whose host side runs here, where a test can step in."""
    hosts = Hosts(desk.fleet, desk.config, desk.hosts.connections["local"].watch, lambda: None)
    return Driver(desk.fleet, hosts, read_only=False)


async def test_nothing_is_sent_while_a_client_types_in_the_pane(tmux, desk, home, monkeypatch):
    monkeypatch.setattr(pane_hold, "TYPING", 600)
    engine = AtPrompts(tmux, home, ["make a"])
    desk.shows(desk.start(["env", "-u", "TMUX", *tmux.argv, "attach"], size=(80, 17)), "make a")
    async with connected_desk() as mine:
        agent, prompt = await mine.prompt("make a")
        with pytest.raises(UserError, match="someone is typing"):
            await in_process(mine).answer(agent, prompt, Answer(ALLOW))
    assert not engine.typed() and tmux.fact(engine.pane, "pane_input_off") == "0"


async def test_tmux_holds_the_key_back_if_the_prompt_changes_after_the_capture(tmux, home, monkeypatch):
    engine, real = AtPrompts(tmux, home, ["make a"]), channel.capture

    def show(command):
        with open(tmux.fact(engine.pane, "pane_tty"), "w") as tty:
            tty.write(f"\x1b[4;2H{command}\x1b[7;2H")
        tmux.shows(engine.pane, command)

    async def capture_then_change(*arguments):
        screen = await real(*arguments)
        show("make z")
        return screen

    async with connected_desk() as desk:
        agent, prompt = await desk.prompt("make a")
        with monkeypatch.context() as patch, pytest.raises(UserError, match="keeps changing") as raised:
            patch.setattr(channel, "capture", capture_then_change)
            await in_process(desk).answer(agent, prompt, Answer(ALLOW))
        assert not isinstance(raised.value, Unconfirmed) and not engine.typed()
        show("make a")
        await desk.driver.answer(agent, prompt, Answer(ALLOW))


async def test_a_deck_that_is_killed_after_its_key_frees_the_pane_and_sends_no_second(tmux, home):
    engine = AtPrompts(tmux, home, ["make a"])
    item = waiting_item()
    dying = "import os; from deck.control import executor; executor._wait_for_proof = lambda *_: os._exit(9)"
    code = f"{dying}; from deck.cli.main import main; main()"
    assert subprocess.run([sys.executable, "-c", code, "answer", item["id"], "deny"]).returncode == 9
    tmux.shows(engine.pane, "finished")
    lines = engine.talk.path.read_text().splitlines(keepends=True)
    engine.talk.path.write_text("".join(lines[:2]))  # as if the engine had not recorded it yet
    assert waiting_item()["prompt"].endswith("has been sent already")
    deck("answer", item["id"], "deny", status=1)
    until(lambda: tmux.fact(engine.pane, "pane_input_off") == "0")
    assert len(engine.typed()) == 1


async def test_no_race_with_another_typist_approves_the_next_prompt(tmux, home, monkeypatch):
    """The other typist only ever says no, so any yes is deck's."""
    monkeypatch.setattr(channel, "HOLD_AFTER", 0)
    monkeypatch.setattr(channel, "REDRAW", 0.2)
    commands, chance = [f"make {number}" for number in range(40)], random.Random(17)
    engine, shown = AtPrompts(tmux, home, commands, lag=0.05), set()

    def say_no(delay, number):
        time.sleep(delay)
        tmux.keys(engine.pane, "3" if number % 2 else "4")

    async with connected_desk() as desk:
        driver = in_process(desk)
        for _ in range(12):
            number = len(engine.answers())
            tmux.shows(engine.pane, f"make {number}\n")
            agent, prompt = await desk.prompt(f"make {number}")
            shown.add(f"make {number}: Yes")
            offset = chance.uniform(-0.04, 0.04)
            other = asyncio.create_task(asyncio.to_thread(say_no, max(offset, 0), number))
            await asyncio.sleep(max(-offset, 0))
            with suppress(UserError):
                await driver.answer(agent, prompt, Answer(ALLOW))
            await other
            await eventually(lambda number=number: len(engine.answers()) > number)
            assert {one for one in engine.answers() if "Yes" in one} <= shown
    assert any(one.endswith("No") for one in engine.answers())


def start_hook(talk, arguments, tool="Bash", **fields):
    request = {
        "hook_event_name": "PermissionRequest",
        "session_id": "root",
        "transcript_path": str(talk.path),
        "tool_name": tool,
        "tool_input": arguments,
    }
    hook = subprocess.Popen([*DECK, "answer", "--hook"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    hook.stdin.write(json.dumps(request | fields).encode())
    hook.stdin.close()
    return hook


def output_of(hook):
    with hook:
        return hook.stdout.read()


def outside_tmux(home, monkeypatch, status, **fields):
    monkeypatch.delenv("TMUX_PANE", raising=False)
    talk = Transcript.root(home, start=time.time() - 8).prompt()
    talk.run_as(os.getpid(), status, **fields)
    return talk


def test_the_hook_gives_the_decision_and_never_a_mode(home, monkeypatch):
    talk = outside_tmux(home, monkeypatch, "waiting", waitingFor="permission prompt")
    call = talk.call()
    rule = {
        "type": "addRules",
        "behavior": "allow",
        "rules": [{"toolName": "Bash"}],
        "destination": "session",
    }
    suggestions = [{"type": "setMode", "mode": "acceptEdits"}, rule]
    hook = start_hook(talk, {"command": "make test"}, permission_suggestions=suggestions)
    until(lambda: waiting_item()["choices"])
    with subprocess.Popen([*DECK, "answer", waiting_item()["id"], "always"]) as answering:
        decision = json.loads(output_of(hook))["hookSpecificOutput"]["decision"]
        assert decision == {"behavior": "allow", "updatedPermissions": [rule]}
        talk.result(call, "Refused in the terminal first", error=True, toolDenialKind="user-rejected")
    assert answering.returncode == 1


def test_the_hook_holds_a_subagents_dialog_only_while_a_deck_watches(home, monkeypatch):
    talk = outside_tmux(home, monkeypatch, "busy")
    talk.spawn("a1", background=True).call()
    assert output_of(start_hook(talk, {"command": "make test"}, agent_id="a1")) == b""
    code = "from deck.sources.live import watching; watching.announce_watching(); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as watcher:
        watcher.stdout.readline()
        hook = start_hook(talk, {"command": "make test"}, agent_id="a1")
        item = waiting_item()
        assert (item["agent"], item["choices"]) == ("claude:a1", ["allow", "deny"])
        watcher.send_signal(signal.SIGKILL)
    assert output_of(hook) == b""


@pytest.mark.parametrize("of_subagent", [False, True])
def test_only_the_roots_own_plan_changes_the_sessions_mode(of_subagent):
    hook = WaitingHook(1, "root", 0.0, of_subagent, {"plan": "Fix it"}, [])
    make_private(Path(hooks_folder()))
    os.mkfifo(hook.path)
    with open(os.open(hook.path, os.O_RDWR), "rb") as pipe:
        hook.answer(Prompt(id="p", kind=PromptKind.PLAN, plan="Fix it"), Answer(ALLOW), claim=lambda: None)
        decision = json.loads(pipe.readline())
    assert (decision["behavior"], "updatedPermissions" in decision) == ("allow", not of_subagent)

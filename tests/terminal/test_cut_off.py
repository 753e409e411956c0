"""deck, the collector or the connection dies in the middle of an action on another host."""

import subprocess

import psutil
import pytest

from tests.support.dialogs import AtPrompts
from tests.support.engine import Installed
from tests.support.running import DECK, deck, deck_json, until
from tests.terminal.test_answers import waiting_item
from tests.terminal.test_drive import at_input_box
from tests.terminal.test_stop import lives

# A collector that waits at one step of an action while the file `gate` exists, and notes when it is alone.
GATED = """
import os, time, psutil
from pathlib import Path
from deck.cli.main import main
from deck.collector.service import Service
from deck.control import keyboard, pane_hold, tmux
from deck.control.launch import launcher, stopper

os.environ["TMUX"] = "{socket},0,0"
home, step, run = Path.home(), {step}, Service.run
pane_hold.LONGEST_HOLD, stopper.GRACE = 60, 1

def gated(*arguments, **options):
    if (home / "gate").exists() and {condition}:
        (home / "waiting").write_text(str(os.getpid()))
        while (home / "gate").exists():
            time.sleep(0.01)
    return step(*arguments, **options)

def run_and_note(*arguments):
    try:
        run(*arguments)
    finally:
        (home / f"alone-{{os.getpid()}}").touch()

{step}, Service.run = gated, run_and_note
main()
"""
IS_KEY = "'send-keys' in arguments[2]"

pytestmark = pytest.mark.parametrize("box", ["sshd"], indirect=True)


@pytest.fixture(params=["deck", "collector", "connection"])
def victim(request):
    return request.param


@pytest.fixture
def gate(box, tmux):
    def at(step, condition="True"):
        box.python_deck(GATED.format(socket=tmux.socket, step=step, condition=condition))

    return at


def cut_off(box, victim, *command):
    """Kills the victim once the command has reached the gate. Returns what deck said."""
    (box.home / "gate").touch()
    waiting = box.home / "waiting"
    with subprocess.Popen([*DECK, *command], stderr=subprocess.PIPE, text=True) as running:
        collector = psutil.Process(int(until(lambda: waiting.exists() and waiting.read_text())))
        {"deck": running, "collector": collector, "connection": collector.parent()}[victim].kill()
        said = running.communicate(timeout=60)[1]
    until(lambda: victim == "collector" or (box.home / f"alone-{collector.pid}").exists())
    (box.home / "gate").unlink()
    until(lambda: not lives(collector.pid))
    assert running.returncode
    return said


def test_an_answer_is_sent_once_at_most(tmux, box, gate, victim):
    gate("tmux.type_into", IS_KEY)
    engine = AtPrompts(tmux, box.home, ["make a", "make b"])
    command = ["answer", waiting_item()["id"], "allow"]
    said = cut_off(box, victim, *command)
    assert victim == "deck" or "may have been sent" in said
    deck(*command, status=1)
    assert engine.answers() == ([] if victim == "collector" else ["make a: Yes"])


def test_text_is_sent_whole_or_left_as_a_draft(tmux, box, gate, victim):
    gate("keyboard.type_into", IS_KEY)
    talk, paste = at_input_box(tmux, box.home), b"\x1b[200~Go\x1b[201~"
    said = cut_off(box, victim, "send", "root", "Go")
    assert victim == "deck" or "may have been typed" in said
    if victim == "collector":
        assert "holds a draft" in deck("send", "root", "Go", status=1).stderr
    until(lambda: talk.typed() == (paste if victim == "collector" else paste + b"\r"))


def test_a_start_that_is_asked_for_again_starts_one_agent(tmux, box, gate, victim):
    gate("launcher.Launcher._follow")
    engine, command = Installed(box.home, "claude"), ["new", "claude", "--host", "box", "Go"]
    said = cut_off(box, victim, *command)
    assert victim == "deck" or "may have started" in said
    until(lambda: engine.starts)
    again = deck_json(*command)
    assert [(run["pid"], run["stdin"]) for run in engine.starts] == [(again["pid"], "Go")]
    assert not tmux("show", "-p", "-t", again["pane"], "remain-on-exit")


def test_a_stop_is_finished_or_can_be_asked_for_again(tmux, box, gate, victim):
    gate("psutil.Process.kill")
    engine = Installed(box.home, "claude")
    (box.home / "stubborn").touch()
    agent = deck_json("new", "claude", "--host", "box")["agent"]
    said = cut_off(box, victim, "stop", agent, "--yes")
    assert victim == "deck" or "may not have stopped" in said
    if victim == "collector":
        deck("stop", agent, "--yes")
    assert not lives(engine.starts[0]["pid"])

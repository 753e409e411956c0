"""What is attached to when there is no tmux pane, and what is never attached to."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from deck.sources.live.terminal import command_for
from tests.support.claude import Transcript
from tests.support.engine import Installed
from tests.support.running import deck as run_deck
from tests.support.running import until
from tests.support.screens import live_screen
from tests.terminal.test_split import attach


@pytest.fixture
def claude(home, monkeypatch):
    """A stand-in, first on the PATH, that notes how it was started."""
    (home / "bin").mkdir()
    (home / "bin/claude").write_text(f'#!/bin/sh\necho "$PWD: $*" >{home}/started\necho joined\nexec cat\n')
    (home / "bin/claude").chmod(0o700)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    return home / "started"


@pytest.fixture
def sleeper():
    started = []

    def start(**variables):
        started.append(
            subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL, env=os.environ | variables)
        )
        return started[-1].pid

    yield start
    for process in started:
        process.kill()
        process.wait()


def ended(home, session="root", cwd=None):
    return (
        Transcript.root(home, session, time.time() - 60, cwd=str(cwd or home)).prompt("Work on root").reply()
    )


def test_a_background_session_is_joined_without_asking(claude, desk, home, sleeper):
    ended(home).run_as(sleeper(), "idle", jobId="7c1f")
    deck = attach(desk, showing="joined")
    assert "claude attach 7c1f on local" in desk.text(deck)
    assert claude.read_text() == f"{home}: attach 7c1f\n"


def test_an_ended_session_is_resumed_only_after_asking(engine, desk, home):
    ended(home)
    deck = attach(desk, showing="Start a new one, claude --resume root")
    desk.keys(deck, "n")
    until(lambda: "Start a new" not in desk.text(deck) and "opening" not in desk.text(deck))
    assert not engine.starts
    desk.keys(deck, "a")
    desk.shows(deck, "Start a new one")
    desk.keys(deck, "y")
    desk.shows(deck, "engine is up")
    desk.keys(deck, "C-]", "q")
    desk.shows(deck, "ended with 0")
    [run] = engine.starts
    assert (run["cwd"], run["arguments"]) == (str(home), ["--resume", "root"])
    assert psutil.Process(run["pid"]).status() != psutil.STATUS_ZOMBIE


def test_attaching_from_the_command_line_resumes_on_another_host(tmux, desk, box):
    box.deck(f'export TMUX={tmux.socket},0,0; exec {sys.executable} -P -m deck "$@"')
    Installed(box.home, "claude")
    ended(box.home)
    deck = desk.deck("attach", "root", size=(200, 36))
    desk.shows(deck, "Start a new one")
    desk.keys(deck, "y", "Enter")
    desk.shows(deck, "engine is up", "ctrl+] leaves")


def test_without_tmux_a_session_is_resumed_in_the_split(claude, desk, box):
    (box.bin / "tmux").write_text("#!/bin/sh\nexit 127\n")
    (box.bin / "tmux").chmod(0o700)
    (box.bin / "claude").symlink_to(claude.parent / "bin/claude")
    ended(box.home)
    deck = attach(desk, showing="There is no tmux there", size=(200, 36))
    desk.keys(deck, "y")
    desk.shows(deck, "joined")
    desk.keys(deck, "C-]", "Escape")
    desk.shows(deck, "Closing the pane ends claude --resume root")


def test_a_shell_opens_in_a_folder_whatever_its_name_and_follows_the_split(claude, desk, box):
    folder = box.home / "-o $(touch ran); 'a' `b`"
    folder.mkdir()
    ended(box.home, "--dangerously-skip-permissions", folder)
    deck = attach(desk, showing="a shell in ", size=(200, 36))
    desk.shows(deck, "on box")
    desk.keys(deck, 'echo "in:${PWD##*/}:$(stty size)"', "Enter")
    desk.shows(deck, f"in:{folder.name}:21 200")
    desk.keys(deck, "C-]", "m")
    until(lambda: "AGENT" not in desk.text(deck))
    desk.keys(deck, "while [ \"$(stty size)\" = '21 200' ]; do :; done; seq 200; stty size", "Enter")
    desk.shows(deck, "31 200")
    desk.raw(deck, b"\x1b[<64;5;30M" * 70)
    desk.shows(deck, f"in:{folder.name}")
    assert not claude.exists() and not list(box.home.glob("**/*ran"))


def test_an_inherited_pane_is_not_the_agents(system, claude, tmux, desk, home, sleeper):
    pane = tmux.start(["cat"])
    ended(home).run_as(sleeper(TMUX=f"{tmux.socket},1,0", TMUX_PANE=pane), "idle")
    attach(desk, showing="Only a shell: it does not run in a tmux pane")
    assert not tmux.clients() and not claude.exists()


def test_a_subagent_has_its_roots_pane(tmux, desk, home):
    talk = tmux.agent(home, status="busy")
    talk.prompt("More").spawn("a1")
    deck = desk.deck("attach", "a1")
    desk.shows(deck, f"tmux pane {talk.pane}")


@pytest.mark.parametrize("name", ["", "-x", "--help", "../x", "a b", "a;b", "a\n", "$(x)"])
def test_an_id_that_could_be_more_than_an_id_makes_no_command(name):
    assert command_for(("claude", "--resume"), name) == ()


async def test_a_claimed_host_is_never_connected_to(home):
    run_deck("emit", "--type=spawned", "--agent=job", "--label=job", "--host=-oProxyCommand=false")
    async with live_screen() as screen:
        await screen.shows("job")
        await screen.press("a")
        await screen.shows("is not one of your hosts")
        assert not screen.app.main.split_open


async def test_read_only_starts_nothing(claude, home):
    ended(home)
    async with live_screen(read_only=True) as screen:
        await screen.shows("Work on root")
        await screen.press("a")
        await screen.shows("a read-only deck starts nothing")


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [
        (("demo",), "aA"),  # its agents take mock replies and answers
        (("replay", "seven-verbs", "--at", "2s", "--view", "tree"), "aAsx"),
    ],
)
def test_mock_agents_have_no_terminal(desk, arguments, keys):
    deck = desk.deck(*arguments)
    desk.shows(deck, "enter transcript")
    for key in keys:
        desk.keys(deck, key)
        desk.shows(deck, "Mock agents have no terminal.")
        desk.keys(deck, "1")
        desk.shows(deck, "enter transcript")


def test_an_exported_run_has_no_terminal(tmux, desk, home):
    tmux.agent(home)
    run_deck("export", "root", "-o", home / "run.json")
    desk.shows(desk.deck("attach", home / "run.json"), "is from a file, so it has no terminal")

"""No input, bug or lost terminal crashes or hangs the screen."""

import os
import pty
import select
import signal
import subprocess
import termios

import pytest

from deck.widgets.panel import Panel
from deck.widgets.views.tree import AgentTree
from tests.support.running import DECK, PATIENCE, until
from tests.support.screens import WIDE, click_at, mouse, scene_screen

TIMELINE = WIDE[1] - 2


async def test_a_quick_drag_off_the_timeline_lets_go_of_the_mouse():
    async with scene_screen("demo", 40) as screen:
        await screen.send(mouse(30, TIMELINE) + mouse(30, 10, 32) + mouse(30, 10, release=True))
        await screen.click("Waves")
        assert screen.state.view == "waves"


async def test_a_second_button_during_a_drag_does_no_harm():
    async with scene_screen("demo", 40) as screen:
        await screen.send(mouse(30, TIMELINE) + mouse(30, 10, 2) + mouse(30, 10, 2, release=True))
        assert screen.app.mouse_captured is None


@pytest.mark.parametrize("twice", [click_at(0, WIDE[1] - 3) * 2, "\x1b[27u" * 2], ids=["click", "escape"])
async def test_the_palette_closes_once(twice):
    async with scene_screen("demo", 40) as screen:
        await screen.press("ctrl+p")
        await screen.shows("Search for an action")
        await screen.send(twice + "2")
        await screen.shows("spawn")


async def test_an_empty_palette_can_be_paged():
    async with scene_screen("demo", 40) as screen:
        await screen.press("ctrl+p", *"%%%")
        await screen.until(lambda: "Next agent" not in screen.text)
        await screen.press("pagedown", "pageup", "escape", "2")
        await screen.shows("spawn")


def broken(*arguments):
    raise IndexError("on purpose")


@pytest.mark.parametrize("method", ["draw", "move", "scroll_lines"])
async def test_a_fault_in_one_widget_leaves_the_others_working(method, monkeypatch):
    monkeypatch.delenv("DECK_STRICT")
    async with scene_screen("demo", 40) as screen:
        monkeypatch.setattr(AgentTree, method, broken)
        await screen.send(mouse(20, 12, 65) if method == "scroll_lines" else "j")
        await screen.shows("A bug in deck: IndexError", "ledger")
        await screen.press("2")
        await screen.shows("spawn")
        assert ["in broken" in details for details in screen.state.faults.tracebacks.values()] == [True]


async def test_a_fault_in_a_widget_s_worker_leaves_the_screen_working(monkeypatch):
    monkeypatch.delenv("DECK_STRICT")
    monkeypatch.setattr("deck.widgets.views.insights.miner.mine", broken)
    async with scene_screen("demo", 40, view="insights") as screen:
        await screen.shows("A bug in deck: IndexError")
        await screen.press("2")
        await screen.shows("spawn")


async def test_a_fault_in_a_widget_fails_a_test(monkeypatch):
    with pytest.raises(Exception, match="on purpose"):
        async with scene_screen("demo", 40) as screen:
            monkeypatch.setattr(AgentTree, "move", broken)
            await screen.press("j")


async def test_tests_see_only_what_is_repainted(monkeypatch):
    async with scene_screen("demo", 40) as screen:
        before = screen.strips()
        monkeypatch.setattr(Panel, "refresh", lambda *regions, **options: None)
        selected = screen.state.selected
        await screen.press("j")
        assert screen.state.selected != selected
        assert screen.strips() == before


@pytest.fixture
def busy_deck():
    """The demo on a terminal of its own, which is not its controlling one, so that no SIGHUP comes."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (60, 200))
    command = [*DECK, "demo", "--view", "graph"]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
    os.close(theirs)
    with open(ours, "r+b", buffering=0) as terminal:
        try:
            until(lambda: select.select([terminal], [], [], 0)[0] and b"MOCK" in terminal.read(65536))
            terminal.write(b"1234" * 50)
            yield process, terminal
        finally:
            process.kill()
            process.wait()


def test_it_ends_when_its_terminal_is_closed(busy_deck):
    process, terminal = busy_deck
    terminal.close()
    assert process.wait(PATIENCE) != 0


def test_it_obeys_sigterm_when_its_terminal_has_stopped_reading(busy_deck):
    process, _ = busy_deck
    process.terminate()
    assert process.wait(PATIENCE) == 128 + signal.SIGTERM

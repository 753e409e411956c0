"""Old sessions reach the screen as summaries, and their events when they are looked at."""

import os
import time
from functools import partial
from math import inf

from deck.app.controllers.feeds import history
from deck.app.controllers.feeds.collectors import Collectors
from deck.app.controllers.feeds.history import History
from deck.app.controllers.feeds.prices import Prices
from deck.collector.wire import EVENTS_FOR, Watch
from deck.config.file import Config
from deck.model.events import ToolCall
from deck.model.store import tails
from deck.widgets.state import DeckState
from tests.support.claude import Transcript
from tests.support.screens import screen_of


def old_sessions(home, count=3):
    roots = [Transcript.root(home, f"s{n}", time.time() - (n + 5) * 86_400) for n in range(count)]
    for number, root in enumerate(roots):
        root.prompt(f"Job {number}").result(root.call("Bash", {"command": f"make part{number}"})).reply()
        os.utime(root.path, (root.t, root.t))
    return roots


def history_screen():
    watch = Watch(-inf, summaries_before=time.time() - EVENTS_FOR)
    return screen_of(DeckState(Config.load(), window=inf), partial(Collectors, watch=watch), History, Prices)


async def test_only_the_selected_family_has_events_and_they_leave_again(home, monkeypatch):
    monkeypatch.setattr(history, "MOST_FAMILIES", 0)
    monkeypatch.setattr(history, "FEWEST_FAMILIES", 0)
    old_sessions(home)
    async with history_screen() as screen:
        await screen.shows("Job 0", "Job 1", "Job 2")
        fleet = screen.state.fleet
        for agent in ("claude:s1", "claude:s2"):
            screen.state.selected = agent
            await screen.until(
                lambda agent=agent: list(fleet.tracks) == [agent] and len(fleet.summaries) == 2
            )
        await screen.shows("make part2", "Job 0", "Job 1")


async def test_rows_that_are_only_passed_over_bring_no_events(home, monkeypatch):
    old_sessions(home, count=5)
    async with history_screen() as screen:
        await screen.shows("Job 0", "Job 4")
        state, controller = screen.state, screen.app.query_one(History)
        await screen.until(lambda: state.selected in state.fleet.tracks and not controller._passing)
        monkeypatch.setattr(history, "PASSING", 600)
        for number in (1, 2, 3, 4):
            state.selected, tick = f"claude:s{number}", state.tick
            state.changed()
            await screen.until(lambda tick=tick: state.tick > tick and "claude:s1" in state.fleet.tracks)
        controller._come_to_rest()
        await screen.shows("make part4")
        assert not {"claude:s2", "claude:s3"} & state.fleet.tracks.keys()


async def test_the_playhead_brings_the_events_of_what_was_at_work(home):
    roots = old_sessions(home)
    async with history_screen() as screen:
        await screen.shows("Job 0", "Job 1", "Job 2")
        state = screen.state
        state.seek(roots[1].t - 1.5)
        assert state.frame.missing == ["claude:s1"]
        await screen.until(lambda: not state.frame.missing)
        assert state.frame.get("claude:s1").state.last_reply is None


async def test_waves_and_graph_load_only_the_families_that_they_show(home):
    old_sessions(home, count=9)
    async with history_screen() as screen:
        await screen.shows("Job 0", "Job 8")
        fleet = screen.state.fleet
        await screen.press("2", "j")
        await screen.until(lambda: "claude:s1" in fleet.tracks and "incomplete" not in screen.text)
        assert fleet.tracks.keys() == {"claude:s0", "claude:s1"}
        await screen.press("4")
        await screen.until(lambda: len(fleet.tracks) >= 6 and "incomplete" not in screen.text)
        assert "claude:s8" in fleet.summaries


async def test_a_view_that_needs_events_says_so_until_it_has_them(home):
    old_sessions(home)
    async with history_screen() as screen:
        await screen.shows("Job 0", "Job 1", "Job 2")
        hosts, asked = screen.state.hosts, []
        rewatch, hosts.rewatch = hosts.rewatch, asked.append
        await screen.press("5")
        await screen.shows("incomplete")
        rewatch(asked[0])
        await screen.until(lambda: len(screen.state.fleet.signals()) == 3 and "incomplete" not in screen.text)


async def test_an_old_session_that_is_resumed_shows_at_once(home):
    roots = old_sessions(home)
    async with history_screen() as screen:
        await screen.shows("Job 0", "Job 1", "Job 2")
        await screen.until(lambda: screen.state.hosts.complete)
        roots[2].clock[0] = time.time() - 5
        roots[2].prompt("Again").call("Bash", {"command": "make again"})
        await screen.shows("make again")
        assert screen.state.present.get("claude:s2").state.tool_calls == 2


async def test_the_start_of_a_long_transcript_comes_when_it_is_searched(home, monkeypatch):
    monkeypatch.setattr(tails, "TAIL", 150)
    monkeypatch.setattr(tails, "LONGEST", 10)
    root = Transcript.root(home, "long", time.time() - 3000).prompt("Marathon")
    for number in range(300):
        root.result(root.call("Bash", {"command": f"make part{number}."}))
    async with history_screen() as screen:
        await screen.shows("Marathon")
        fleet = screen.state.fleet
        await screen.until(lambda: screen.state.hosts.complete)
        await screen.press("enter")
        await screen.shows("make part299.")
        assert not fleet.has_events("claude:long")
        await screen.press("/", *"part7.", "enter")
        await screen.shows("make part7.")
        assert fleet.has_events("claude:long") and screen.state.agent.state.tool_calls == 300


async def test_paging_back_out_of_the_tail_keeps_the_place(home, monkeypatch):
    monkeypatch.setattr(tails, "TAIL", 150)
    monkeypatch.setattr(tails, "LONGEST", 10)
    root = Transcript.root(home, "long", time.time() - 3000).prompt("Marathon").prompt("Never read")
    for number in range(600):
        root.result(root.call("Bash", {"command": f"make part{number}."}))
    async with history_screen() as screen:
        await screen.until(lambda: screen.state.hosts.complete and screen.state.agent)
        await screen.press("enter")
        await screen.shows("make part599.")
        fleet = screen.state.fleet
        oldest = next(one.summary for one in fleet.events_of("claude:long") if type(one) is ToolCall)
        while not screen.state.events_wanted.get("reader"):
            await screen.press("pageup")
        await screen.until(lambda: fleet.has_events("claude:long"))
        await screen.shows(oldest)


async def test_waves_and_graph_offer_the_keys_of_time(home):
    old_sessions(home)
    async with history_screen() as screen:
        await screen.shows("Job 0")
        for view in "24":
            await screen.press(view)
            assert "space pause" in screen.text.splitlines()[-1]


async def test_events_leave_again_after_a_view_that_needed_them(home, monkeypatch):
    monkeypatch.setattr(tails, "TAIL", 20)
    monkeypatch.setattr(tails, "LONGEST", 10)
    monkeypatch.setattr(history, "LINGER", 0.5)
    old_sessions(home)
    root = Transcript.root(home, "long", time.time() - 3000).prompt("Marathon")
    for number in range(100):
        root.result(root.call("Bash", {"command": f"make part{number}."}))
    async with history_screen() as screen:
        await screen.shows("Marathon", "Job 0", "Job 1", "Job 2")
        fleet, screen.state.selected = screen.state.fleet, "claude:long"
        await screen.press("5")
        await screen.until(lambda: fleet.has_all_events and len(fleet.tracks) == 4)
        await screen.press("1")
        await screen.until(lambda: len(fleet.tracks) <= 2 and not fleet.has_events("claude:long"))
        assert screen.state.present.get("claude:long").state.tool_calls == 100

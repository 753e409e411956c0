"""Nothing that matters is cut, out of line or offered in vain."""

import os
import re
import time

import pytest
from rich.cells import cell_len
from textual import events

from deck.cli.reports.output import fitted
from deck.widgets.kit.line import Span, cut, width_of
from tests.support.claude import Transcript
from tests.support.running import deck, eventually
from tests.support.screens import NARROW, live_screen, scene_screen

COMMAND = "alembic upgrade head && rm -rf /srv/old-data --no-preserve-root"


def footer(screen):
    return screen.text.splitlines()[-1]


async def test_long_and_wide_labels_keep_the_columns_in_line(home):
    for name, label in enumerate(["Short", "A very long label " * 6, "カートの不具合を直す" * 6]):
        Transcript.root(home, f"s{name}").prompt(label).reply()
    async with live_screen(size=(114, 14)) as screen:
        await eventually(lambda: screen.text.count(" claude ") == 3)
        rows = [line for line in screen.text.splitlines() if " claude " in line]
        assert {cell_len(row.partition("claude ")[0]) for row in rows} == {
            screen.line_with("ENGINE").index("ENGINE")
        }


def test_an_emoji_sequence_is_as_wide_as_its_parts():
    line = [Span("👩\u200d💻 ⚠\ufe0f")]
    assert (width_of(line), cut(line, 9)[0].text) == (6, "👩💻 ⚠")


@pytest.mark.parametrize("size", [(80, 24), NARROW])
async def test_a_long_command_that_waits_for_you_is_shown_whole(home, size):
    for pid, command in enumerate((COMMAND, "make")):
        root = Transcript.root(home, f"s{pid}", start=time.time() - 40 + pid).prompt()
        root.call("Bash", {"command": command})
        path = root.run_as(os.getpid(), "waiting", waitingFor="permission prompt")
        path.rename(path.with_stem(str(pid)))
    async with live_screen(size=size) as screen:
        await screen.shows("▲ 2")
        await screen.until(lambda: COMMAND in " ".join(screen.text.partition("───")[0].split()))
        await screen.settle()
        assert "\n\n" not in screen.text.partition("───")[0]


async def test_a_message_is_wrapped_in_a_side_pane():
    async with scene_screen("demo", 40, size=NARROW) as screen:
        screen.state.say(message := "It shows a prompt, which Enter would accept. a opens it.")
        await screen.settle()
        assert " ".join(screen.text.split()).endswith(message)


async def test_the_footer_says_what_its_keys_do_here():
    async with scene_screen("demo", 40, size=(80, 24)) as screen:
        assert "space play" in footer(screen)
        assert "▲ 2 need you" in screen.text.splitlines()[0]
    async with scene_screen("demo", 40) as screen:
        for key, offered, gone in (
            ("enter", "enter unfold", "transcript"),
            ("enter", "enter fold", "unfold"),
            ("d", "enter transcript", "details"),
            ("tab", "enter go there", "transcript"),
        ):
            await screen.press(key)
            assert offered in footer(screen)
            assert gone not in footer(screen)
        await screen.press("?", "n")
        assert "AGENT" in screen.text


async def test_the_empty_screen_has_room_for_every_place_that_was_searched():
    async with live_screen(size=(200, 24)) as screen:
        await screen.shows("not on this machine:", "pi,")
        assert "ledger" not in screen.text


@pytest.mark.parametrize("view", ["tree", "waves"])
async def test_rows_out_of_view_and_failures_in_a_fold_are_counted(view):
    async with scene_screen("demo", 40, view=view, size=(100, 18)) as screen:
        assert re.search(r"↓\d", screen.text)
        failed = next(agent for agent in screen.state.frame.agents() if agent.status == "failed")
        screen.state.selected = failed.root.id
        await screen.settle()
        await screen.press("h")
        assert "✗1" in screen.text


async def test_a_double_click_folds_once_and_attaches_only_to_what_it_began_on():
    async with scene_screen("demo", 40) as screen:
        await screen.click("▾ Add retries", times=2)
        assert "▸ Add retries" in screen.text
        y = screen.text.partition("▸ Add retries")[0].count("\n")
        view, y = screen.app.main.view, y - screen.app.main.view.region.y
        for chain, x, attaches in ((1, 3, False), (2, 10, False), (1, 10, False), (2, 10, True)):
            view._forward_event(events.Click(view, x, y, 0, 0, 1, False, False, False, chain=chain))
            await screen.settle()
            assert "▾ Add retries" in screen.text
            assert ("Mock agents have no terminal" in screen.text) is attaches


@pytest.mark.parametrize("view", ["tree", "seats", "graph"])
async def test_a_filter_goes_to_a_match_and_abandoning_it_comes_back(view):
    async with scene_screen("demo", 40, view=view) as screen:
        await screen.press("n", "n")
        before = screen.state.selected
        await screen.press("/", *"callers")
        assert screen.state.agent.label == "Find callers"
        await screen.press("escape")
        assert screen.state.selected == before


async def test_the_cursor_stays_on_top_while_history_arrives_and_then_with_its_agent(home, monkeypatch):
    def add(name, start):
        Transcript.root(home, name, start=start).prompt(f"Session {name}").reply()

    add("old", 1.7e9)
    monkeypatch.setattr("deck.hosts.hosts.Hosts.complete", False)
    async with live_screen() as screen:
        await screen.shows("Session old")
        add("newer", 1.71e9)
        await eventually(lambda: screen.state.agent.label == "Session newer")
        await screen.press("j")
        add("newest", 1.72e9)
        await screen.shows("Session newest")
        assert screen.state.agent.label == "Session old"


@pytest.mark.parametrize("size", [(100, 30), NARROW])
async def test_a_host_that_is_down_shows_in_every_view_and_its_agents_are_stale(home, size, monkeypatch):
    root = Transcript.root(home, start=time.time() - 40).prompt()
    root.call()
    root.run_as(os.getpid())
    async with live_screen(size=size) as screen:
        await screen.shows("● 1")
        state = screen.state
        await eventually(lambda: state.hosts.complete)
        monkeypatch.setattr(state.hosts.connections["local"], "down_since", time.time() - 5)
        state.fleet.reach("local", time.time(), reachable=False)
        for key in "123456":
            await screen.press(key)
            assert "! the collector down" in screen.text
            assert "stale" in screen.text or key in "256" or (key == "4" and size == NARROW)


def test_lesser_columns_leave_before_a_label_is_cut_past_reading():
    wanted = {0: 50, 1: 12, 2: 10, 3: 8}
    assert fitted(wanted, 70, shrink=(0,), leave=(2, 3)) == {0: 34, 1: 12, 2: 10, 3: 8}
    assert fitted(wanted, 50, shrink=(0,), leave=(2, 3)) == {0: 26, 1: 12, 3: 8}
    assert fitted(wanted, 24, shrink=(0,), leave=(2, 3)) == {0: 10, 1: 12}


def test_a_long_label_does_not_hide_the_project_in_ls(home):
    Transcript.root(home).prompt("word " * 40).reply()
    header, row = deck("ls", "--all").stdout.splitlines()
    assert row.index("shop") == header.index("PROJECT")


async def test_attaching_is_not_offered_where_there_is_no_terminal():
    async with scene_screen("demo", 40) as screen:
        assert "attach" not in footer(screen)


def test_a_job_that_reported_no_tokens_is_not_shown_as_having_spent_none():
    deck("emit", "--agent", "backup", "--run", "--", "true")
    assert "0" not in deck("ls").stdout.split()

"""Where the steps of a day meet: the footer, the help, and what one step leaves for the next."""

import asyncio
from functools import partial
from pathlib import Path

from deck.app.controllers.feeds.demo import Demo
from deck.app.controllers.limits import Limits
from deck.cli import commands
from deck.cli.main import JOBS
from deck.exchange.bundled import bundled_scenes
from deck.exchange.loader import open_targets
from deck.model import events as e
from deck.model.preferences import Preference
from deck.model.search import Match
from deck.model.status import Status
from deck.widgets import input_times
from deck.widgets.actions import LOOP
from deck.widgets.state import DeckState
from tests.support.prompts import Desk, pause
from tests.support.screens import screen_of


def test_every_command_is_listed_under_one_job():
    modules = Path(commands.__path__[0]).glob("*/[!_]*.py")
    listed = [(job, name) for job, names in JOBS.items() for name in names]
    assert sorted((module.parent.name, module.stem) for module in modules) == sorted(listed)


async def test_the_help_begins_with_the_loop_in_a_side_pane():
    async with Desk().screen(size=(34, 24)) as screen:
        await screen.press("?")
        await screen.shows("The loop", *LOOP)


async def test_n_in_a_review_sees_the_next_result_and_leaves_for_a_prompt():
    desk = Desk()
    desk.finish("older")
    desk.finish("newer")
    async with desk.screen() as screen:
        await screen.press("7", "v", "n")
        assert (desk.state.agent.label, desk.state.inbox.to_review) == ("older", [])
        desk.ask("blocked", command="make")
        await screen.shows("1 needs you")
        await screen.press("n")
        await screen.shows("$ make", "y allow")


async def test_n_begins_with_a_prompt_though_the_cursor_rests_on_a_result():
    desk = Desk(selected="claude:newer")
    desk.finish("older")
    desk.finish("newer")
    desk.ask("blocked", command="make")
    async with desk.screen() as screen:
        await screen.press("n")
        assert desk.state.agent.label == "blocked"


async def test_a_receipt_does_not_hide_that_a_key_was_ignored(monkeypatch):
    desk, proven = Desk(), asyncio.Event()
    answer = desk.answer

    async def answer_slowly(*arguments):
        await proven.wait()
        return await answer(*arguments)

    monkeypatch.setattr(desk, "answer", answer_slowly)
    desk.ask("one", command="make one")
    desk.ask("two", command="make two")
    async with desk.screen() as screen:
        await screen.shows("$ make one", "y allow")
        await pause(screen)
        monkeypatch.setattr(input_times, "USUAL_DELAY", 600)
        await screen.press("y")
        await screen.shows("$ make two", "y allow")
        await screen.press("y")
        proven.set()
        await screen.shows("1 needs you")
        assert "a held key answers once" in screen.text


async def test_a_hidden_agent_returns_for_a_failure_until_it_is_seen():
    desk = Desk()
    desk.finish("quiet")
    desk.add("broken", lambda t, agent: e.StatusChange(t, agent, Status.FAILED, "it crashed"))
    desk.state.fleet.prefer({f"claude:{name}": Preference(hidden=True) for name in ("quiet", "broken")})
    async with desk.screen() as screen:
        assert [root.label for root in desk.state.roots] == ["broken"]
        await screen.press("n", "U")
        await screen.shows("Every agent here is hidden")


async def test_an_unknown_field_is_named_though_agents_match():
    desk = Desk()
    desk.finish("one")
    async with desk.screen() as screen:
        await screen.press("/", *"claude:o", "enter")
        assert "no field" not in screen.text
        await screen.press("/", *" -foo:x", "enter")
        await screen.shows("There is no field 'foo'")


def test_an_engines_housekeeping_ranks_after_what_was_said():
    summary = Match("summary", [], updated=2, in_words=True, internal=True)
    assert Match("session", [], updated=1, in_words=True).rank < summary.rank


async def test_the_demo_reviews_searches_starts_and_stops():
    [scene] = open_targets([str(bundled_scenes()["demo"])]).recordings
    state = DeckState()
    async with screen_of(state, partial(Demo, scene=scene), Limits) as screen:
        await screen.press("%")
        await screen.shows("Usage limits", "codex week", "31%")
        await screen.press("ctrl+f", *"zzz", "escape", "escape", "ctrl+f", *"legacy")
        await screen.shows("Search legacy", "Should I drop the legacy table?")
        await screen.press("escape", "escape", "ctrl+n", *"Tidy", "ctrl+s")
        await screen.until(lambda: state.agent.label == "Tidy" and state.agent.status is Status.DONE)
        await screen.press("/", *"Add retries", "enter", "v")
        await screen.shows("payments/client.py", "+ ")
        assert "not available" not in screen.text
        await screen.press("c", *"Why?", "enter", "C", "y")
        await screen.until(lambda: "Why?" not in screen.text)
        await screen.press("escape", "X", "y")
        await screen.until(lambda: state.agent.status is Status.STOPPED)

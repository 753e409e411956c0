"""The Inbox view, its seen marks, and its demo."""

import os
import random
import time
from contextlib import closing
from functools import partial

import pytest

from deck.app.controllers.feeds.collectors import Collectors
from deck.app.controllers.feeds.demo import Demo
from deck.app.controllers.feeds.shared_marks import SharedMarks
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.config.seen import SeenStore
from deck.exchange.bundled import bundled_scenes
from deck.exchange.loader import open_targets
from deck.model import events as e
from deck.present import inbox
from deck.present.inbox_items import final_reply
from deck.widgets.state import DeckState
from tests.support.claude import Transcript
from tests.support.prompts import Desk, pause
from tests.support.screens import screen_of


def a_desk(**fields):
    desk = Desk(**fields)
    desk.finish("older")
    desk.finish("newer")
    desk.ask("blocked", command="make")
    return desk


def unseen(desk):
    return [item.agent.label for item in desk.state.inbox.to_review]


async def test_n_walks_the_whole_queue_from_any_view_and_marks_nothing():
    desk, walked = a_desk(view="waves"), []
    async with desk.screen(size=(120, 30)) as screen:
        await screen.shows("1 needs you", "2 to review")
        for key in "nnnnN":
            await screen.press(key)
            walked.append(desk.state.agent.label)
        assert walked == ["blocked", "newer", "older", "blocked", "older"]
        assert unseen(desk) == ["newer", "older"]


async def test_marking_moves_on_and_opening_keeps_the_place():
    desk = a_desk()
    async with desk.screen() as screen:
        await screen.press("7", "U", "j", "U")
        assert (unseen(desk), desk.state.agent.label) == (["older"], "older")
        await screen.press("enter", "escape")
        await screen.shows("U unseen")
        assert unseen(desk) == []
        assert screen.text.index("TO REVIEW") < screen.text.index("older") < screen.text.index("SEEN")
        await screen.press("U")
        assert unseen(desk) == ["older"]


async def test_a_read_only_deck_marks_nothing():
    desk = a_desk(read_only=True)
    async with desk.screen() as screen:
        await screen.press("7", "j", "U", "enter")
        assert unseen(desk) == ["newer", "older"]


async def test_marks_survive_a_restart_and_reach_a_running_deck():
    first, second = a_desk(), a_desk()
    async with first.screen(SharedMarks) as screen:
        await screen.press("7", "j", "U")
    async with second.screen(SharedMarks) as screen:
        await screen.until(lambda: unseen(second) == ["older"])
        with closing(SeenStore()) as store:
            store.write(inbox.marks_for(second.state.inbox.to_review, seen=True), second.state.now())
        await screen.until(lambda: "◆" not in screen.text)


def test_only_a_family_that_changed_is_looked_at_again(monkeypatch):
    desk, looked_at, items_of = a_desk(), [], inbox.items_of
    desk.state.update_frames()
    monkeypatch.setattr(inbox, "items_of", lambda root: looked_at.append(root.label) or items_of(root))
    desk.resume("older")
    desk.state.update_frames()
    assert (looked_at, unseen(desk)) == (["older"], ["newer"])


async def test_the_demo_shows_the_whole_loop():
    [scene] = open_targets([str(bundled_scenes()["demo"])]).recordings
    async with screen_of(DeckState(), partial(Demo, scene=scene)) as screen:
        await screen.press("7")
        await screen.shows("MOCK DATA", "Numeric(10, 2)", "y allow", "Should I drop the legacy table?")
        await pause(screen)
        await screen.press("y")
        await screen.shows("Mock answer", "$ alembic upgrade head")
        await screen.click("Move orders")
        await screen.press("s", *"Yes", "enter")
        await screen.shows("Done as you asked.")


def test_an_inbox_that_is_kept_up_equals_one_made_afresh():
    desk, chance = Desk(), random.Random(7)
    kept = desk.state.inbox
    for _ in range(300):
        chance.choice((desk.ask, desk.finish, desk.resume))(f"agent {chance.randrange(12)}")
        if kept.to_review and chance.random() < 0.2:
            kept.marks.update(inbox.marks_for([chance.choice(kept.to_review)], seen=True))
        desk.state.update_frames()
        fresh = inbox.Inbox.of(desk.state.present, kept.marks)
        assert (kept.items, kept.seen, kept.prompt_ids) == (fresh.items, fresh.seen, fresh.prompt_ids)


@pytest.mark.parametrize("key", ["7", "n"])
async def test_the_inbox_reaches_back_to_unseen_work(home, key):
    now = time.time()
    with closing(SeenStore()) as store:
        store.begin(now - 3 * 86_400)
    friday = Transcript.root(home, start=now - 2.5 * 86_400).prompt().reply("Finished on Friday.")
    os.utime(friday.path, (friday.t, friday.t))
    collectors = partial(Collectors, watch=Watch(now - 86_400))
    async with screen_of(DeckState(Config.load()), collectors, SharedMarks) as screen:
        await screen.shows("last 24h", "1 to review")
        await screen.press(key)
        await screen.shows("last 7d", "1 to review", "Finished on Friday.")


def test_words_from_before_the_latest_prompt_are_not_its_last_words():
    desk = Desk()
    desk.finish("codex")
    desk.add(
        "codex",
        e.Request,
        lambda t, agent: e.Delivery(t, agent, 1, e.HUMAN, e.Verb.PROMPT, "Next", wakes=False),
    )
    desk.state.update_frames()
    assert final_reply(desk.state.present.roots[0]) is None

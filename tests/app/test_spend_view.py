"""The Spend view, on the real collector and its ledger."""

import os
import time
from functools import partial

import pytest

from deck.app.controllers.feeds.collectors import Collectors
from deck.app.controllers.feeds.history import History
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.present import units
from deck.widgets.state import DeckState
from deck.widgets.views.spend import figures as spend_figures
from tests.support.claude import START, Transcript
from tests.support.running import deck, deck_json
from tests.support.screens import NARROW, WIDE, scene_screen, screen_of

MILLION = 10**6


@pytest.fixture
def history(home):
    """Months before the screen's range."""
    cart = Transcript.root(home, "cart").prompt("Fix the cart").reply(tokens=(100_000, 0, 0, 0))
    cart.spawn("a1", "Check the tax").reply(tokens=(0, MILLION, 0, 0), model="claude-haiku-4-5")
    logo = Transcript.root(home, "logo", START + 3 * 86_400, "site").prompt("Draw the logo")
    logo.reply(tokens=(0, 100_000, 150_000, 0)).reply(model="house-model")
    for path in home.rglob("*.json*"):
        os.utime(path, (START, START))
    return logo


def last_day(size=WIDE):
    state = DeckState(Config.load(), view="spend")
    return screen_of(state, partial(Collectors, watch=Watch(time.time() - 86_400)), History, size=size)


def figures(row):
    return units.dollars(row["cost_usd"] or 0, row["unpriced_tokens"]), units.count(
        sum(row["tokens"].values())
    )


async def test_every_page_s_totals_equal_deck_usage(history):
    async with last_day(size=(100, 40)) as screen:
        for by in ("day", "week", "month", "project", "model", "engine", "host"):
            report = deck_json("usage", "--all", "--by", by)
            for row in report["rows"]:
                wanted = {row[by], *figures(row)}
                await screen.until(lambda w=wanted: any(w <= set(x.split()) for x in screen.text.split("\n")))
            cost, tokens = figures(report["total"])
            await screen.shows(f" {cost}   {tokens} tokens   60% from cache")
            assert cost.endswith("+?")
            await screen.press("right")


async def test_a_bar_leads_to_its_agents_dearest_first_and_then_to_the_tree(history):
    async with last_day(size=(80, 30)) as screen:
        await screen.shows("2026-05-28")
        await screen.press("down", "enter")
        await screen.shows("2026-05-28: 2 agents", "Check the tax", "Fix the cart")
        assert screen.text.index("Check the tax") < screen.text.index("Fix the cart")
        await screen.press("enter")
        await screen.until(lambda: screen.state.agent and screen.state.roots)
        assert (screen.state.view, screen.state.selected) == ("tree", "claude:a1")


async def test_spend_whose_transcript_is_gone_is_marked(history):
    deck("usage")
    history.path.unlink()
    async with last_day() as screen:
        await screen.shows("from transcripts that are gone", "claude logo  site (gone)")
        await screen.press("enter", "enter")
        await screen.shows("Its transcript is gone")


async def test_it_follows_new_responses(home, monkeypatch):
    monkeypatch.setattr(spend_figures, "REFRESH_EVERY", 0.05)
    root = Transcript.root(home, start=time.time() - 60).prompt()
    async with last_day(size=NARROW) as screen:
        await screen.shows("No responses have been")
        root.reply(tokens=(100_000, 0, 0, 0))
        await screen.shows("$0.30   100k tokens")
        await screen.press("$")
        await screen.until(lambda: "cost" not in screen.text and screen.text.count("100k") > 1)


async def test_a_recording_shows_its_own_spend():
    async with scene_screen("demo", 1e6, view="spend") as screen:
        await screen.shows(f"{units.count(screen.state.frame.totals.tokens)} tokens")

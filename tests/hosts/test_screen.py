import asyncio
from functools import partial
from math import inf

from deck.app.controllers.feeds.collectors import Collectors
from deck.collector.wire import Watch
from deck.hosts.questions import Question, Wants
from deck.widgets.dialogs.question import ask_on
from deck.widgets.state import DeckState
from tests.support.claude import Transcript
from tests.support.running import eventually
from tests.support.screens import NARROW, screen_of


async def test_a_secret_is_masked_and_its_keys_do_nothing_else():
    async with screen_of(DeckState(), size=NARROW) as screen:
        asked = asyncio.create_task(ask_on(screen.app, Question("box", "[b]Password:", Wants.SECRET)))
        await screen.shows("[b]Password:")
        await screen.press(*"qz2x")
        await screen.shows("••••")
        await screen.press("enter")
        assert (await asked, screen.state.view) == ("qz2x", "tree")
        await eventually(lambda: screen.app.screen is screen.app.main)


async def test_consent_takes_the_whole_word():
    async with screen_of(DeckState()) as screen:
        for keys, answer in [(["y", "enter", "escape"], None), ([*"yes", "enter"], "yes")]:
            asked = asyncio.create_task(
                ask_on(screen.app, Question("box", f"Is it {answer}?", Wants.CONSENT))
            )
            await screen.shows(f"Is it {answer}?")
            await screen.press(*keys)
            assert await asked == answer


async def test_a_withdrawn_question_goes_away():
    async with screen_of(DeckState()) as screen:
        asked = asyncio.create_task(ask_on(screen.app, Question("box", "Code:", Wants.TEXT)))
        await screen.shows("Code:")
        asked.cancel()
        await eventually(lambda: screen.app.screen is screen.app.main)


async def test_a_declined_host_stays_as_a_row_until_it_is_tried_again(network):
    Transcript.root(network.host("box", password="pw").home).prompt("Far away").reply()
    watching = partial(Collectors, watch=Watch(-inf), names=["box"])
    async with screen_of(DeckState(window=inf), watching) as screen:
        await screen.shows("Password for box")
        await screen.press("escape")
        await screen.shows("signing in was cancelled")
        await screen.press("R")
        await screen.shows("Password for box")
        await screen.press("p", "w", "enter")
        await screen.shows("Far away")

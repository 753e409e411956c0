import time
from functools import partial

from deck.app.controllers.feeds.collectors import Collectors
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.model.search import Hit, Kind, Match
from deck.widgets.state import DeckState
from tests.support.claude import Transcript
from tests.support.screens import screen_of

DAY = 86_400


def screen_of_a_day(size=(140, 30)):
    collectors = partial(Collectors, watch=Watch(time.time() - DAY))
    return screen_of(DeckState(Config.load()), collectors, size=size)


def history(home):
    Transcript.root(home, "new", start=time.time() - 600).prompt("Today's work").reply("A heron at last")
    old = Transcript.root(home, "old", start=time.time() - 90 * DAY).prompt("Count the birds")
    for number in range(40):
        output = [f"line {line}" for line in range(60)] + ["one Heron_nest"] * (number == 9)
        old.result(old.call(arguments={"command": f"count {number}"}), "\n".join(output))
    old.reply("All counted")


async def test_enter_opens_an_old_transcript_at_the_hit_and_escape_leads_back(home):
    history(home)
    async with screen_of_a_day() as screen:
        await screen.shows("Today's work")
        await screen.press("ctrl+f", *"heron")
        await screen.shows("2 agents", "A heron at last", "one Heron_nest")
        assert screen.text.index("A heron at last") < screen.text.index("one Heron_nest")
        await screen.press("down")
        await screen.shows("All counted")  # in the preview
        await screen.press("enter")
        await screen.shows("/heron: 1 found", "one Heron_nest", "count 10")
        await screen.press("escape")
        await screen.shows("2 agents")
        await screen.press("escape")
        await screen.until(lambda: "Count the birds" not in screen.text)
        assert (screen.state.selected, screen.state.window) == ("claude:new", DAY)


async def test_a_hit_at_the_end_shows_what_led_to_it_and_offers_to_resume(home):
    Transcript.root(home, start=time.time() - 60).prompt("Watch").reply().prompt("And now?").reply("An egret")
    async with screen_of_a_day() as screen:
        await screen.shows("Watch")
        await screen.press("ctrl+f", *"egret")
        await screen.shows("1 agent")
        await screen.press("enter")
        await screen.shows("/egret: 1 found", "And now?", "ctrl+r resume")


async def test_one_more_key_resumes(home):
    history(home)
    async with screen_of_a_day() as screen:
        await screen.shows("Today's work")
        await screen.press("ctrl+f", *"_nest")
        await screen.shows("1 agent", "All counted")
        await screen.press("ctrl+r")
        await screen.shows("Resume Count the birds")


async def test_the_filter_leads_to_search(home):
    history(home)
    async with screen_of_a_day() as screen:
        await screen.shows("Today's work")
        await screen.press("/", *"_nest")
        await screen.shows("No agent matches", "ctrl+f search all history")
        await screen.press("ctrl+f")
        await screen.shows("one Heron_nest")
        assert not screen.state.filter


async def test_it_finds_what_was_just_written_and_names_a_mistake(home):
    root = Transcript.root(home, start=time.time() - 60).prompt("Watch")
    async with screen_of_a_day(size=(34, 20)) as screen:
        await screen.shows("Watch")
        await screen.press("ctrl+f", *"egre")
        await screen.shows("Nothing was found")
        assert screen.state.selected is None
        root.reply("An egret")
        await screen.press("t")
        await screen.shows("An egret")
        await screen.press(*" status:done")
        await screen.shows("An egret", "1 agent")
        await screen.press(*" -status:done")
        await screen.shows("Nothing was found")
        await screen.press(*" in:x")
        await screen.shows("in: takes")
        await screen.press("ctrl+u")
        await screen.shows("a phrase")


async def test_late_hits_do_not_move_the_chosen_row(home):
    def match(name, *snippets):
        return Match(name, [Hit(1e9, Kind.REPLY, snippet) for snippet in snippets], label=name)

    history(home)
    async with screen_of_a_day() as screen:
        await screen.shows("Today's work")
        await screen.press("ctrl+f")
        hits = screen.app.screen.hits
        hits.show([match("a", "first hit"), match("b", "second hit")])
        await screen.press("down")
        await screen.shows(">  reply    second hit")
        row = screen.text.split("\n").index(screen.line_with("second hit"))
        hits.show([match("c", "better hit"), match("a", "first hit", "another"), match("b", "second hit")])
        await screen.shows("better hit")
        assert screen.text.split("\n")[row].startswith(">  reply    second hit")

from tests.support.claude import Transcript
from tests.support.running import deck_json
from tests.support.screens import live_screen


def test_every_host_is_searched_and_one_that_is_down_is_named(network, home):
    Transcript.root(home, "here").prompt("a heron")
    there = Transcript.root(network.host("box").home, "there").prompt("Go")
    there.result(there.call(), "x " * 300_000 + "鷺 heron")
    network.host("bare", deck=False)
    report = deck_json("search", "heron", "--host", "box")
    assert [(one["id"], one["host"]) for one in report["agents"]] == [
        ("claude:here", "local"),
        ("claude:there", "box"),
    ]
    assert report["complete"]
    report = deck_json("search", "鷺", "--host", "box", "--host", "bare")
    assert ([hit["agent"] for hit in report["hits"]], report["complete"]) == (["claude:there"], False)
    assert report["incomplete_because"][0].startswith("bare was not searched: ")


async def test_the_screen_opens_a_hit_on_another_host(network, home):
    there = Transcript.root(network.host("box").home, "there").prompt("Go")
    there.result(there.call(), "line\n" * 200 + "a heron").reply()
    (config := home / ".config/deck/config.toml").parent.mkdir(parents=True, exist_ok=True)
    config.write_text('[hosts]\nnames = ["box"]\n')
    async with live_screen() as screen:
        await screen.shows("Go")
        await screen.press("ctrl+f", *"heron")
        await screen.shows("1 agent", "@box", "a heron")
        await screen.press("enter")
        await screen.shows("/heron: 1 found", "a heron")

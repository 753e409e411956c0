"""The screen on the real collector, used as a person would."""

import os
import re
import time

import pytest

from deck.config.file import ConfigError
from tests.support.claude import Transcript
from tests.support.running import eventually
from tests.support.screens import NARROW, live_screen


def now_root(home, name="root", **options):
    return Transcript.root(home, name, start=time.time() - 40, **options)


async def test_with_no_agents_it_says_where_it_looked_and_offers_the_demo(home):
    async with live_screen(size=(200, 40)) as screen:
        await screen.shows("deck demo", "not on this machine:", "claude,")
        await screen.settle()
        assert screen.text.splitlines()[-1].strip() == "ctrl+f search   ctrl+n new   ? help"


async def test_it_does_not_say_that_no_agents_run_on_a_host_that_it_cannot_read(monkeypatch):
    async with live_screen(size=(200, 40)) as screen:
        await screen.shows("No agents are running")
        state = screen.app.state
        monkeypatch.setattr(state.hosts.connections["local"], "down_since", time.time() - 5)
        monkeypatch.setattr(state.hosts.connections["local"], "failure", "it crashed")
        state.changed()
        await screen.shows("No agents were found, but deck cannot read local.")


@pytest.mark.parametrize("size", [(120, 34), NARROW])
async def test_one_blocked_subagent_among_twenty_sessions_shows_without_a_key(home, size):
    roots = [now_root(home, f"s{number:02}").prompt(f"Session {number}") for number in range(20)]
    for pid, root in enumerate(roots):
        root.call("Agent")
        root.run_as(os.getpid()).rename(home / f".claude/sessions/{pid}.json")
    roots[-1].spawn("a1").spawn("a2", "Migrate schema").call("Bash", {"command": "alembic upgrade head"})
    (home / ".claude/sessions/19.json").unlink()
    roots[-1].run_as(os.getpid(), "waiting", waitingFor="permission prompt")
    async with live_screen(size=size) as screen:
        for text in ("▲ Migrate schema", "alembic upgrade head"):
            await screen.until(lambda text=text: text in screen.text.partition("───")[0])
        await screen.until(lambda: screen.state.hosts.complete)
        await screen.press("n")
        assert screen.state.agent.label == "Migrate schema"
        await screen.press("h", "h", "h", "h")
        assert "▲1" in screen.line_with("▸ Session 19")  # its folded ancestor shows it


async def test_an_agent_spawns_works_and_returns(home):
    root = now_root(home).prompt("Fix the cart")
    root.run_as(os.getpid())
    async with live_screen() as screen:
        await screen.shows("Fix the cart")
        child = root.spawn("a1", "Find callers")
        call = child.call("Grep", {"pattern": "retry("}, tokens=(0, 0, 48_000, 0))
        await screen.shows("└─ Find callers")
        await screen.until(lambda: re.match(r" ● .*Grep retry\(.*24%", screen.line_with("└─ Find callers")))
        child.result(call).reply()
        await eventually(lambda: screen.line_with("└─ Find callers").split()[0] == "✓")


async def test_the_reader_fetches_bodies_follows_and_searches(home):
    root = now_root(home).prompt("First line\n\n" + "long " * 200 + "\nThe prompt's very end")
    for number in range(30):
        root.result(root.call(), "\n".join(f"row {number}.{line}" for line in range(40)))
    async with live_screen() as screen:
        await screen.shows("First line")
        await screen.press("enter")
        await screen.shows("▸ Bash  make test")
        assert "row 29." not in screen.text
        root.reply("Fresh words\nin two lines")
        await screen.shows("   in two lines")
        await screen.press("g")
        await screen.shows("The prompt's very end")
        await screen.press("/", *"ROW 7.38", "enter")
        await screen.shows("row 7.38", "1 found")
        await screen.press("escape", "escape")
        assert "AGENT" in screen.text


async def test_escapes_and_markup_stay_text_everywhere(home):
    hostile = "[bold red]x[/] \x1b]52;c;AAAA\x07 \u202e"
    now_root(home).prompt(hostile).call("Bash\x1b[2J", {"command": hostile})
    async with live_screen() as screen:
        await screen.shows("[bold red]x[/]")
        for key in ("1", "2", "3", "4", "5", "d", "enter"):
            await screen.press(key)
            assert "[bold red]" in screen.text
            assert screen.text.replace("\n", "").isprintable()


async def test_a_bad_line_is_counted_and_can_be_looked_at(home):
    now_root(home).prompt().append(b"garbage\n").reply()
    async with live_screen() as screen:
        await screen.shows("! 1 problem")
        await screen.press("!")
        assert "line 2: not a JSON record" in screen.text


async def test_pausing_keeps_collecting_and_still_counts_who_needs_you(home):
    root = now_root(home).prompt("Fix the cart").reply()
    async with live_screen() as screen:
        await screen.shows("Fix the cart")
        await screen.press("space")
        root.clock[0] = time.time()
        root.prompt("More").spawn("a1", "Latecomer").call("AskUserQuestion", {"question": "Euros?"})
        await screen.shows("▲ 1 needs you now", "PAST")
        assert "PAST" in screen.text.splitlines()[0]
        assert "└─ Latecomer" not in screen.text
        await screen.shows("upcoming")
        await screen.press("L")
        assert "└─ Latecomer" in screen.text


async def test_keys_can_be_rebound_and_a_mistake_names_its_fix(home):
    (config := home / ".config/deck/config.toml").parent.mkdir(parents=True)
    config.write_text('[keys.bind]\nhelp = "f1"\n')
    async with live_screen() as screen:
        await screen.press("?")
        assert "The loop" not in screen.text
        await screen.press("f1")
        assert "The loop" in screen.text
    config.write_text('[keys.bind]\nhelb = "f1"\n')
    with pytest.raises(ConfigError, match=r"keys\.bind\.helb: no such action\. Did you mean 'help'"):
        async with live_screen():
            pass

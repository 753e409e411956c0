"""Tree, the ledger and Waves on several days of finished work."""

import re
from datetime import datetime
from math import inf

import pytest

from deck.model import events as e
from deck.model.status import Status
from deck.model.tokens import Tokens
from deck.present.agent_filter import AgentFilter
from deck.present.timeline import subtree_lines
from deck.present.timeline.subtree_lines import SubtreeLines
from deck.widgets.state import DeckState
from tests.support.runs import World
from tests.support.screens import NARROW, screen_of

DAY = 86_400


def history():
    world = World(datetime(2026, 3, 2, 9).timestamp())
    world.agent("Slim images", "infra", "codex").end(Status.FAILED, "the disk is full")
    world.t += DAY
    cart = world.agent("Fix rounding", branch="cents", context_window=1000)
    cart.emit(e.Response, 901, "priced", Tokens(930)).emit(e.FileChange, 902, "src/cart.py", 31, 5)
    cart.did("Bash", "pytest", failed=True, took=400)
    cart.spawn("Check tax").emit(e.FileChange, 903, "tax.py", 9, 2).end()
    cart.emit(e.Reply, "[Totals](cart.py) **now** round once.").end()
    world.t += DAY
    docs = world.agent("Docs pass", "site", context_window=1000).emit(e.Response, 904, "priced", Tokens(100))
    docs.emit(e.Delivery, 905, e.HUMAN, "PROMPT", "And the index").emit(e.Receipt, 905, "it answered you")
    docs.emit(e.Delivery, 906, cart.id, "MESSAGE", "Hello").emit(e.Receipt, 906, "it answered a peer")
    docs.emit(e.Reply, "The links work.").end()
    world.t += 7200
    return world


def on_screen(world, size=(200, 40)):
    return screen_of(DeckState(fleet=world.fleet, now=lambda: world.t, step=True, window=inf), size=size)


def titles(screen):
    return [root.label for root in screen.state.roots]


async def test_rows_say_what_was_done_under_the_day_that_it_ended():
    async with on_screen(history()) as screen:
        order = "Today.*Docs pass.*Yesterday.*Fix rounding.*Monday 2 March.*Slim images"
        assert re.search(order, screen.text, re.DOTALL)
        row = screen.line_with("▾ Fix rounding")
        assert re.search(r"shop +cents +claude .*Totals now round once\. +09:06 !93% +\+40 −7", row)
        assert row.index("shop") == screen.line_with("Slim images").index("infra")
        [failed] = (line for line in screen.app.main.view.lines if any("Slim" in span.text for span in line))
        assert not any(screen.state.colours.style(span.look).bold for span in failed)


async def test_a_narrow_pane_keeps_the_context_mark_and_shows_what_it_is_sorted_by():
    async with on_screen(history(), NARROW) as screen:
        assert "!93%" in screen.line_with("Fix rounding")
        await screen.press(*"SSSS")
        assert (screen.state.sort, titles(screen)) == (
            "context",
            ["Fix rounding", "Docs pass", "Slim images"],
        )
        await screen.press("S")
        assert titles(screen)[0] == "Fix rounding"
        assert "+40 −7" in screen.line_with("▾ Fix")


async def test_a_click_on_a_heading_sorts():
    async with on_screen(history()) as screen:
        await screen.click("CHANGES")
        assert titles(screen)[0] == "Fix rounding"


async def test_paging_through_day_headings_skips_no_row_and_keeps_the_cursor_in_view():
    world = World()
    for number in range(30):
        world.agent(f"job{number:02}").end()
        world.t += DAY * (number % 3)
    async with on_screen(world, (80, 20)) as screen:
        seen = set()
        for _ in range(12):
            seen |= set(re.findall(r"job\d\d", screen.text))
            await screen.press("pagedown")
            assert screen.state.agent.label in screen.text
        assert len(seen) == 30


async def test_the_ledger_follows_the_selection_and_leaves_out_receipts_for_your_prompts():
    async with on_screen(history()) as screen:

        def ledger():
            return "\n".join("".join(span.text for span in line) for line in screen.app.main.ledger.lines)

        assert "it answered a peer" in ledger()
        assert "And the index" in ledger()
        assert "it answered you" not in ledger()
        await screen.press("j")
        assert "round once" in ledger()
        assert "The links work" not in ledger()
        await screen.press("ctrl+l")
        assert "The links work" in ledger()


@pytest.mark.parametrize("most_merged", [0, 48])
def test_a_subtree_has_the_same_lines_as_in_the_fleets_ledger(most_merged, monkeypatch):
    monkeypatch.setattr(subtree_lines, "MOST_MERGED", most_merged)
    world = history()
    top = world.frame().get("claude:Fix rounding")
    lines, ids = SubtreeLines(world.fleet, top), {agent.id for agent in top.walk()}
    for t in (-inf, top.started + 5, inf):
        assert list(lines.back_from(t)) == list(world.fleet.ledger.lines.back_from(t, ids))
        assert list(lines.on_from(t)) == list(world.fleet.ledger.lines.on_from(t, ids))


async def test_waves_shows_the_selected_family_with_its_turns_and_failed_calls():
    async with on_screen(history(), (120, 21)) as screen:
        await screen.press("j", "2")
        await screen.shows("Check tax", "turn 1", "↑ Docs pass", "↓ Slim images")
        assert "×" in screen.line_with("Fix rounding")
        assert (screen.text.count("Docs pass"), screen.text.count("Slim images")) == (1, 1)
        await screen.press("j", "j")
        await screen.shows("↑ Fix rounding")
        assert "Check tax" not in screen.text


async def test_the_ticks_of_a_long_run_are_round_minutes():
    actor = (world := World(datetime(2026, 3, 2, 9, 1, 7).timestamp())).agent()
    for _ in range(200):
        actor.did(took=10)
    actor.end()
    async with on_screen(world, (120, 21)) as screen:
        await screen.press("2")
        await screen.shows("╷")
        assert screen.line_with("╷").split()[-3:] == ["╷09:25", "╷09:30", "╷09:35"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [("file:cart.py", {"Fix rounding"}), ("file:TAX", {"Fix rounding", "Check tax"}), ("file:none", set())],
)
def test_the_filter_finds_who_changed_a_file(text, labels):
    frame = history().frame()
    assert {frame.get(one).label for one in AgentFilter(text).kept(frame.roots)} == labels


async def test_an_unknown_field_is_named():
    async with on_screen(history()) as screen:
        await screen.press("/", *"brnch:cents", "enter")
        await screen.shows("There is no field 'brnch'. Did you mean 'branch'?")

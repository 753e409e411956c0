"""What must stay readable, and be told apart, at any size."""

from functools import partial

import pytest

from deck.app.controllers.limits import Limits
from deck.model import events as e
from deck.model.limits import LimitReading
from deck.model.origin import Origin
from deck.model.status import PromptKind, Status
from deck.present import units
from deck.widgets.kit.colours import ColourScheme, to_ascii
from deck.widgets.kit.diff import path_spans
from deck.widgets.kit.line import width_of
from tests.support.prompts import Desk
from tests.support.screens import NARROW, scene_screen


async def test_every_choice_of_a_question_shows_in_a_side_pane():
    desk = Desk()
    desk.finish("one")
    async with desk.screen(size=NARROW) as screen:
        await screen.press("Y")
        await screen.shows("i id", "c resume command", "n no")


async def test_the_tree_marks_a_result_until_it_is_seen():
    desk = Desk()
    desk.finish("Round totals")
    async with desk.screen() as screen:
        assert screen.line_with("Round totals").startswith("◆✓")
        await screen.press("U")
        assert screen.line_with("Round totals").startswith(" ✓")


async def test_the_inbox_counts_what_the_header_does():
    desk = Desk()
    desk.finish("older")
    desk.finish("newer")
    async with desk.screen() as screen:
        await screen.press("7", "enter", "escape")
        await screen.shows("1 to review", "TO REVIEW  1")


async def test_a_long_project_gives_way_to_its_host_and_a_command_needs_no_tool_name():
    desk, agent = Desk(view="inbox"), "codex:far"
    t = desk.state.now() - 9
    events = [
        e.Profile(t, agent, e.Role.MAIN, cwd="/srv/the-whole-shop-front-and-back"),
        e.Label(t, agent, "Far"),
        e.ToolCall(t + 1, agent, 1, "exec_command", "make deploy", kind=e.ToolKind.SHELL),
        e.StatusChange(t + 2, agent, Status.BLOCKED, "a prompt"),
    ]
    desk.asked["Far"] = {"kind": "permission"}
    desk.state.fleet.add(Origin("gpu", "codex", "far"), events)
    async with desk.screen() as screen:
        assert "…@gpu  $ make deploy" in screen.line_with("Far")
        await screen.press("1")
        assert "…@gpu" in screen.line_with("wants to run")


async def test_a_narrow_inbox_has_no_ellipsis_in_place_of_a_column():
    desk = Desk(view="inbox")
    desk.finish("A title of 24 characters")
    async with desk.screen(size=NARROW) as screen:
        assert "…" not in screen.line_with("A title of")


async def test_a_side_pane_says_that_a_plan_asks_and_not_which_tool_holds_it():
    desk = Desk()
    call = partial(e.ToolCall, key=1, name="ExitPlanMode", summary="Cache", waits=e.Waits.HUMAN)
    desk.asked["Pages"] = {"kind": PromptKind.PLAN, "plan": "Cache"}
    desk.add("Pages", e.Request, partial(call, kind=e.ToolKind.PLAN))
    async with desk.screen(size=NARROW) as screen:
        await screen.shows("asks")
        assert "ExitP" not in screen.text


async def test_a_long_list_gets_half_the_rows_above_the_preview():
    desk = Desk()
    for number in range(30):
        desk.finish(f"job {number}")
    async with desk.screen(size=(80, 24)) as screen:
        assert screen.text.count("All done.") >= 9


async def test_a_page_offers_only_its_own_keys_and_has_no_live_timeline():
    desk = Desk()
    desk.finish("one")
    async with desk.screen() as screen:
        assert "┃ LIVE" in screen.text
        await screen.press("?")
        assert screen.text.split("\n")[-1] == " esc back   ? help"
        assert "┃ LIVE" not in screen.text


async def test_failed_agents_and_failed_runs_are_named():
    async with scene_screen("demo", 999, size=(200, 40), view="insights") as screen:
        await screen.shows("Bottlenecks")
        assert "failed agent" in screen.text.split("\n")[0]


async def test_a_side_pane_says_how_old_the_reading_of_a_limit_is():
    desk = Desk()
    now = desk.state.now()
    desk.state.fleet.limits.take("local", [LimitReading(now - 1230, "codex", 300, 62, now + 3600, "codex")])
    async with desk.screen(Limits, size=NARROW) as screen:
        await screen.press("%")
        await screen.shows("62%", "read 20m ago")


async def test_the_timeline_names_the_day_that_it_began_on():
    desk = Desk()
    desk.finish("one")
    earlier = desk.state.now() - 2 * 86_400
    desk.state.fleet.add(Origin("local", "claude", "old"), [e.Reply(earlier, "claude:one", "Earlier")])
    async with desk.screen() as screen:
        assert screen.line_with("┃ LIVE").startswith(f" {units.day_of(desk.state.start):%a} ")


async def test_without_colour_the_palette_shows_its_choice_and_a_prompt_its_cursor(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    desk = Desk()
    desk.finish("one")
    async with desk.screen() as screen:

        def underlined():
            return "".join(s.text for strip in screen.strips() for s in strip if s.style.underline)

        await screen.press(":")
        await screen.until(lambda: "Next agent that needs you" in underlined())
        await screen.press(*"rev")
        await screen.until(lambda: "Review " in underlined())
        await screen.press("escape", "/", *"-zz")
        [row] = [strip for strip in screen.strips() if "/ -zz" in strip.text]
        assert any(segment.style.reverse for segment in row)


async def test_a_line_of_typing_drops_its_hint_when_the_screen_narrows():
    async with Desk().screen() as screen:
        screen.app.main.ask("search", lambda text: None, text="timeout", hint="enter read   ctrl+r resume")
        await screen.shows("enter read")
        screen.terminal.resize(NARROW)
        await screen.until(lambda: screen.text.split("\n")[-1] == " search timeout")


async def test_a_replay_says_so_in_a_side_pane():
    async with scene_screen("demo", 40, size=NARROW) as screen:
        assert "REPLAY" in screen.text.split("\n")[0]


async def test_the_end_of_a_replay_shows_no_limit_that_was_read_later():
    async with scene_screen("demo", 40, size=(200, 40)) as screen:
        end = screen.state.end
        screen.state.fleet.limits.take(
            "local", [LimitReading(end + 999, "late", 300, 97, end + 3600, "codex")]
        )
        await screen.press("L")
        assert "97%" not in screen.text.split("\n")[0]


async def test_a_low_wide_graph_spends_its_width_on_names():
    async with scene_screen("demo", 40, size=(160, 32), view="graph") as screen:
        assert "Survey timeouts" in screen.text.partition("ledger")[0]


async def test_the_help_cuts_no_key():
    async with Desk().screen(size=(200, 90)) as screen:
        await screen.press("?")
        await screen.shows("pagedown ctrl+d")


def test_in_ascii_a_bar_differs_from_its_track_and_no_mark_reads_as_unknown():
    assert to_ascii("██░░ ↳ “it’s”") == """##.. > "it's\""""


def test_in_the_terminal_s_colours_finished_work_is_not_the_dimmest_text():
    style = ColourScheme("terminal").style
    assert style("faint").dim and not style("muted").dim


def test_in_the_terminal_s_colours_a_match_stands_out_from_its_selected_row():
    style = ColourScheme("terminal").style
    assert style("match selected") != style("selected")


@pytest.mark.parametrize("path", ["設定/設定/設定/設定/cart.py", "src/deep/er/設定設定.py"])
def test_a_path_of_wide_characters_keeps_its_name(path):
    spans = path_spans(path, 16)
    assert width_of(spans) <= 16 and spans[-1].text == path.rpartition("/")[2]

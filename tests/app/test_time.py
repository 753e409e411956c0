"""What the screen shows at the playhead, and how its cursors hold while time moves."""

import asyncio
import time
from math import inf

from deck.app.controllers.alerts import Alerts
from deck.app.launch import make_app
from deck.model.events import Refusal
from deck.widgets.state import DeckState
from tests.support.claude import Transcript
from tests.support.running import eventually
from tests.support.screens import NARROW, live_screen, scene_screen


async def seek(screen, offset):
    screen.state.seek(screen.state.start + offset)
    await screen.settle()


async def test_a_long_recording_can_be_painted_before_the_first_drawing(monkeypatch):
    async with scene_screen("demo", 0) as screen:
        fleet, (start, _) = screen.state.fleet, screen.state.span
    state = DeckState(fleet=fleet, span=(start, start + 3600))
    state.playhead.seek(start)
    app = make_app(state)
    monkeypatch.setattr("deck.app.frame_loop.FrameLoop.run", lambda loop: asyncio.Event().wait())
    async with app.run_test():
        assert "1x" in "".join(strip.text for strip in app.screen._compositor.render_strips())


async def test_insights_holds_nothing_later_than_the_playhead():
    async with scene_screen("demo", 55, view="insights") as screen:
        await screen.shows("tool:edit")
        screen.state.seek(screen.state.start + 0.5)
        await screen.settle()
        assert "tool:edit" not in screen.text
        await eventually(lambda: "Mining…" not in screen.text)
        assert "tool:edit" not in screen.text
        await screen.press("L")
        await screen.shows("tool:edit")


async def test_the_graph_is_framed_for_the_nodes_that_exist():
    async with scene_screen("demo", 0.3, view="graph", size=(80, 16)) as screen:
        assert " you " in screen.text.partition("───")[2]
        assert "folded" not in screen.text


async def test_the_alert_list_holds_nothing_later_than_the_playhead(home):
    root = Transcript.root(home, start=time.time() - 200).prompt()
    for _ in range(40):
        root.result(root.call(), "no", error=True)
    async with live_screen(Alerts) as screen:
        await screen.shows("Fix the cart")
        await screen.press("W")
        await screen.shows("⚑ loop")
        await screen.press("r")
        assert "No alerts" in screen.text


async def test_the_cursor_survives_a_seek_to_before_its_agent_began():
    async with scene_screen("demo", 40) as screen:
        await screen.click("Find callers   ")
        await screen.press("r")
        assert "It had not started yet" in screen.text
        await seek(screen, 40)
        assert screen.app.main.view.rows.current.agent.label == "Find callers"


async def test_the_chosen_refusal_and_signal_keep_their_places_as_others_arrive():
    async with scene_screen("demo", 0, view="signals", size=(140, 30)) as screen:
        state, view = screen.state, screen.app.main.view
        first, second, third, *_ = (e for e in state.ledger.troubles.on_from(-inf) if type(e) is Refusal)
        await seek(screen, second.t - state.start + 0.01)
        await screen.press("j")
        await seek(screen, third.t - state.start + 0.01)
        assert first.why[:20] in "".join(span.text for line in view.lines[:5] for span in line)

        def chosen():
            marked = ((y, line) for y, line in enumerate(view.lines) if "selected" in line[-1].look)
            return next((y, line[-1].target) for y, line in marked)

        await seek(screen, 20)
        await screen.press("l", "j", "j")
        before, count = chosen(), len([one for one in state.fleet.signals() if one.t <= state.clock])
        await seek(screen, 30)
        assert len([one for one in state.fleet.signals() if one.t <= state.clock]) > count
        assert chosen() == before


async def test_a_side_pane_shows_every_stage_of_a_signal():
    async with scene_screen("demo", 40, view="signals", size=NARROW) as screen:
        assert "↓ more" in screen.text
        await screen.press("l")
        assert {"sent", "delivered", "read"} <= {line.split()[0] for line in screen.text.splitlines() if line}


async def test_another_day_is_named(home):
    start = time.time() - 5 * 86_400
    Transcript.root(home, start=start).prompt().reply()
    day = time.strftime("%m-%d", time.localtime(start + 1))
    async with live_screen() as screen:
        await screen.shows("⇠ PROMPT")
        assert day in screen.line_with("⇠ PROMPT")
        await screen.press(",")
        assert day in screen.line_with("PAST")


async def test_signals_lists_the_refusals_that_the_header_counts(home):
    for name, lasts in (("long", True), ("over", False)):
        root = Transcript.root(home, name, start=time.time() - 3 * 86_400).prompt()
        root.reply(f"Not in {name}.", stop="refusal")
        if lasts:
            root.clock[0] = time.time() - 60
            root.prompt("Again").reply()
    async with live_screen(view="signals") as screen:
        await screen.shows("⊘ 2 refusals")
        await screen.press("w")
        shown = screen.text.partition("ledger")[0]
        assert shown.count("⊘ 1 refusal") == 2
        assert ("Not in long." in shown, "Not in over." in shown) == (True, False)


async def test_the_ledger_names_the_call_that_failed(home):
    root = Transcript.root(home).prompt()
    failing, other = root.call("Bash", {"command": "make lint"}), root.call("Read", {"file_path": "a.py"})
    root.result(other).result(failing, error=True)
    async with live_screen() as screen:
        await screen.shows("✗ Bash failed  make lint")


async def test_no_spark_covers_a_label_in_the_graph():
    async with scene_screen("demo", 0, view="graph", size=(80, 24)) as screen:
        for tenth in range(10, 200, 2):
            screen.state.seek(screen.state.start + tenth / 10)
            await screen.settle()
            spans = [span for line in screen.app.main.view.lines for span in line]
            assert not [span for span in spans if span.text == "✦" and span.target]

"""Keys, reactives and screens work as in any Textual app."""

import pkgutil
from importlib import import_module

import pytest
from textual import events
from textual.actions import parse
from textual.dom import DOMNode
from textual.widgets import TextArea

import deck.app
import deck.widgets
from deck.app.screen import DeckScreen
from deck.config.file import Config
from deck.widgets.actions import ACTIONS, bound_actions
from deck.widgets.panel import Panel
from deck.widgets.panels.header import Header
from deck.widgets.view_table import VIEWS
from tests.support.screens import WIDE, click_at, scene_screen


def test_every_action_is_bound_to_a_method():
    taken = set()
    for package in (deck.app, deck.widgets):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            for kind in vars(import_module(found.name)).values():
                if isinstance(kind, type) and issubclass(kind, DOMNode):
                    for name in bound_actions(kind):
                        assert hasattr(kind, f"action_{parse(ACTIONS[name].call)[1]}"), (kind, name)
                        taken.add(name)
    assert taken == set(ACTIONS)


async def test_keys_can_be_swapped_taken_and_unbound():
    bind = {"view_waves": "3", "view_seats": "2", "view_graph": "j", "view_signals": ",", "detail": []}
    async with scene_screen("demo", 40, config=Config({"keys": {"bind": bind}})) as screen:
        for key, view in (("3", "waves"), ("2", "seats"), ("j", "graph"), (",", "signals"), ("4", "signals")):
            await screen.press(key)
            assert screen.state.view == view
        await screen.press("1", "d")
        assert screen.app.main.overlay is None


async def test_a_key_counts_by_its_character_whatever_the_terminal_calls_it():
    async with scene_screen("demo", 40) as screen:
        screen.app.post_message(events.Key("shift+slash", "?"))
        await screen.shows("Next agent that needs you")


async def test_the_ledger_keeps_the_keys_while_the_user_is_in_another_window():
    async with scene_screen("demo", 40) as screen:
        await screen.press("tab")
        before = screen.strips()
        await screen.send("\x1b[O")
        assert (screen.app.focused, screen.strips()) == (screen.app.main.ledger, before)


async def test_a_prompt_keeps_every_key_and_a_whole_paste():
    async with scene_screen("demo", 40) as screen:
        await screen.send("/q\t\x10\x1b[B\x1b[200~one\rtwo\x1b[201~")
        await screen.click("Waves")
        await screen.press("2", "enter")
        assert (screen.state.filter.text, screen.app.focused) == ("qone two2", screen.app.main.view)


async def test_neither_a_stray_click_nor_a_tiny_screen_takes_the_keys_away():
    async with scene_screen("demo", 40) as screen:
        await screen.send(click_at(500, 500) + "/a" + click_at(500, 500) + "b")
        for size in ((2, 1), WIDE):
            screen.terminal.resize(size)
            await screen.until(lambda size=size: screen.app.screen.size == size)
            await screen.press("2")
        assert (screen.state.filter.text, screen.state.view) == ("ab22", "tree")


async def test_a_click_on_a_prompt_that_has_just_closed_does_not_take_the_keys():
    async with scene_screen("demo", 40) as screen:
        await screen.press("/")
        await screen.send("\r" + click_at(20, WIDE[1] - 1) + "2")
        await screen.shows("spawn")


async def test_setting_a_reactive_repaints_those_that_watch_it(monkeypatch):
    async with scene_screen("demo", 40) as screen:
        state, drawn = screen.state, []
        with monkeypatch.context() as patch:
            patch.setattr(Header, "prepare", drawn.append, raising=False)
            state.selected = next(one.id for one in state.frame.agents() if one.label == "Find callers")
            await screen.shows("Add retries › Review patch ›")
        assert not drawn
        state.time = state.start + 12
        await screen.shows("12.00s / 60s")
        state.view = "waves"
        await screen.shows("spawn")


@pytest.mark.parametrize("view", VIEWS)
async def test_drawing_changes_no_state_and_starts_nothing(view):
    async with scene_screen("demo", 40, view=view) as screen:
        state, app = screen.state, screen.app
        await screen.press("enter", "escape")
        state.selected = None
        before = (state.revision, state.time, set(app.workers), list(state.schedule.drawings))
        for panel in app.query(Panel):
            waiting = panel.message_queue_size
            panel.draw(90, 20)
            assert panel.message_queue_size == waiting
        assert (state.revision, state.time, set(app.workers), list(state.schedule.drawings)) == before
        assert state.selected is None


async def test_another_screen_can_hold_a_panel_beside_a_text_area():
    class Remarks(DeckScreen):
        AUTO_FOCUS = "TextArea"
        BINDINGS = (("escape", "dismiss"),)

        def compose(self):
            yield from (Header(self.state), TextArea(), self.footer)

    async with scene_screen("demo", 40) as screen:
        screen.app.push_screen(Remarks(screen.state))
        await screen.settle()
        await screen.send("quit 2\rj")
        await screen.shows("MOCK DATA", "quit 2")
        assert screen.app.screen.query_one(TextArea).text == "quit 2\nj"
        await screen.press("escape", "2")
        await screen.shows("spawn")

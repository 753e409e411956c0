"""The app: turns keys into actions, and changes of state into drawings."""

import asyncio
import os
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import Any, TypeVar

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.app import App
from textual.color import Color
from textual.filter import LineFilter

from deck.app.actions import FOOTER
from deck.app.feature import Feature
from deck.app.input_queue import InputQueue
from deck.app.keymap import Keymap
from deck.app.layout import Layout
from deck.app.shutdown import exit_on_signals
from deck.model.text import clean_block
from deck.widgets.footer import Footer, Hint
from deck.widgets.palette import Palette, to_ascii
from deck.widgets.state import DeckState

F = TypeVar("F", bound=Feature)

SHORTEST_FRAME = 1 / 60
DRAWING_SHARE = 0.16  # of the time, at most, while news keeps coming


class AsciiFilter(LineFilter):
    """For Textual's own widgets. deck's panels get the same from their palette."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(to_ascii(text), style, control) for text, style, control in segments]


class DeckApp(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False  # it is opened from the table of actions, like everything else
    CSS = "CommandPalette SearchIcon { display: none; }"

    def __init__(self, state: DeckState, features: Iterable[Callable[["DeckApp"], Feature]]) -> None:
        super().__init__(ansi_color=None if state.palette.colour else True)
        self.state, self.keymap = state, Keymap(state.config)
        state.changed, state.act, state.key_for = self._changed, self.act, self.keymap.key_for
        self.panels = Layout(state, Footer(state, self._hints))
        # The last of these gets every key and paste, in place of the actions: a terminal, or a question.
        self.grabs: list[Callable[[events.Key | events.Paste], None]] = []
        self.input = InputQueue(self, self._deliver)
        self.stale = False  # the state has changed since the last drawing
        self.lent = False  # another program has the terminal
        self.parts = [make(self) for make in features]
        self._ascii = [AsciiFilter()] if state.palette.ascii_only else []
        self._drawing: asyncio.TimerHandle | None = None
        self._due, self._rested_at = inf, 0.0
        self.use_palette(state.palette)
        state.refresh()  # Textual may paint before the first drawing
        if state.step:
            self.animation_level = "none"

    def get_default_screen(self) -> Layout:
        return self.panels

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def feature(self, kind: type[F]) -> F:
        return next(feature for feature in self.parts if isinstance(feature, kind))

    def use_palette(self, palette: Palette) -> None:
        self.state.palette, theme = palette, palette.theme()
        self.register_theme(theme)
        self.theme = theme.name

    def on_load(self) -> None:
        """Before the terminal is taken. Leaving in the ordinary way restores it, and ends every child."""
        exit_on_signals(self)

    def on_mount(self) -> None:
        self.run_worker(self.input.run(), group="features")
        for feature in self.parts:
            self.run_worker(feature.run(), group="features")
        self.draw()

    def _fatal_error(self) -> None:
        """Textual would print every local variable, and those hold the text of transcripts."""
        self._exit_renderables.append(Text(clean_block(traceback.format_exc())))
        self._close_messages_no_wait()

    def on_resize(self) -> None:
        self._changed()

    # Actions

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste) and not event.is_forwarded:
            self.input.put(event)
        else:
            await super().on_event(event)

    async def _deliver(self, event: events.Event) -> None:
        self._rested_at = 0.0  # only news waits for its share of the time
        if not isinstance(event, events.Key | events.Paste) or self.screen is not self.panels:
            await super().on_event(event)
            return
        if self.panels.prompt:
            await self.panels.prompt.take(event)
        elif self.grabs:
            self.grabs[-1](event)
        elif isinstance(event, events.Key) and (action := self.keymap.action_for(event.key, event.character)):
            self.act(action)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self.grabs and not self.panels.footer.region.contains_point(event.screen_offset):
            self.act("click_outside")

    def act(self, order: str) -> bool:
        """Take an action, given by its name and perhaps one argument. False if nothing can take it now."""
        name, _, argument = order.partition(" ")
        if (handler := self.handler_for(name)) is None:
            return False
        self.state.message = "", "", 0
        with self.state.faults.contained(f"the action {name}"):
            handler(*[argument] * bool(argument))
        self.draw()
        return True

    def handler_for(self, name: str) -> Callable[..., Any] | None:
        panels = self.panels
        for taker in (panels.active, *([] if panels.overlay else [panels.view]), *self.parts):
            handler: Callable[..., Any] | None = getattr(taker, f"do_{name}", None)
            if handler and getattr(taker, f"can_{name}", lambda: True)():
                return handler
        return None

    def _hints(self) -> list[Hint]:
        hints = []
        for name in ("leave",) if self.grabs else FOOTER:
            if (
                name in self.keymap.actions
                and (key := self.keymap.key_for(name))
                and (do := self.handler_for(name))
            ):
                label = getattr(getattr(do, "__self__", None), f"hint_{name}", self.keymap.actions[name].hint)
                back = self.keymap.key_for(f"{name}_back")
                hints.append((name, f"{back} {key}".strip(), label))
        return hints

    # Drawing

    def _changed(self) -> None:
        self.stale = True
        self._draw_at(self._rested_at)

    def _draw_at(self, when: float) -> None:
        if when < self._due and self.is_running:
            if self._drawing:
                self._drawing.cancel()
            self._due = when
            delay = max(when - time.monotonic(), 0)
            self._drawing = asyncio.get_running_loop().call_later(delay, self.call_next, self.draw)

    def draw(self) -> None:
        if not self.is_running or not self.panels.is_mounted:
            self._due = inf
            return
        began, state = time.monotonic(), self.state
        if self._drawing:
            self._drawing.cancel()
        self._due = -inf  # changes made while drawing are part of this drawing
        state.refresh()
        for feature in self.parts:
            feature.before_drawing()
        self.panels.share_room()
        self.panels.redraw()
        ended, self.stale = time.monotonic(), False
        self._due, self._rested_at = inf, began + max((ended - began) / DRAWING_SHARE, SHORTEST_FRAME)
        self._draw_at(max(ended + state.wake_at - state.now() + 0.002, began + SHORTEST_FRAME))


def choose_palette(theme: str, *, ascii_only: bool) -> Palette:
    """Sixteen colours cannot hold the dark and light themes, so there the terminal's own are used."""
    colour = not os.environ.get("NO_COLOR")
    if theme == "auto":
        many = "256" in os.environ.get("TERM", "") or bool(os.environ.get("COLORTERM"))
        light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
        theme = ("light" if light else "dark") if many else "terminal"
    return Palette(theme if colour else "terminal", colour=colour, ascii_only=ascii_only)

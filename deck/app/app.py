"""The Textual app."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

from rich.segment import Segment
from textual import events
from textual.actions import ActionParseResult
from textual.color import Color
from textual.dom import DOMNode
from textual.filter import LineFilter

from deck.app.controller import Controller
from deck.app.frame_loop import FrameLoop
from deck.app.input_queue import InputQueue
from deck.app.main_screen import MainScreen
from deck.app.shutdown import exit_on_signals
from deck.widgets.actions import bindings
from deck.widgets.kit.colours import THEMES, ColourScheme, to_ascii
from deck.widgets.panel import Panel
from deck.widgets.state import NO_MESSAGE, DeckState
from deck.widgets.textual_private import BaseApp


class AsciiFilter(LineFilter):
    """For Textual's own widgets. deck's panels get the same from their colour scheme."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(to_ascii(text), style, control) for text, style, control in segments]


class DeckApp(BaseApp):
    BINDINGS = bindings("theme", "suspend", "quit")
    CSS_PATH = "deck.tcss"
    ENABLE_COMMAND_PALETTE = False  # DeckScreen opens one made from the table of actions

    def __init__(self, state: DeckState, controllers: Sequence[Controller]) -> None:
        super().__init__(ansi_color=None if state.colours.colour else True)
        self.state = state
        self.main = MainScreen(state, controllers)
        self.input = InputQueue(self, self._deliver)
        self._frames = FrameLoop(state)
        self._ascii = [AsciiFilter()] if state.colours.ascii_only else []
        self.watch(state, "colours", self._use_colours)
        state.update_frames()  # Textual may paint before the first frame
        if state.step:
            self.animation_level = "none"

    def get_default_screen(self) -> MainScreen:
        return self.main

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def on_load(self) -> None:
        """Before the terminal is taken. Leaving in the ordinary way restores it, and ends every child."""
        exit_on_signals(self)

    def on_mount(self) -> None:
        self.set_keymap(self.state.keymap.overrides)
        self.run_worker(self._frames.run())
        self.run_worker(self.input.run())

    # Input

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste) and not event.is_forwarded:
            self.input.put(event)
        elif not isinstance(event, events.AppBlur):  # which would take the focus from every widget
            await super().on_event(event)

    async def _deliver(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            event.key = self.state.keymap.name_of(event)
        with self._timed(event), self._frames.one_frame():
            await super().on_event(event)
            await self.input.wait_until_handled()

    def _timed(self, event: events.Event) -> AbstractContextManager[None]:
        """A double click counts as a key that repeats."""
        if isinstance(event, events.MouseMove):
            return nullcontext()
        if isinstance(event, events.Key):
            return self.state.input.handling(event.time, event.key)
        return self.state.input.handling(event.time, "click" if isinstance(event, events.MouseUp) else "")

    # Actions

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        """An action that is taken clears the footer's message, and has its panel drawn again."""
        message, taken = self.state.message, True
        with self.state.faults.contained(type(default_namespace or self).__name__):
            taken = await super().run_action(action, default_namespace, namespaces)
        if taken and self.state.message is message is not NO_MESSAGE:
            self.state.message = NO_MESSAGE
        if taken and isinstance(default_namespace, Panel):
            default_namespace.invalidate()
        return taken

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "theme" or self.state.colours.colour

    def action_theme(self) -> None:
        colours = self.state.colours
        following = THEMES[(THEMES.index(colours.name) + 1) % len(THEMES)]
        self.state.colours = ColourScheme(following, ascii_only=colours.ascii_only)

    def action_suspend(self) -> None:
        self.action_suspend_process()

    def _use_colours(self, colours: ColourScheme) -> None:
        self.register_theme(theme := colours.theme())
        self.theme = theme.name

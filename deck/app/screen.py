"""What every full screen has: the footer, the palette, dialogs, and the messages that panels post."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from textual.dom import DOMNode
from textual.screen import Screen
from textual.widget import Widget

from deck.widgets import messages
from deck.widgets.actions import ACTIONS, MOST_HINTS, OPPOSITES, bindings, first_taker
from deck.widgets.dialogs.confirm import Confirm
from deck.widgets.panel import Panel, StateWidget
from deck.widgets.panels.footer import Footer, Hint
from deck.widgets.state import DeckState

if TYPE_CHECKING:
    from deck.widgets.dialogs.prompt import Prompt


class DeckScreen(Screen[None], inherit_bindings=False):
    """A subclass composes its widgets, and then `self.footer`."""

    ALLOW_SELECT = False
    BINDINGS = bindings("palette")

    def __init__(self, state: DeckState) -> None:
        super().__init__()
        self.state = state
        self.footer = Footer(state, self.footer_hints)
        self.dialogs: list[Widget] = []  # the last has the focus
        self.prompt: Prompt | None = None  # the dialog that is in the footer's place
        self._focus_after_dialogs: Widget | None = None

    def on_mount(self) -> None:
        for name in ("tick", "selected", "message"):
            self.watch(self.state, name, self.invalidate_layout, init=False)
        self.invalidate_layout()

    def on_resize(self) -> None:
        self.invalidate_layout()

    def invalidate_layout(self) -> None:
        self.state.schedule.in_next_frame(self.share_room)

    def share_room(self) -> None:
        self.set_heights(self.wanted_heights(*self.app.size))

    def set_heights(self, heights: Mapping[Widget, int]) -> None:
        for widget, rows in heights.items():
            if widget.display != (rows > 0):
                widget.display = rows > 0
                if isinstance(widget, Panel):
                    widget.invalidate()
            if rows:
                widget.styles.height = rows

    def wanted_heights(self, width: int, height: int) -> dict[Widget, int]:
        """The heights that depend on content. A widget with no rows is hidden."""
        heights = {
            one: one.wanted_height(width, height) if isinstance(one, Confirm) else 1 for one in self.dialogs
        }
        heights[self.footer] = 0 if self.prompt else self.footer.wanted_height(width, max(height // 4, 1))
        return heights

    # Actions by name, for the footer, the palette and clicks

    def action_takers(self) -> list[DOMNode]:
        """Who may take an action, in order."""
        return list((self.focused or self).ancestors_with_self)

    def taker_of(self, name: str) -> DOMNode | None:
        return first_taker(self.action_takers(), name)

    async def run_named(self, name: str) -> bool:
        taker = self.taker_of(name)
        return taker is not None and await self.app.run_action(ACTIONS[name].call, taker)

    def offered_actions(self) -> tuple[str, ...]:
        """For the footer, the most useful first. The last is always shown."""
        return ()

    def footer_hints(self) -> list[Hint]:
        hints, key_for, takers = [], self.state.key_for, self.action_takers()
        for name in filter(key_for, () if self.dialogs else self.offered_actions()):
            if (taker := first_taker(takers, name)) is not None:
                label = taker.footer_label(name) if isinstance(taker, StateWidget) else None
                keys = f"{key_for(OPPOSITES.get(name, f'{name}_back'))} {key_for(name)}".strip()
                hints.append(Hint(name, keys, ACTIONS[name].label if label is None else label))
        labelled = [hint for hint in hints if hint.label]
        return labelled[:-1][:MOST_HINTS] + labelled[-1:]

    def action_palette(self) -> None:
        from deck.widgets.dialogs.palette import ActionPalette

        commands = {}
        for name, action in ACTIONS.items():
            if name != "palette" and self.taker_of(name) is not None:
                keys = " ".join(self.state.keymap.keys_for(name)) or "no key"
                commands[f"{action.help}  ({keys})"] = partial(self.post_message, messages.RunAction(name))
        self.app.push_screen(ActionPalette(commands))

    # Messages

    async def on_run_action(self, message: messages.RunAction) -> None:
        await self.run_named(message.name)

    def on_select(self, message: messages.Select) -> None:
        message.stop()
        self.state.selected = message.agent_id

    def on_seek(self, message: messages.Seek) -> None:
        self.state.seek(message.t)

    def on_jump(self, message: messages.Jump) -> None:
        state = self.state
        if message.subtree:
            state.widen_to(message.t)
            state.subtree = message.subtree
        state.seek_event(message.t)
        state.selected = message.agent_id or state.selected
        if message.view:
            state.view = message.view

    def on_ask(self, message: messages.Ask) -> None:
        self.ask(message.label, message.done, text=message.text)

    # Dialogs. Each has the focus at once, so that no key typed ahead acts on the screen behind it.

    def ask(
        self,
        label: str,
        done: Callable[[str | None], None],
        *,
        text: str = "",
        selected: bool = False,
        placeholder: str = "",
        edited: Callable[[str], None] | None = None,
        actions: Mapping[str, Callable[[str], None]] = {},
        hint: str = "",
    ) -> None:
        """Take a line of typing. `done` gets None if it is abandoned. Keys of `actions` work meanwhile."""
        from deck.widgets.dialogs.prompt import Prompt

        def finish(answer: str | None) -> None:
            if self.prompt is prompt:
                self.prompt = None
                self._close_dialog(prompt)
                done(answer)

        if self.prompt is None:
            keys = {key: run for name, run in actions.items() for key in self.state.keymap.bound_to(name)}
            prompt = self.prompt = Prompt(
                label,
                text=text,
                selected=selected,
                placeholder=placeholder,
                done=finish,
                edited=edited,
                keys=keys,
                hint=hint,
            )
            self.mount(prompt, after=self.footer)
            self._open_dialog(prompt)

    def cancel_prompt(self) -> None:
        if self.prompt:
            self.prompt.action_cancel()

    def confirm(self, question: str, choices: Mapping[str, str]) -> "asyncio.Future[str]":
        """The answer is one of the keys in `choices`, or empty for no. Cancelling it closes the dialog."""
        dialog = Confirm(self.state, question, choices)
        dialog.answer.add_done_callback(lambda answer: self._close_dialog(dialog))
        self.mount(dialog, before=self.footer)
        self._open_dialog(dialog)
        return dialog.answer

    def give_focus(self, widget: Widget | None) -> None:
        """Now, or once the open dialogs have closed."""
        self._focus_after_dialogs = widget
        self.set_focus(widget, scroll_visible=False)
        self.invalidate_layout()

    def set_focus(
        self, widget: Widget | None, scroll_visible: bool = True, from_app_focus: bool = False
    ) -> None:
        """Textual drops the focus on a click outside the screen, and moves it from a widget with no room."""
        if self.dialogs and (widget is None or self.dialogs[-1] not in widget.ancestors_with_self):
            widget = self.dialogs[-1]
        elif widget is None and self.focused and self.focused.is_attached and self.app.is_running:
            widget = self.focused
        super().set_focus(widget, scroll_visible, from_app_focus)

    def _open_dialog(self, dialog: Widget) -> None:
        previous = self._focus_after_dialogs if self.dialogs else self.focused
        self.dialogs.append(dialog)
        self.give_focus(previous)

    def _close_dialog(self, dialog: Widget) -> None:
        self.dialogs.remove(dialog)
        if self.app.is_running:
            self.give_focus(self._focus_after_dialogs)
            dialog.display = False
            dialog.remove()

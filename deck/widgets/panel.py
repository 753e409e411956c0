"""The base of deck's widgets: draws lines from the state, and repaints only those that changed."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar

from rich.cells import cell_len
from textual import events
from textual.geometry import Region
from textual.reactive import var
from textual.strip import Strip
from textual.widget import Widget
from textual.worker import Worker

from deck.widgets.actions import bindings
from deck.widgets.kit.colours import ColourScheme
from deck.widgets.kit.line import Line, Span, Target, cut, spread
from deck.widgets.messages import Jump, RunAction, Select
from deck.widgets.state import DeckState

WHEEL_LINES = 3
FLEET = ("revision", "tick", "time", "colours")  # what a panel that shows the fleet must watch


class StateWidget(Widget):
    """A widget that reads the state, and may take actions of the table."""

    def __init__(self, state: DeckState) -> None:
        super().__init__()
        self.state = state

    def footer_label(self, action: str) -> str | None:
        """What an action does here. None keeps the table's label, and "" leaves it out of the footer."""
        return None


class Panel(StateWidget):
    """Is drawn again when a reactive in WATCHES changes, and after its own actions and mouse events."""

    ALLOW_SELECT = False
    FOCUS_ON_CLICK = False
    WATCHES: ClassVar[tuple[str, ...]] = (*FLEET, "selected", "filter", "view", "zoom")
    FOLLOWS_SELECTION: ClassVar[bool] = False  # open in a view's place, it shows whoever is selected
    MARKS_SEEN: ClassVar[bool] = False  # opening it counts as seeing the selected agent's result

    active = var(False, init=False)  # it has the movement keys, or gets them back when a dialog closes

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self.lines: list[Line] = []
        self._strips: list[Strip] = []
        self._drawn_for: tuple[int, int, ColourScheme] | None = None
        self.after_drawing: list[Callable[[], None]] = []  # these start the work that a drawing needs
        self._clicked: Target = ""  # of the last single click

    def prepare(self) -> None:
        """Catch up with the state before a drawing: move cursors, post messages and start workers."""

    def draw(self, width: int, height: int) -> list[Line]:
        """It may keep caches and its scroll position, and call `state.redraw_in`. It changes nothing else."""
        raise NotImplementedError

    def scroll_lines(self, lines: int) -> None:
        """The mouse wheel turned."""

    def wanted_height(self, width: int, most: int) -> int:
        return len(self._lines_for(width, most))

    # Drawing

    def on_mount(self) -> None:
        for name in self.WATCHES:
            self.watch(self.state, name, self.invalidate, init=False)
        self.invalidate()

    def watch_active(self) -> None:
        self.invalidate()

    def on_resize(self) -> None:
        self.invalidate()

    def invalidate(self) -> None:
        """Draw again in the next frame."""
        self.state.schedule.in_next_frame(self.redraw)
        if self.active and self.is_attached:
            self.refresh_bindings()  # what its keys do may have changed too

    def redraw(self) -> None:
        if not (self.display and self.is_mounted and self.is_attached):
            self._drawn_for = None
            return
        with self.state.faults.contained(type(self).__name__):
            self.prepare()
        width = self.size.width
        if changed := self.update_strips():
            self.refresh(*(Region(0, y, width, 1) for y in changed))
        with self.state.faults.contained(type(self).__name__):
            for follow_up in self.after_drawing:
                follow_up()

    def update_strips(self) -> list[int]:
        """Returns the rows that changed."""
        (width, height), colours = self.size, self.state.colours
        lines = self._lines_for(width, height) if width and height else []
        lines += [[]] * (height - len(lines))
        same = self._drawn_for == (width, height, colours)
        changed = [y for y, line in enumerate(lines) if not same or line != self.lines[y]]
        if not same:
            self._drawn_for, self._strips = (width, height, colours), [Strip([])] * height
        for y in changed:
            self._strips[y] = colours.strip(lines[y], width)
        self.lines = lines
        return changed

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_for is None or self._drawn_for[:2] != self.size:
            self.update_strips()
        return [strip.crop(crop.x, crop.right) for strip in self._strips[crop.y : crop.bottom]]

    # Faults

    def _lines_for(self, width: int, height: int) -> list[Line]:
        with self.state.faults.contained(type(self).__name__):
            return self.draw(width, height)[:height]
        return [[Span(" This panel could not be drawn.", "bad")]][:height]

    async def on_event(self, event: events.Event) -> None:
        with self.state.faults.contained(type(self).__name__):
            await super().on_event(event)

    def start_worker(self, work: Callable[[], Awaitable[None]], group: str = "default") -> Worker[None]:
        """Run a worker whose failure costs only this panel."""
        return self.run_worker(partial(self._run_contained, work), group=group)

    async def _run_contained(self, work: Callable[[], Awaitable[None]]) -> None:
        with self.state.faults.contained(type(self).__name__):
            await work()

    # The mouse

    def on_hide(self, event: events.Hide) -> None:
        event.prevent_default()  # which would drop the focus, though the panel may be showing again by now
        self.release_mouse()  # hidden, it would never hear the button's release

    def on_unmount(self) -> None:
        self.release_mouse()

    async def on_click(self, event: events.Click) -> None:
        """A double click goes by its first half, which may have changed what is under the pointer."""
        target = self._target_at(event.x, event.y)
        first = self._clicked[0] if isinstance(self._clicked, tuple) else ""
        if event.chain == 1:
            self._clicked = target
        elif first in ("fold", "unfold"):
            return
        elif first == "select":
            target = "attach" if event.chain == 2 else ""
        if isinstance(target, tuple):
            await self.app.run_action(("", target[0], target[1:]), self)
        elif target:
            self.post_message(RunAction(target))

    def _target_at(self, x: int, y: int) -> Target:
        """While the mouse is captured, the point may be outside the panel."""
        if x >= 0 and 0 <= y < len(self.lines):
            for span in cut(self.lines[y], self.size.width):
                if (x := x - cell_len(span.text)) < 0:
                    return span.target
        return ""

    def on_mouse_scroll_down(self) -> None:
        self.scroll_lines(WHEEL_LINES)
        self.invalidate()

    def on_mouse_scroll_up(self) -> None:
        self.scroll_lines(-WHEEL_LINES)
        self.invalidate()

    # Targets that any panel's spans may have

    def action_select(self, agent_id: str) -> None:
        self.post_message(Select(agent_id, clicked=True))

    def action_jump(self, t: float, agent_id: str) -> None:
        self.post_message(Jump(t, agent_id))

    def action_say(self, text: str) -> None:
        self.state.say(text)


class ScrollPanel(Panel, can_focus=True):
    """A panel through which the movement keys move."""

    BINDINGS = bindings("up", "down", "page_up", "page_down", "first", "last")
    FAR = 1 << 40  # lines: to the very top or bottom

    def move(self, lines: int) -> None:
        raise NotImplementedError

    def scroll_lines(self, lines: int) -> None:
        self.move(lines)

    def action_up(self) -> None:
        self.move(-1)

    def action_down(self) -> None:
        self.move(1)

    def action_page_up(self) -> None:
        self.move(-max(self.size.height - 2, 1))

    def action_page_down(self) -> None:
        self.move(max(self.size.height - 2, 1))

    def action_first(self) -> None:
        self.move(-self.FAR)

    def action_last(self) -> None:
        self.move(self.FAR)


class TextPanel(ScrollPanel):
    """A panel of text that scrolls."""

    MORE_ACTION: ClassVar[str] = "detail"  # shows the rest while another panel has the movement keys

    top = 0

    def content(self, width: int) -> list[Line]:
        raise NotImplementedError

    def move(self, lines: int) -> None:
        self.top += lines

    def draw(self, width: int, height: int) -> list[Line]:
        lines = self.content(width)
        self.top = max(min(self.top, len(lines) - height), 0)
        shown = lines[self.top : self.top + height]
        if (below := len(lines) - self.top - height) > 0:
            key = "" if self.active else f"{self.state.key_for(self.MORE_ACTION)} "
            shown[-1] = spread([], [Span(f"{key}↓ {below + 1} more ", "faint")], width)
        return shown

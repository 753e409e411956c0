"""The base of deck's widgets: draws lines from the state, and repaints only those that changed."""

from collections.abc import Awaitable, Callable
from functools import partial

from rich.cells import cell_len
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget
from textual.worker import Worker

from deck.widgets.line import Line, Span, cut
from deck.widgets.palette import Palette
from deck.widgets.state import DeckState

WHEEL_LINES = 3


class Panel(Widget):
    """A method `do_NAME` takes the action NAME, unless a method `can_NAME` says that it cannot now."""

    ALLOW_SELECT = False

    def __init__(self, state: DeckState) -> None:
        super().__init__()
        self.state = state
        self.active = False  # the movement keys are its own
        self.lines: list[Line] = []
        self._strips: list[Strip] = []
        self._drawn_for: tuple[int, int, Palette] | None = None
        self._clicked = ""  # the target of the last single click

    def draw(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def wanted_height(self, width: int, most: int) -> int:
        return len(self._lines_for(width, most))

    def _lines_for(self, width: int, height: int) -> list[Line]:
        with self.state.faults.contained(type(self).__name__):
            return self.draw(width, height)[:height]
        return [[Span(" This panel could not be drawn.", "bad")]][:height]

    async def on_event(self, event: events.Event) -> None:
        with self.state.faults.contained(type(self).__name__):
            await super().on_event(event)

    def start(self, work: Callable[[], Awaitable[None]], group: str = "default") -> Worker[None]:
        """Run a worker whose failure costs only this panel."""
        return self.run_worker(partial(self._contain, work), group=group)

    async def _contain(self, work: Callable[[], Awaitable[None]]) -> None:
        with self.state.faults.contained(type(self).__name__):
            await work()

    def scroll_lines(self, lines: int) -> None:
        """The mouse wheel turned."""

    def redraw(self) -> None:
        width = self.size.width
        if regions := [Region(0, y, width, 1) for y in self._draw()]:
            self._set_dirty(*regions)
            self.screen._dirty_widgets.add(self)
            self.screen.check_idle()

    def _draw(self) -> list[int]:
        """Returns the rows that changed."""
        (width, height), palette = self.size, self.state.palette
        lines = self._lines_for(width, height) if width and height else []
        lines += [[]] * (height - len(lines))
        same = self._drawn_for == (width, height, palette)
        changed = [y for y, line in enumerate(lines) if not same or line != self.lines[y]]
        if not same:
            self._drawn_for, self._strips = (width, height, palette), [Strip([])] * height
        for y in changed:
            self._strips[y] = palette.strip(lines[y], width)
        self.lines = lines
        return changed

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_for is None or self._drawn_for[:2] != self.size:
            self._draw()
        return [strip.crop(crop.x, crop.right) for strip in self._strips[crop.y : crop.bottom]]

    def on_show(self) -> None:
        self.state.changed()

    def on_hide(self) -> None:
        self.release_mouse()  # hidden, it would never hear the button's release

    def on_unmount(self) -> None:
        self.release_mouse()

    def on_resize(self) -> None:
        self.state.changed()

    def on_click(self, event: events.Click) -> None:
        """A double click goes by its first half, which may have changed what is under the pointer."""
        target = self._target_at(event.x, event.y)
        if event.chain == 1:
            self._clicked = target
        elif self._clicked.startswith(("fold ", "unfold ")):
            return
        elif self._clicked.startswith("select "):
            target = "attach" if event.chain == 2 else ""
        if target:
            self.state.act(target)

    def _target_at(self, x: int, y: int) -> str:
        for span in cut(self.lines[y], self.size.width) if x >= 0 and 0 <= y < len(self.lines) else ():
            if (x := x - cell_len(span.text)) < 0:
                return span.target
        return ""

    def on_mouse_scroll_down(self) -> None:
        self.scroll_lines(WHEEL_LINES)
        self.state.changed()

    def on_mouse_scroll_up(self) -> None:
        self.scroll_lines(-WHEEL_LINES)
        self.state.changed()


class Mover(Panel):
    """A panel through which the movement keys move."""

    FAR = 1 << 40

    def move(self, lines: int) -> None:
        raise NotImplementedError

    def scroll_lines(self, lines: int) -> None:
        self.move(lines)

    def do_up(self) -> None:
        self.move(-1)

    def do_down(self) -> None:
        self.move(1)

    def do_page_up(self) -> None:
        self.move(-max(self.size.height - 2, 1))

    def do_page_down(self) -> None:
        self.move(max(self.size.height - 2, 1))

    def do_first(self) -> None:
        self.move(-self.FAR)

    def do_last(self) -> None:
        self.move(self.FAR)

"""Runs the real app in an emulated terminal, on a fleet and a clock that the test controls.

A test reads only what the app wrote to that terminal, and nothing here makes the app draw.
"""

import asyncio
import os
from contextlib import asynccontextmanager
from functools import partial
from math import inf
from pathlib import Path
from unittest.mock import patch

from rich.cells import cell_len
from textual import events
from textual._xterm_parser import XTermParser
from textual.drivers.headless_driver import HeadlessDriver
from textual.geometry import Size
from textual.keys import _character_to_key
from textual.strip import Strip

from deck.analysis.cost.prices import PriceBook
from deck.app.controllers.feeds.collectors import Collectors
from deck.app.controllers.feeds.prices import Prices
from deck.app.launch import make_app
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.exchange.bundled import bundled_scenes
from deck.exchange.loader import open_targets
from deck.exchange.recording import put_into
from deck.widgets.messages import RunAction
from deck.widgets.state import DeckState
from deck.widgets.terminal.emulator import Emulator
from tests.support.running import PATIENCE, eventually

SNAPSHOTS = Path(__file__).parent.parent / "snapshots"
WIDE, NARROW = (140, 40), (34, 20)


class EmulatedTerminal(HeadlessDriver):
    is_headless = False

    def __init__(self, app, *, size, **options):
        super().__init__(app, size=size, **options)
        self.emulator = Emulator(*size)

    def write(self, data):
        self.emulator.feed(data.replace("\n", "\r\n").encode())

    def resize(self, size):
        self._size = size
        self.emulator.resize(*size)
        self._app.post_message(events.Resize(Size(*size), Size(*size)))


def mouse(x, y, button=0, *, release=False):
    """As a terminal reports it. Add 32 to the button for a move; 64 and 65 are the wheel."""
    return f"\x1b[<{button};{x + 1};{y + 1}{'m' if release else 'M'}"


def click_at(x, y):
    return mouse(x, y) + mouse(x, y, release=True)


class Screen:
    def __init__(self, app):
        self.app, self.state, self.terminal = app, app.state, app._driver
        self._parser = XTermParser()

    def strips(self):
        return [Strip(line).simplify() for line in self.terminal.emulator.lines()]

    @property
    def text(self):
        rows = ("".join(segment.text for segment in line) for line in self.terminal.emulator.lines())
        return "\n".join(row.rstrip() for row in rows)

    def line_with(self, text):
        """Empty if there is none."""
        return next((line for line in self.text.split("\n") if text in line), "")

    async def settle(self):
        """Wait until the app has handled its input, and has painted what it means to."""
        await self._unless_ended(self._come_to_rest())

    async def _come_to_rest(self):
        await asyncio.sleep(0)
        while True:
            await self.app.input.join()
            painted = asyncio.Event()
            self.app.call_later(lambda done=painted: self.app.screen.call_after_refresh(done.set))
            await painted.wait()
            screen = self.app.screen
            busy = any(node.message_queue_size for node in (self.app, screen, *screen.walk_children()))
            unpainted = screen._dirty_widgets or screen._layout_required or screen._repaint_required
            if not (self.state.schedule.outdated or self.state.schedule.drawings or busy or unpainted):
                return
            await asyncio.sleep(0.002)

    async def _unless_ended(self, work):
        waits = [asyncio.create_task(work), asyncio.create_task(self.app._exception_event.wait())]
        done, pending = await asyncio.wait(waits, timeout=PATIENCE, return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        if self.app._exception:
            raise self.app._exception
        assert done, f"the screen never got there:\n{self.text}"
        return waits[0].result()

    async def press(self, *keys):
        """In one burst. A key is a character, or Textual's name for it."""
        for key in keys:
            character = key if len(key) == 1 else " " if key == "space" else None
            name = _character_to_key(key) if len(key) == 1 else key
            self.app.post_message(events.Key(name, character).set_sender(self.app))
        await self.settle()

    async def send(self, data):
        """What a terminal sends, in one read."""
        for event in self._parser.feed(data):
            self.app.post_message(event.set_sender(self.app))
        await self.settle()

    async def act(self, name):
        """As the footer and the palette do."""
        self.app.screen.post_message(RunAction(name))
        await self.settle()

    async def click(self, text, times=1):
        await self.shows(text)
        y, line = next((y, line) for y, line in enumerate(self.text.split("\n")) if text in line)
        await self.send(click_at(cell_len(line.partition(text)[0]), y) * times)

    async def until(self, condition):
        return await self._unless_ended(eventually(condition))

    async def shows(self, *texts):
        """Wait until all of them are on the screen together."""
        await self.until(lambda: all(text in self.text for text in texts))
        await self.settle()  # the rest of the same change may be a layout later

    def matches_snapshot(self, name):
        """Compares the text and a map of its styles with tests/snapshots/NAME.txt.

        After a change that is meant, delete the file and run the test again: outside CI it is written anew.
        """
        styles, rows = {}, []
        for strip in self.strips():
            marks = (chr(65 + styles.setdefault(str(s.style), len(styles))) * s.cell_length for s in strip)
            rows.append("".join(marks))
        legend = [f"{chr(65 + number)} {style}" for style, number in styles.items()]
        picture, path = "\n".join([self.text, "", *rows, "", *legend, ""]), SNAPSHOTS / f"{name}.txt"
        if not path.exists() and not os.environ.get("CI"):
            SNAPSHOTS.mkdir(exist_ok=True)
            path.write_text(picture)
        assert picture == path.read_text()
        return True


@asynccontextmanager
async def screen_of(state, *controllers, size=WIDE, **options):
    with patch.dict(os.environ, COLORTERM="truecolor"):
        app = make_app(state, *controllers, **options)
    app.driver_class = EmulatedTerminal
    async with app.run_test(headless=False, size=size):
        screen = Screen(app)
        await screen.settle()
        yield screen


def live_screen(*controllers, size=WIDE, **fields):
    """On the real collector, over all the history in the scratch HOME."""
    state = DeckState(Config.load(), window=inf, **fields)
    return screen_of(state, partial(Collectors, watch=Watch(-inf)), Prices, *controllers, size=size)


def scene_screen(name, offset, size=WIDE, ascii_only=False, **fields):
    """Paused in a bundled scene, with real time standing still."""
    [scene] = open_targets([str(bundled_scenes()[name])]).recordings
    state = DeckState(now=lambda: 0.0, span=(scene.start, scene.end), title=scene.title, mock=True, **fields)
    state.window_of = PriceBook(state.config).window_of
    put_into(state.fleet, [scene])
    state.playhead.seek(min(scene.start + offset, scene.end))
    # One fixed price, so that no picture changes with the price table.
    state.fleet.reprice(
        lambda response: response.tokens.total / 1e6, [model for _, model in state.fleet.models]
    )
    return screen_of(state, size=size, ascii_only=ascii_only)

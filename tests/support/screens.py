"""Runs the real app without a terminal, on a fleet and a clock that the test controls."""

import os
from contextlib import asynccontextmanager
from functools import partial
from math import inf
from pathlib import Path

from deck.analysis.prices import PriceBook
from deck.app.features.pricing import Pricing
from deck.app.features.watching import Watching
from deck.app.launch import make_app
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.exchange.bundled import bundled_scenes
from deck.exchange.opening import open_targets
from deck.exchange.recording import put_into
from deck.widgets.state import DeckState
from tests.support.running import eventually

SNAPSHOTS = Path(__file__).parent.parent / "snapshots"
WIDE, NARROW = (140, 40), (34, 20)


class Screen:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.state = app, pilot, app.state

    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def text(self):
        return "\n".join(strip.text.rstrip() for strip in self.strips())

    def line_with(self, text):
        return next(line for line in self.text.split("\n") if text in line)

    async def settle(self):
        """A drawing may change the layout, which calls for another."""
        for _ in range(2):
            self.app.draw()
            await self.pilot.pause(0)
            self.app.screen._refresh_layout()
        self.app.draw()

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.settle()

    async def click(self, text, times=1):
        y, line = next((y, line) for y, line in enumerate(self.text.split("\n")) if text in line)
        await self.pilot.click(offset=(line.index(text), y), times=times)
        await self.settle()

    async def shows(self, text):
        await eventually(lambda: text in self.text)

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
async def screen_of(state, *feeds, size=WIDE, **options):
    app = make_app(state, *feeds, **options)
    async with app.run_test(size=size) as pilot:
        screen = Screen(app, pilot)
        await screen.settle()
        yield screen


def live_screen(size=WIDE, **fields):
    """On the real collector, over all the history in the scratch HOME."""
    state = DeckState(Config.load(), window=inf, **fields)
    return screen_of(state, partial(Watching, watch=Watch(-inf)), Pricing, size=size)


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

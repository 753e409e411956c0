"""Hands keys and mouse events to Textual one at a time.

Textual chooses an event's widget as the event arrives, and the widget handles it later. A terminal sends
events in bursts, so the second of a burst would go by a focus, screen or mouse capture that the first is
about to change.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from textual import events
from textual.app import App
from textual.widget import Widget

PATIENCE = 2.0  # seconds; a handler that takes longer no longer holds up the next event
SHORT_WAIT = 0.01  # most handlers need only a few turns of the event loop


class InputQueue:
    def __init__(self, app: App[Any], deliver: Callable[[events.Event], Awaitable[None]]) -> None:
        """`deliver` hands one event over, and returns once it has been handled."""
        self._app, self._deliver = app, deliver
        self._events: asyncio.Queue[events.Event] = asyncio.Queue()

    def put(self, event: events.Event) -> None:
        self._events.put_nowait(event)

    async def join(self) -> None:
        """Wait until every event so far has been handled."""
        await self._events.join()

    async def run(self) -> None:
        while True:
            event = await self._events.get()
            await self.wait_until_handled()  # the frame after the last event may have posted messages
            await self._deliver(event)
            self._events.task_done()

    async def wait_until_handled(self) -> None:
        """Wait until every widget is mounted, and has no message left."""
        began = time.monotonic()
        await asyncio.sleep(0)
        while self._is_busy() and (waited := time.monotonic() - began) < PATIENCE:
            await asyncio.sleep(0 if waited < SHORT_WAIT else SHORT_WAIT)

    def _is_busy(self) -> bool:
        return bool(self._app.message_queue_size) or _has_work(self._app.screen)


def _has_work(widget: Widget) -> bool:
    return bool(widget.message_queue_size) or not widget.is_mounted or any(map(_has_work, widget.children))

"""Hands keys and mouse events to Textual one at a time.

Textual chooses an event's widget as the event arrives, and the widget handles it later. A terminal sends
events in bursts, so the second of a burst would go by a focus, screen or mouse capture that the first is
about to change.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from textual import events
from textual.app import App
from textual.dom import DOMNode

PATIENCE = 2.0  # seconds; a handler that takes longer no longer holds up the next event
MOST_ROUNDS = 8  # of messages that cause further messages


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
            await self.wait_until_handled()  # the last frame may have posted messages of its own
            await self._deliver(event)
            self._events.task_done()

    async def wait_until_handled(self) -> None:
        """Wait until no widget has a message left."""
        for _ in range(MOST_ROUNDS):
            nodes: list[DOMNode] = [*self._app.screen.walk_children(), self._app.screen, self._app]
            busy = [node for node in nodes if node.message_queue_size]
            if not busy:
                return
            # Messages bubble, so children go before their parents.
            path = {ancestor for node in busy for ancestor in node.ancestors_with_self}
            for node in sorted(path, key=lambda node: -len(node.ancestors)):
                await _drain(node)


async def _drain(node: DOMNode) -> None:
    """Wait until the node has handled the messages that it holds now, or has closed."""
    reached: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    if node.call_later(reached.set_result, None):
        closed = [] if isinstance(node, App) else [node.task]
        await asyncio.wait([reached, *closed], timeout=PATIENCE, return_when=asyncio.FIRST_COMPLETED)

"""Sends each run to an OTLP receiver when it comes to rest. A span cannot be changed once it is sent."""

import asyncio
import time
from collections.abc import Callable

from deck.bus.live_fleet import LiveFleet
from deck.exchange.otlp import Exporter, spans_of
from deck.model.agent import Agent
from deck.model.frame import Frame
from deck.model.problems import UserError

LOOK_EVERY = 1.0
REST = 2.0  # seconds without an event, since the last words of a run may come after its end
RETRY_AFTER = 30.0


class Traces:
    def __init__(self, live: LiveFleet, url: str, say: Callable[[str], None]) -> None:
        self._live, self._exporter, self._say = live, Exporter(url), say
        self._sent: dict[str, set[int]] = {}  # spans, by root
        self._done: dict[str, Agent] = {}

    async def run(self) -> None:
        """Until cancelled."""
        while True:
            await asyncio.sleep(LOOK_EVERY)
            try:
                if self._live.ready:
                    await self._send_rested(self._live.frame())
            except UserError as error:
                self._say(f"OTLP: {error}. Trying again in {RETRY_AFTER:g}s")
                await asyncio.sleep(RETRY_AFTER)

    async def _send_rested(self, frame: Frame) -> None:
        for gone in [root for root in self._sent if not frame.get(root)]:
            del self._sent[gone]
            self._done.pop(gone, None)
        for root in frame.roots:
            totals = root.subtree
            rested = not totals.working and self._live.started <= totals.updated < time.time() - REST
            # While an earlier one was being sent, this one may have woken.
            if rested and self._done.get(root.id) is not root and self._live.frame().get(root.id) is root:
                sent = self._sent.setdefault(root.id, set())
                spans = [span for span in spans_of(self._live.fleet, root, frame.t) if span.id not in sent]
                await asyncio.to_thread(self._exporter.send, spans)
                sent.update(span.id for span in spans)
                self._done[root.id] = root

"""What the routes serve: the fleet as JSON, and the feed of its news."""

import asyncio
import time
from contextlib import suppress

import msgspec

from deck.analysis.health import Health
from deck.bus.live_fleet import LiveFleet
from deck.bus.metrics import Traffic
from deck.bus.stream.feed import Feed
from deck.bus.stream.news import News
from deck.config.seen import apply_changes
from deck.config.store import StoreError
from deck.model.agent import Agent, oldest_first
from deck.model.frame import Frame
from deck.present.agent_json import agent_json
from deck.present.inbox import Inbox

TICK = 1.0  # statuses also change with the clock alone


class Hub:
    def __init__(self, live: LiveFleet) -> None:
        self.live, self.feed, self.traffic = live, Feed(), Traffic()
        self._news, self._unloaded = News(live), set(live.unloaded)
        self._families: dict[str, tuple[Agent, bytes]] = {}
        self._health: tuple[Frame, Health] | None = None
        self._inbox = Inbox()

    async def run(self) -> None:
        """Until cancelled."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(TICK):
                    await self.live.changed.wait()
            self.live.changed.clear()
            start = time.thread_time()
            self.publish()
            # Resting as long as it worked makes rounds larger under load, and leaves time for requests.
            await asyncio.sleep(time.thread_time() - start)

    def publish(self) -> None:
        history_came = self._unloaded != self.live.unloaded
        self.feed.publish_events(self._news.take())
        self._unloaded = set(self.live.unloaded)
        if history_came:
            self.feed.publish_snapshot(self.agents())

    def agents(self) -> bytes:
        """The fields of a snapshot. Only families that changed are encoded again."""
        before, self._families = self._families, {}
        for root in oldest_first(self.live.frame().roots):
            if (family := before.get(root.id)) is None or family[0] is not root:
                family = root, msgspec.json.encode(list(map(agent_json, root.walk())))[1:-1]
            self._families[root.id] = family
        agents = b",".join(encoded for _, encoded in self._families.values())
        return b'"complete":%b,"agents":[%b]' % (msgspec.json.encode(self.live.complete), agents)

    def health(self) -> Health:
        frame, links = self.live.frame(), self.live.links
        marked = self._read_marks()
        if marked or not self._health or self._health[0] is not frame or self._health[1].links != links:
            self._inbox.update(self.live.inbox_frame())
            self._health = frame, Health.of(frame, links, self._inbox)
        return self._health[1]

    def _read_marks(self) -> bool:
        try:
            return apply_changes(self._inbox.marks, self.live.seen.read_changes(), time.time())
        except StoreError:  # `deck health` and the screen say why
            return False

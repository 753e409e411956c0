"""Keeps one host's collector running, and puts what it reports into the fleet."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from deck.collector import wire
from deck.collector.intake import take
from deck.hosts.transport import Stream
from deck.model.events import Event
from deck.model.fleet import Fleet, Origin
from deck.model.problems import UserError

SLICE = 0.005  # seconds of taking reports before keys and paints get their turn
FIRST_RETRY, LAST_RETRY, STEADY = 0.1, 30.0, 30.0
CHATTER_LIMIT = 1 << 20


class Connection:
    """`changed` is called after anything that the screen might show."""

    def __init__(
        self,
        host: str,
        open_stream: Callable[[bytes], Awaitable[Stream]],
        fleet: Fleet,
        watch: wire.Watch,
        changed: Callable[[], None],
    ) -> None:
        self.host, self.watch = host, watch
        self.hello: wire.Hello | None = None
        self.progress = wire.Progress(0, 0, complete=False)
        self.failure = ""  # why it last ended
        self.down_since: float | None = None
        self.restarts = 0
        self._open_stream, self._fleet, self._changed = open_stream, fleet, changed
        self._stream: Stream | None = None
        self._requests = itertools.count()
        self._answers: dict[int, asyncio.Future[wire.Answer]] = {}
        self._unconfirmed: set[Origin] = set()

    async def run(self) -> None:
        """Until cancelled."""
        delay = FIRST_RETRY
        while True:
            began = time.monotonic()
            self.failure = await self._listen()
            self.down_since = self.down_since or time.time()
            self.restarts += 1
            self._changed()
            delay = FIRST_RETRY if time.monotonic() - began > STEADY else min(delay * 2, LAST_RETRY)
            await asyncio.sleep(delay)

    def rewatch(self, watch: wire.Watch) -> None:
        self.watch = watch
        if self._stream:
            self._stream.write(wire.frame(watch))

    def touch(self, path: str) -> None:
        if self._stream:
            self._stream.write(wire.frame(wire.Touch([path])))

    async def fetch(self, origin: Origin, events: Sequence[Event], needle: str = "") -> list[str]:
        """The bodies behind events of one origin. See `wire.Fetch`."""
        if self._stream is None:
            raise UserError(f"{self.host} is not connected")
        request = next(self._requests)
        self._answers[request] = asyncio.get_running_loop().create_future()
        self._stream.write(wire.frame(wire.Fetch(request, origin.engine, origin.name, list(events), needle)))
        try:
            answer = await self._answers[request]
        finally:
            del self._answers[request]
        if answer.error:
            raise UserError(answer.error)
        return answer.bodies

    async def _listen(self) -> str:
        """Returns why it ended."""
        try:
            stream = self._stream = await self._open_stream(wire.frame(self.watch))
        except (OSError, UserError) as error:
            return str(error)
        fault = ""
        try:
            await self._take_reports(stream)
        except (wire.WireError, OSError) as error:
            fault = str(error)
        finally:
            self._stream = None
            for request in self._answers:
                self._answer(wire.Answer(request, [], f"the collector on {self.host} ended"))
            last_words = await stream.close()
        return fault or last_words

    async def _take_reports(self, stream: Stream) -> None:
        frames, data = wire.reports(), await _after_greeting(stream)
        self._unconfirmed = {origin for origin in self._fleet.known_origins() if origin.host == self.host}
        rested = time.monotonic()
        while data is not None:
            for report in frames.feed(data):
                self._take(report)
                if time.monotonic() > rested + SLICE:
                    self._changed()
                    await asyncio.sleep(0.001)
                    rested = time.monotonic()
            self._changed()
            data = await stream.read() or None

    def _take(self, report: wire.Report) -> None:
        take(self._fleet, self.host, report)
        if isinstance(report, wire.Batch):
            self._unconfirmed.discard(Origin(self.host, report.engine, report.origin))
        elif isinstance(report, wire.Hello):
            self.hello, self.down_since = report, None
        elif isinstance(report, wire.Answer):
            self._answer(report)
        elif isinstance(report, wire.Progress):
            self.progress = report
            # A new collector sends everything again. What it left out went away in the meantime.
            while report.complete and self._unconfirmed:
                self._fleet.retract(self._unconfirmed.pop())

    def _answer(self, answer: wire.Answer) -> None:
        with suppress(KeyError, asyncio.InvalidStateError):
            self._answers[answer.request].set_result(answer)


async def _after_greeting(stream: Stream) -> bytes | None:
    """Skip what a login shell printed. None if the stream ends first."""
    heard = b""
    while b"\n" not in heard.partition(wire.GREETING_START)[2]:
        if not (data := await stream.read()):
            return None
        if len(heard := heard + data) > CHATTER_LIMIT:
            raise wire.WireError("it prints without end, and not in deck's wire format")
    protocol, _, rest = heard.partition(wire.GREETING_START)[2].partition(b"\n")
    if protocol != b"%d" % wire.PROTOCOL:
        raise wire.WireError("its deck speaks another version of the wire format")
    return rest

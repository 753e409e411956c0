"""Keeps one host's collector running, and puts what it reports into the fleet."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from math import inf

from deck import __version__
from deck.collector import wire
from deck.hosts.clock import JUMP, NEGLIGIBLE, RemoteClock
from deck.hosts.install.locate import MissingDeck, after_greeting, install_advice
from deck.hosts.intake.intake import FloodError, Intake
from deck.hosts.intake.rate_limit import SLICE, RateLimiter
from deck.hosts.intake.replicas import Replicas
from deck.hosts.intake.validation import validated
from deck.hosts.questions import Denied
from deck.hosts.rpc import Rpc
from deck.hosts.transport import Stream
from deck.hosts.watchdog import READ_TIMEOUT, Watchdog
from deck.model.origin import LOCAL, Origin
from deck.model.problems import Problem, UserError
from deck.model.text import brief

FIRST_RETRY, LAST_RETRY, STEADY = 0.1, 30.0, 30.0
DENIED_RETRY = 300.0  # slow enough not to be banned for it
CLOCK_SAMPLES = 4


class Connection:
    """`changed` is called after anything that the screen might show.

    `open_stream` starts a collector, and sends it the bytes that it is given. The connections of one fleet
    share `replicas` and `intake_lock`.
    """

    def __init__(
        self,
        host: str,
        open_stream: Callable[[bytes], Awaitable[Stream]],
        watch: wire.Watch,
        changed: Callable[[], None],
        *,
        replicas: Replicas,
        intake_lock: asyncio.Lock,
    ) -> None:
        self.host, self.watch, self._first_watch = host, watch, watch
        self.hello: wire.Hello | None = None
        self.progress = wire.Progress(0, 0, complete=False)
        self.failure = ""  # why it last ended
        self.error: Exception | None = None  # the same, if it was more than the collector's end
        self.down_since: float | None = None
        self.retrying = True  # false while it is down and only `retry` will bring it back
        self.restarts = 0
        self._wanted: frozenset[str] = frozenset()
        self.clock = RemoteClock()
        self._open_stream, self._changed = open_stream, changed
        self._intake, self._intake_lock = Intake(replicas, host), intake_lock
        self._stream: Stream | None = None
        self.rpc = Rpc(self)
        self._retry_now = asyncio.Event()
        self._greeted: wire.Hello | None = None
        self._samples_left, self._takes_all_samples = 0, False
        self._last_heard, self._was_caught_up = 0.0, False
        self._watchdog = Watchdog(self._ping, lambda: self._intake.caught_up)

    async def run(self) -> None:
        """Until cancelled."""
        delay = FIRST_RETRY
        while True:
            began = time.monotonic()
            await self._attempt(lambda: False)
            self.restarts += 1
            steady = time.monotonic() - began > STEADY and self._was_caught_up
            delay = FIRST_RETRY if steady else min(delay * 2, LAST_RETRY)
            self._retry_now.clear()
            with suppress(TimeoutError):
                pause = DENIED_RETRY if isinstance(self.error, Denied) else delay
                await asyncio.wait_for(self._retry_now.wait(), pause if self.retrying else None)
            if not self.retrying:
                self.retrying = True
                self._changed()

    async def stay(self, ready: asyncio.Event) -> None:
        """Takes all that is in scope, sets `ready`, and answers questions until it is cancelled.

        If it fails, it sets `ready` too, and `failure` says why.
        """

        def note_caught_up() -> bool:
            if self._intake.caught_up:
                self._watchdog.deadline = inf
                ready.set()
            return False

        self._watchdog.deadline = time.monotonic() + READ_TIMEOUT
        await self._attempt(note_caught_up)
        ready.set()

    async def check(self) -> bool:
        """Listens until `hello` and `clock` are known, and hangs up. If that fails, `failure` says why."""
        self.hello, self._takes_all_samples = None, True
        return await self._attempt(lambda: self.hello is not None)

    def retry(self) -> None:
        """If it is down, try again now."""
        self._retry_now.set()

    def rewatch(self, watch: wire.Watch) -> None:
        self.watch = watch
        if not self._samples_left:
            self._send_watch()

    def want(self, agents: frozenset[str]) -> None:
        """Ask for these agents' events, and let go of those that were asked for before."""
        if agents != self._wanted:
            self._wanted = agents
            if self.hello and not self._samples_left:
                self.send(wire.Want(sorted(agents)))

    def resend(self, origin: Origin) -> None:
        self._intake.expect_again(origin)
        self.send(wire.Resend(origin.engine, origin.name))

    def touch(self, path: str) -> None:
        self.send(wire.Touch([path]))

    @property
    def is_up(self) -> bool:
        return self._stream is not None and not self.down_since

    @property
    def offset(self) -> float:
        """How far the host's clock is ahead."""
        return self._intake.offset

    def send(self, order: wire.Order) -> None:
        data = wire.frame(order)
        if len(data) > wire.FRAME_LIMIT:  # the collector would take it for noise, and end
            raise UserError(f"the request is over the limit of {wire.FRAME_LIMIT >> 20} MiB")
        if self._stream:
            self._stream.write(data)

    # One collector, from its start to its end

    async def _attempt(self, is_done: Callable[[], bool]) -> bool:
        self._greeted, self._last_heard = None, 0.0
        try:
            failure, error = await self._listen(is_done), None
        except Exception as caught:  # whatever one host does, the others and the screen go on
            expected = isinstance(caught, OSError | UserError | wire.WireError)
            failure, error = str(caught) if expected else f"deck failed on it: {caught!r}", caught
        if failure is None:
            return True
        if isinstance(error, wire.WireError) and self._greeted and self._greeted.version != __version__:
            failure += f". It has deck {self._greeted.version}. {install_advice(self.host)}"
        self.failure, self.error, self._was_caught_up = brief(failure, 600), error, self._intake.caught_up
        self.retrying = not (isinstance(error, FloodError) or (isinstance(error, Denied) and error.final))
        self.down_since = self.down_since or self._last_heard or time.time()
        self._intake.end(self.down_since)
        self._changed()
        return False

    async def _listen(self, is_done: Callable[[], bool]) -> str | None:
        """Returns why it ended, or None if `is_done` held."""
        remote = self.host != LOCAL
        # Another host is told what to watch only when its clock is known.
        self._samples_left = CLOCK_SAMPLES if remote else 0
        stream = self._stream = await self._open_stream(b"" if remote else wire.frame(self.watch))
        if not remote and self.watch != self._first_watch:  # the collector may have started before that
            self._send_watch()
        is_cancelled = False
        try:
            async with asyncio.timeout(None) as timeout:
                pinging = asyncio.create_task(self._watchdog.run(timeout, only_once_caught_up=not remote))
                try:
                    done = await self._take_reports(stream, is_done)
                finally:
                    pinging.cancel()
        except TimeoutError:
            raise UserError(self._watchdog.failure) from None
        except asyncio.CancelledError:
            is_cancelled = True
            raise
        finally:
            self._stream, is_acting = None, bool(self.rpc.unfinished_actions)
            self.rpc.fail_all()
            if is_cancelled and is_acting:
                stream.end_input()  # it finishes the action and then ends. A signal would cut that short
            else:
                exit_message = await stream.close()
        if remote and not self._last_heard and not done:
            raise MissingDeck(f"its deck did not start: {exit_message}. {install_advice(self.host)}")
        return None if done else exit_message

    def _ping(self) -> None:
        if not self._samples_left:
            self.send(self.clock.ping())

    async def _take_reports(self, stream: Stream, is_done: Callable[[], bool]) -> bool:
        frames, limiter, data = wire.reports(), RateLimiter(), await after_greeting(stream, self.host)
        if data is not None:
            self._intake.begin()
        while data is not None:
            reports, more = frames.feed(data), True
            while more:
                self._watchdog.silent, self._last_heard = 0, time.time()
                is_history = not self.progress.complete
                more, spent = await self._take_slice(reports)
                if self.host != LOCAL:
                    rest = limiter.rest(spent, *self._intake.count(), is_history=is_history)
                    if rest:
                        await self._watchdog.pause(rest)
            if is_done():
                return True
            data = await stream.read() or None
        return False

    async def _take_slice(self, reports: Iterator[wire.Report]) -> tuple[bool, float]:
        """Returns whether there may be more, and how long it took."""
        async with self._intake_lock:  # so only one host's slice runs between two updates of the screen
            began, more, news = time.monotonic(), False, False
            for report in reports:
                news |= self._take(report)
                if more := time.monotonic() > began + SLICE:
                    break
            if news:
                self._changed()
            spent = time.monotonic() - began
            await asyncio.sleep(0.001 if spent > SLICE / 5 else 0)
        return more, spent

    def _take(self, report: wire.Report) -> bool:
        """Returns whether the screen may need to change."""
        self._watchdog.garbled = 0
        if isinstance(report, wire.Pong):
            return self._take_pong(report)
        if isinstance(report, wire.Hello):
            self._take_hello(report)
        elif isinstance(report, wire.Answer):
            self.rpc.deliver(report)
        else:
            if isinstance(report, wire.Batch | wire.Summaries) or (
                isinstance(report, wire.Progress) and report != self.progress
            ):
                self._watchdog.stuck = 0
            if isinstance(report, wire.Progress):
                self.progress = report
            self._intake.take(report)
        return True

    def _take_hello(self, hello: wire.Hello) -> None:
        if self._greeted:
            raise wire.WireError("it greeted twice")
        roots = validated(hello.roots, 0, time.time())
        self._greeted = wire.Hello(brief(hello.version, 40), brief(hello.machine), hello.time, roots)
        self.clock.restart()
        if self._samples_left:
            self.send(self.clock.ping())
        else:
            self._come_up()

    def _take_pong(self, pong: wire.Pong) -> bool:
        wrong_by = self.clock.disagreement(pong)
        if not self._samples_left:
            if wrong_by > JUMP:
                raise UserError("its clock, or this one, was set to another time")
            return False
        if not self._greeted:
            raise wire.WireError("it did not greet")
        # A first trip that seems to agree may only have been slow, so a slow one is made again.
        if wrong_by > NEGLIGIBLE:
            self.clock.adopt()
        unsure = wrong_by > NEGLIGIBLE or (self.clock.round_trip or 0) > 2 * NEGLIGIBLE
        self._samples_left = self._samples_left - 1 if unsure or self._takes_all_samples else 0
        if self._samples_left:
            self.send(self.clock.ping())
            return False
        self._intake.offset = self.clock.offset
        self._send_watch()
        self._come_up()
        return True

    def _come_up(self) -> None:
        self.hello, self.down_since = self._greeted, None
        self.progress = wire.Progress(0, 0, complete=False)
        if self._wanted:
            self.send(wire.Want(sorted(self._wanted)))
        if self.host != LOCAL and self.hello and self.hello.version != __version__:
            news = (
                f"it has deck {self.hello.version}, which may read differently. {install_advice(self.host)}"
            )
            self._intake.take(wire.Batch("deck", "version", b"", problems=[Problem("", news, minor=True)]))

    def _send_watch(self) -> None:
        watch = self.watch
        targets = tuple(one for one in watch.targets if self.host == LOCAL or not one.startswith("/"))
        offset = self._intake.offset
        self.send(wire.Watch(watch.since + offset, targets, watch.summaries_before + offset))

"""Keeps one host's collector running, and puts what it reports into the fleet."""

import asyncio
import itertools
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from deck import __version__
from deck.collector import wire
from deck.hosts.clock import JUMP, NEGLIGIBLE, RemoteClock
from deck.hosts.install.locate import MissingDeck, after_greeting, install_advice
from deck.hosts.intake.intake import FloodError, Intake
from deck.hosts.intake.rate_limit import SLICE, RateLimiter
from deck.hosts.intake.replicas import Replicas
from deck.hosts.intake.validation import NAME_LIMIT, shifted, validated
from deck.hosts.questions import Denied
from deck.hosts.transport import Stream
from deck.hosts.watchdog import Watchdog
from deck.model.bodies import Body, CheckoutDiff, Edit, body_text, shortened
from deck.model.events import Event, FileChange
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from deck.model.problems import Problem, UserError
from deck.model.search import Terms
from deck.model.text import brief

FIRST_RETRY, LAST_RETRY, STEADY = 0.1, 30.0, 30.0
DENIED_RETRY = 300.0  # slow enough not to be banned for it
DIFF_TIMEOUT = 60.0
FETCH_TIMEOUT = 60.0
SEARCH_TIMEOUT = 300.0  # between two parts, which one huge transcript can keep apart
LEDGER_TIMEOUT = 600.0  # the first question reads all of history
CLOCK_SAMPLES = 4


class Connection:
    """`changed` is called after anything that the screen might show.

    `open_stream` starts a collector, and sends it the bytes that it is given. The connections of one fleet
    share `replicas` and `turn`.
    """

    def __init__(
        self,
        host: str,
        open_stream: Callable[[bytes], Awaitable[Stream]],
        fleet: Fleet,
        watch: wire.Watch,
        changed: Callable[[], None],
        *,
        replicas: Replicas | None = None,
        turn: asyncio.Lock | None = None,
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
        self._intake, self._turn = Intake(replicas or Replicas(fleet), host), turn or asyncio.Lock()
        self._stream: Stream | None = None
        self._requests = itertools.count()
        self._answers: dict[int, asyncio.Queue[wire.Answer]] = {}
        self._wanted_now = asyncio.Event()
        self._greeted: wire.Hello | None = None
        self._samples_left, self._thorough = 0, False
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
            self._wanted_now.clear()
            with suppress(TimeoutError):
                pause = DENIED_RETRY if isinstance(self.error, Denied) else delay
                await asyncio.wait_for(self._wanted_now.wait(), pause if self.retrying else None)
            if not self.retrying:
                self.retrying = True
                self._changed()

    async def stay(self, ready: asyncio.Event) -> None:
        """Takes all that is in scope, sets `ready`, and answers questions until it is cancelled.

        If it fails, it sets `ready` too, and `failure` says why.
        """

        def never_enough() -> bool:
            if self._intake.caught_up:
                self._watchdog.relax()
                ready.set()
            return False

        self._watchdog.hurry()
        await self._attempt(never_enough)
        ready.set()

    async def check(self) -> bool:
        """Listens until `hello` and `clock` are known, and hangs up. If that fails, `failure` says why."""
        self.hello, self._thorough = None, True
        return await self._attempt(lambda: self.hello is not None)

    def retry(self) -> None:
        """If it is down, try again now."""
        self._wanted_now.set()

    def rewatch(self, watch: wire.Watch) -> None:
        self.watch = watch
        if not self._samples_left:
            self._send_watch()

    def want(self, agents: frozenset[str]) -> None:
        """Ask for these agents' events, and let go of those that were asked for before."""
        if agents != self._wanted:
            self._wanted = agents
            if self.hello and not self._samples_left:
                self._send(wire.Want(sorted(agents)))

    def resend(self, origin: Origin) -> None:
        self._intake.expect_again(origin)
        self._send(wire.Resend(origin.engine, origin.name))

    def touch(self, path: str) -> None:
        self._send(wire.Touch([path]))

    async def fetch(
        self, origin: Origin, events: Sequence[Event], needle: str = "", *, whole: bool = False
    ) -> list[Body]:
        """The bodies behind events of one origin. See `wire.Fetch`. Changes to files always come whole."""
        offset, whole = self._intake.offset, whole or all(type(event) is FileChange for event in events)
        recorded = [replace(event, t=shifted(event.t, offset)) if offset else event for event in events]
        order = wire.Fetch(next(self._requests), origin.engine, origin.name, recorded, needle, whole)
        bodies = await self._ask(order, FETCH_TIMEOUT)
        if len(bodies) != len(events if needle or whole else events[: wire.BODIES_PER_FETCH]):
            raise UserError(f"{self.host} did not answer what was asked")
        return bodies if whole else [_within_limit(body) for body in bodies]

    async def checkout_diff(self, folder: str) -> CheckoutDiff:
        match await self._ask(wire.DiffCheckout(next(self._requests), folder), DIFF_TIMEOUT):
            case [str(root), str(head), *edits]:
                patches = [patch for edit in edits if isinstance(edit, Edit) for patch in edit.patches]
                return CheckoutDiff(brief(root, NAME_LIMIT), brief(head), patches)
        raise UserError(f"{self.host} did not answer what was asked")

    @property
    def is_up(self) -> bool:
        return self._stream is not None and not self.down_since

    async def act(self, payload: bytes) -> str:
        """See `wire.Act`. It is never sent again, whatever becomes of the connection."""
        match await self._ask(wire.Act(next(self._requests), payload), FETCH_TIMEOUT):
            case [str(outcome)]:
                return outcome
        raise UserError(f"{self.host} did not answer what was asked")

    async def ask_ledger(self, question: bytes) -> str:
        match await self._ask(wire.AskLedger(next(self._requests), question), LEDGER_TIMEOUT):
            case [str(reply)]:
                return reply
        raise UserError(f"{self.host} did not answer what was asked")

    @property
    def offset(self) -> float:
        """How far the host's clock is ahead."""
        return self._intake.offset

    async def search(self, terms: Terms, *, is_typed: bool) -> AsyncGenerator[str]:
        """The parts of the answer to a `wire.Search`, as they come."""
        if not self.is_up:
            raise UserError("it is not connected")
        order = wire.Search(next(self._requests), terms, is_typed)
        parts = self._answers[order.request] = asyncio.Queue()
        self._send(order)
        size, more = 0, True
        try:
            while more:
                async with asyncio.timeout(SEARCH_TIMEOUT):
                    answer = await parts.get()
                if answer.error:
                    raise UserError(answer.error)
                for part in map(body_text, answer.bodies):
                    if (size := size + len(part)) > wire.ANSWER_LIMIT:
                        raise UserError(f"the answer is over the limit of {wire.ANSWER_LIMIT >> 20} MB")
                    yield part
                more = answer.more
        except TimeoutError:
            raise UserError("it did not answer") from None
        finally:
            del self._answers[order.request]

    def end_search(self, *, is_typed: bool) -> None:
        self._send(wire.Search(next(self._requests), None, is_typed))

    async def _ask(
        self, order: wire.Fetch | wire.DiffCheckout | wire.AskLedger | wire.Act, timeout: float
    ) -> list[Body]:
        if not self.is_up:
            raise UserError(f"{self.host} is not connected")
        parts = self._answers[order.request] = asyncio.Queue()
        self._send(order)
        bodies: list[Body] = []
        size, more = 0, True
        try:
            while more:
                answer = await asyncio.wait_for(parts.get(), timeout)
                if answer.error:
                    raise UserError(brief(answer.error, 400))
                size += len(wire.frame(answer)) if answer.more else 0
                if size > wire.ANSWER_LIMIT:
                    raise UserError(f"the answer is over the limit of {wire.ANSWER_LIMIT >> 20} MB")
                bodies += answer.bodies
                more = answer.more and bool(answer.bodies)
        except TimeoutError:
            raise UserError(f"{self.host} did not answer") from None
        finally:
            del self._answers[order.request]
        return bodies

    # One collector, from its start to its end

    async def _attempt(self, enough: Callable[[], bool]) -> bool:
        self._greeted, self._last_heard = None, 0.0
        try:
            failure, error = await self._listen(enough), None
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

    async def _listen(self, enough: Callable[[], bool]) -> str | None:
        """Returns why it ended, or None if it had enough."""
        remote = self.host != LOCAL
        # Another host is told what to watch only when its clock is known.
        self._samples_left = CLOCK_SAMPLES if remote else 0
        stream = self._stream = await self._open_stream(b"" if remote else wire.frame(self.watch))
        if not remote and self.watch != self._first_watch:  # the collector may have started before that
            self._send_watch()
        try:
            async with asyncio.timeout(None) as limit:
                beating = asyncio.create_task(self._watchdog.run(limit, patient=not remote))
                try:
                    done = await self._take_reports(stream, enough)
                finally:
                    beating.cancel()
        except TimeoutError:
            raise UserError(self._watchdog.complaint) from None
        finally:
            self._stream = None
            for request in self._answers:
                self._answer(wire.Answer(request, [], f"the collector on {self.host} ended"))
            exit_message = await stream.close()
        if remote and not self._last_heard and not done:
            raise MissingDeck(f"its deck did not start: {exit_message}. {install_advice(self.host)}")
        return None if done else exit_message

    def _ping(self) -> None:
        if not self._samples_left:
            self._send(self.clock.ping())

    async def _take_reports(self, stream: Stream, enough: Callable[[], bool]) -> bool:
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
                        await self._watchdog.excuse(rest)
            if enough():
                return True
            data = await stream.read() or None
        return False

    async def _take_slice(self, reports: Iterator[wire.Report]) -> tuple[bool, float]:
        """Returns whether there may be more, and how long it took."""
        async with self._turn:  # so only one host's slice runs between two updates of the screen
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
            self._answer(report)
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
            self._send(self.clock.ping())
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
        self._samples_left = self._samples_left - 1 if unsure or self._thorough else 0
        if self._samples_left:
            self._send(self.clock.ping())
            return False
        self._intake.offset = self.clock.offset
        self._send_watch()
        self._come_up()
        return True

    def _come_up(self) -> None:
        self.hello, self.down_since = self._greeted, None
        self.progress = wire.Progress(0, 0, complete=False)
        if self._wanted:
            self._send(wire.Want(sorted(self._wanted)))
        if self.host != LOCAL and self.hello and self.hello.version != __version__:
            news = (
                f"it has deck {self.hello.version}, which may read differently. {install_advice(self.host)}"
            )
            self._intake.take(wire.Batch("deck", "version", b"", problems=[Problem("", news, minor=True)]))

    def _send_watch(self) -> None:
        watch = self.watch
        targets = tuple(one for one in watch.targets if self.host == LOCAL or not one.startswith("/"))
        offset = self._intake.offset
        self._send(wire.Watch(watch.since + offset, targets, watch.summaries_before + offset))

    def _send(self, order: wire.Order) -> None:
        if self._stream:
            self._stream.write(wire.frame(order))

    def _answer(self, answer: wire.Answer) -> None:
        if answer.request in self._answers:
            self._answers[answer.request].put_nowait(answer)


def _within_limit(body: Body) -> Body:
    """Another host may send more than it was asked for."""
    return shortened(body, wire.BODY_LIMIT) if len(body_text(body)) > 2 * wire.BODY_LIMIT else body

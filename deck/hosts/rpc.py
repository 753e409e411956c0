"""Requests to a host's collector, and the wait for their answers."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, Sequence
from typing import Protocol

from msgspec.structs import replace

from deck.collector import wire
from deck.hosts.intake.validation import NAME_LIMIT, shifted
from deck.model.bodies import Body, CheckoutDiff, Edit, body_text, shortened
from deck.model.events import Event, FileChange
from deck.model.origin import Origin
from deck.model.problems import UserError
from deck.model.search import Terms
from deck.model.text import brief

# Seconds between two parts of an answer.
TIMEOUT = 60.0
SEARCH_TIMEOUT = 300.0  # one huge transcript can keep them apart
LEDGER_TIMEOUT = 600.0  # the first order reads all of history

Request = wire.Fetch | wire.DiffCheckout | wire.AskLedger | wire.Act | wire.Search


class Peer(Protocol):
    """What `Rpc` needs of a connection."""

    host: str

    @property
    def is_up(self) -> bool: ...

    @property
    def offset(self) -> float: ...

    def send(self, order: wire.Order) -> None: ...


class Rpc:
    """Its requests raise UserError. None is ever sent again, whatever becomes of the connection."""

    def __init__(self, peer: Peer) -> None:
        self._peer, self._ids = peer, itertools.count()
        self._answers: dict[int, asyncio.Queue[wire.Answer]] = {}
        self.unfinished_actions: set[int] = set()  # even those that nobody waits for any more

    async def fetch(
        self, origin: Origin, events: Sequence[Event], needle: str = "", *, whole: bool = False
    ) -> list[Body]:
        """The bodies behind events of one origin. See `wire.Fetch`. Changes to files always come whole."""
        offset, whole = self._peer.offset, whole or all(type(event) is FileChange for event in events)
        recorded = [replace(event, t=shifted(event.t, offset)) if offset else event for event in events]
        order = wire.Fetch(next(self._ids), origin.engine, origin.name, recorded, needle, whole)
        bodies = await self._ask(order)
        if len(bodies) != len(events if needle or whole else events[: wire.BODIES_PER_FETCH]):
            raise self._wrong_answer()
        return bodies if whole else [_within_limit(body) for body in bodies]

    async def checkout_diff(self, folder: str) -> CheckoutDiff:
        match await self._ask(wire.DiffCheckout(next(self._ids), folder)):
            case [str(root), str(head), *edits]:
                patches = [patch for edit in edits if isinstance(edit, Edit) for patch in edit.patches]
                return CheckoutDiff(brief(root, NAME_LIMIT), brief(head), patches)
        raise self._wrong_answer()

    async def act(self, payload: bytes) -> str:
        return await self._ask_for_text(wire.Act(next(self._ids), payload))

    async def ask_ledger(self, order: bytes) -> str:
        return await self._ask_for_text(wire.AskLedger(next(self._ids), order), LEDGER_TIMEOUT)

    def search(self, terms: Terms, *, is_typed: bool) -> AsyncGenerator[Body]:
        """The parts of the answer to a `wire.Search`, as they come."""
        return self._bodies(wire.Search(next(self._ids), terms, is_typed), SEARCH_TIMEOUT)

    def end_search(self, *, is_typed: bool) -> None:
        self._peer.send(wire.Search(next(self._ids), None, is_typed))

    def deliver(self, answer: wire.Answer) -> None:
        self.unfinished_actions.discard(answer.request)
        if answer.request in self._answers:
            self._answers[answer.request].put_nowait(answer)

    def fail_all(self) -> None:
        self.unfinished_actions.clear()
        for request in self._answers:
            self.deliver(wire.Answer(request, [], f"the collector on {self._peer.host} ended"))

    async def _ask_for_text(self, order: Request, timeout: float = TIMEOUT) -> str:
        match await self._ask(order, timeout):
            case [str(text)]:
                return text
        raise self._wrong_answer()

    async def _ask(self, order: Request, timeout: float = TIMEOUT) -> list[Body]:
        return [body async for body in self._bodies(order, timeout)]

    async def _bodies(self, order: Request, timeout: float) -> AsyncGenerator[Body]:
        if not self._peer.is_up:
            raise UserError(f"{self._peer.host} is not connected")
        self._peer.send(order)
        if isinstance(order, wire.Act):
            self.unfinished_actions.add(order.request)
        parts = self._answers[order.request] = asyncio.Queue()
        size = 0
        try:
            while True:
                async with asyncio.timeout(timeout):
                    answer = await parts.get()
                if answer.error:
                    raise UserError(brief(answer.error, 400))
                size += len(wire.frame(answer)) if answer.more else 0
                if size > wire.ANSWER_LIMIT:
                    raise UserError(f"the answer is over the limit of {wire.ANSWER_LIMIT >> 20} MB")
                for body in answer.bodies:
                    yield body
                if not (answer.more and answer.bodies):
                    return
        except TimeoutError:
            raise UserError(f"{self._peer.host} did not answer") from None
        finally:
            del self._answers[order.request]

    def _wrong_answer(self) -> UserError:
        return UserError(f"{self._peer.host} did not answer what was asked")


def _within_limit(body: Body) -> Body:
    """Another host may send more than it was asked for."""
    return shortened(body, wire.BODY_LIMIT) if len(body_text(body)) > 2 * wire.BODY_LIMIT else body

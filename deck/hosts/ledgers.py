"""Asks the spend ledgers of several hosts, side by side."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

import msgspec

from deck.analysis.cost.prices import PriceBook
from deck.analysis.cost.usage import Request, Survey, Usage, pricing
from deck.history.spend.ledger import Ledger
from deck.history.spend.messages import Contents, LedgerOrder, Prepare, Rows
from deck.hosts.connection import Connection
from deck.model.problems import Problem, UserError

R = TypeVar("R", Contents, Rows)


class Ledgers:
    """A host's ledger is behind its collector, or else in this process. The first counts what is shared."""

    def __init__(self, hosts: Mapping[str, Connection | Ledger], book: PriceBook) -> None:
        self._hosts, self._book = hosts, book
        self._pricing = asyncio.Lock()
        self.missing: dict[str, str] = {}  # why each host is left out

    @property
    def problems(self) -> list[tuple[str, Problem]]:
        return [(host, Problem("", f"its spend is left out: {why}")) for host, why in self.missing.items()]

    async def survey(self, *, refresh: bool) -> Survey:
        """Without `refresh`, it is of the sums as they were last left, and takes no time."""
        with_ids = len(self._hosts) > 1

        async def prepare(host: str) -> Contents:
            if not refresh:
                return await self._ask(host, Prepare(with_ids=with_ids), Contents)
            contents = await self._ask(host, Prepare(read=True), Contents)
            async with self._pricing:
                order = await asyncio.to_thread(pricing, contents, self._book, with_ids=with_ids)
            return await self._ask(host, order, Contents)

        missing: dict[str, str] = {}
        contents = await _from_each(list(self._hosts), prepare, missing)
        offsets = {host: one.clock.offset for host, one in self._hosts.items() if isinstance(one, Connection)}
        survey = await asyncio.to_thread(Survey, contents, offsets)
        self.missing = missing
        return survey

    async def usage(self, survey: Survey, request: Request) -> Usage:
        queries = survey.queries(request)
        replies = await _from_each(
            list(queries), lambda host: self._ask(host, queries[host], Rows), self.missing
        )
        return survey.table(request, replies)

    async def _ask(self, host: str, order: LedgerOrder, kind: type[R]) -> R:
        target = self._hosts[host]
        if isinstance(target, Ledger):
            return msgspec.convert(await asyncio.to_thread(target.answer, order), kind)
        if not target.is_up:
            raise UserError(target.failure or "it is not connected yet")
        try:
            reply = await target.rpc.ask_ledger(msgspec.msgpack.encode(order))
            return msgspec.json.decode(reply, type=kind)
        except msgspec.DecodeError as error:
            raise UserError(f"its answer cannot be read ({error})") from None


async def _from_each(
    hosts: list[str], ask: Callable[[str], Awaitable[R]], missing: dict[str, str]
) -> dict[str, R]:
    async def attempt(host: str) -> R | None:
        try:
            return await ask(host)
        except UserError as error:
            missing[host] = str(error)
            return None

    replies = await asyncio.gather(*map(attempt, hosts))
    return {host: reply for host, reply in zip(hosts, replies, strict=True) if reply is not None}

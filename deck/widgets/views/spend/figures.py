"""Fetches what the Spend view shows, off the UI loop. Older figures stay up until newer ones come."""

import asyncio
import time
from collections.abc import Sequence

from deck.analysis.cost.fleet_ledger import entries_of
from deck.analysis.cost.prices import PriceBook
from deck.analysis.cost.usage import Request, Survey, Usage
from deck.history.spend.ledger import Ledger
from deck.hosts.ledgers import Ledgers
from deck.model.origin import LOCAL
from deck.widgets.state import DeckState

REFRESH_EVERY = 10.0  # seconds, at the most often
REFRESH_SHARE = 0.05  # of the time
MOST_KEPT = 64  # tables


class Figures:
    """They come from the hosts' ledgers. A recording has none, so there they are of the frame."""

    def __init__(self, state: DeckState) -> None:
        self._state, self._book = state, PriceBook(state.config)
        self._surveyed: tuple[Ledgers, Survey] | None = None
        self._is_refreshed = False
        self._tables: dict[Request, tuple[Survey, Usage, bool]] = {}
        self._wanted: Sequence[Request] = ()
        self._asking, self._refreshing = asyncio.Event(), asyncio.Event()
        self._refreshed_for: tuple[object, ...] = ()
        self._refresh_at = 0.0

    @property
    def missing(self) -> dict[str, str]:
        """Why each host is left out."""
        return self._surveyed[0].missing if self._surveyed else {}

    @property
    def problems(self) -> int:
        return len(self._surveyed[1].problems) if self._surveyed else 0

    def get(self, request: Request) -> Usage | None:
        return self._tables[request][1] if request in self._tables else None

    def is_provisional(self, request: Request) -> bool:
        """Whether its figures are still those that an earlier run left."""
        return request not in self._tables or not self._tables[request][2]

    def want(self, requests: Sequence[Request]) -> None:
        """Called only while the view shows, so a hidden one costs nothing."""
        state, self._wanted = self._state, requests
        if self._next_request():
            self._asking.set()
        links = [one.is_up for one in state.hosts.connections.values()] if state.hosts else state.frame.t
        if (state.fleet.revision, links) == self._refreshed_for:
            return
        if self._refreshed_for[1:] != (links,) or time.monotonic() >= self._refresh_at:
            self._refreshed_for = state.fleet.revision, links
            self._refreshing.set()
        else:
            state.schedule.wake_by(state.now() + self._refresh_at - time.monotonic())

    async def keep_surveying(self) -> None:
        if hosts := self._state.hosts:
            await self._survey(Ledgers(hosts.connections, self._book), refresh=False)
            await self._answer_all()  # before the hosts get busy reading
        while await self._refreshing.wait():
            self._refreshing.clear()
            began = time.monotonic()
            self._refresh_at = began + REFRESH_EVERY if hosts else began + 1
            if hosts:
                await self._survey(Ledgers(hosts.connections, self._book), refresh=True)
            else:
                ledger = await asyncio.to_thread(
                    Ledger.holding, entries_of(self._state.fleet, self._state.whole_frame)
                )
                await self._survey(Ledgers({LOCAL: ledger}, self._book), refresh=True)
            rest = min((time.monotonic() - began) / REFRESH_SHARE, 6 * REFRESH_EVERY)
            self._refresh_at = max(self._refresh_at, began + rest)
            self._asking.set()

    async def keep_asking(self) -> None:
        while await self._asking.wait():
            self._asking.clear()
            await self._answer_all()

    async def _survey(self, ledgers: Ledgers, *, refresh: bool) -> None:
        self._surveyed, self._is_refreshed = (ledgers, await ledgers.survey(refresh=refresh)), refresh

    def _next_request(self) -> Request | None:
        survey = self._surveyed and self._surveyed[1]
        outdated = (
            one for one in self._wanted if one not in self._tables or self._tables[one][0] is not survey
        )
        return next(outdated, None)

    async def _answer_all(self) -> None:
        while self._surveyed and (request := self._next_request()):
            (ledgers, survey), is_refreshed = self._surveyed, self._is_refreshed
            usage = await ledgers.usage(survey, request)
            self._tables.pop(request, None)
            self._tables[request] = survey, usage, is_refreshed
            if len(self._tables) > MOST_KEPT:
                del self._tables[next(one for one in self._tables if one not in self._wanted)]
            self._state.changed()

"""Puts prices on the fleet's responses, and today's spend in the header."""

import asyncio

from deck.analysis.cost.prices import PriceBook
from deck.analysis.cost.spend import SpendMeter
from deck.app.controller import Controller
from deck.present import units
from deck.widgets.kit.line import Span
from deck.widgets.state import DeckState


class Prices(Controller):
    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._book = PriceBook(self.state.config)
        self._meter = SpendMeter(self.state.fleet, self._book)
        self._wanted = asyncio.Event()
        self._made_for: tuple[object, ...] = ()
        self.state.window_of = self._book.window_of

    def on_mount(self) -> None:
        self.run_worker(self._price_new_models())

    async def _price_new_models(self) -> None:
        while await self._wanted.wait():
            await self._book.price_async(self.state.fleet)
            self._wanted.clear()
            self.state.changed()

    def before_frame(self) -> None:
        state, totals = self.state, self.state.frame.totals
        if self._book.lacks(state.fleet):
            self._wanted.set()
        if state.span or state.targets or state.mock or not state.live:
            self._made_for, cost = (), units.dollars(totals.cost, totals.unpriced_tokens)
            state.spend = [[Span(cost, "title")]] if totals.tokens else []
        elif self._made_for != (made_for := (state.revision, state.clock // 10)):
            self._made_for, today = made_for, self._meter.today(state.clock)
            amount = Span(units.dollars(today.cost, today.unpriced_tokens), "title")
            rate = self._meter.tokens_per_minute(state.clock)
            pace = [Span(f"{units.count(rate)}/min   ", "muted")] if rate else []
            state.spend = [
                [*pace, amount, Span(" today", "muted")],
                [amount, Span(" today", "muted")],
                [amount],
            ]
            state.spend = state.spend if totals.tokens else []
        if state.live and totals.updated > state.clock - 70:
            state.redraw_in(10 - state.clock % 10)

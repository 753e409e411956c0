"""Shares each model response's spend among the calls that it made.

No event names the response behind a call, so their order has to tell. Engines record a response before its
calls, among them, or after their results. A call may also return before the response has made its next one.
"""

from deck.analysis.mining.steps import Step
from deck.model.events import Response
from deck.model.state import Pricer

SAME_RECORD = 0.0005  # seconds. The events of one record are microseconds apart


class CallCosts:
    """Takes one agent's events in order. Call `settle` after the last."""

    def __init__(self, price: Pricer) -> None:
        self._price = price
        self._response: Response | None = None
        self._calls: list[Step] = []
        self._leads = False  # the response is recorded ahead of its calls, so more of them may follow
        self._returned = 0  # how many of the calls had been made when all had last returned

    def respond(self, response: Response, *, calls_open: bool) -> None:
        if response.aside:
            return
        if self._response:
            # A model is not asked again while its calls are open, so those are of this response.
            split = self._returned if calls_open and self._returned else len(self._calls)
            self._calls, later = self._calls[:split], self._calls[split:]
            self.settle()
            self._calls = later
        self._response, self._leads = response, not self._calls

    def call(self, step: Step, *, others_open: bool) -> None:
        if self._is_in_responses_record(step.start):
            self._leads = True
        elif self._response and not self._leads and not others_open:
            self.settle()
        if not others_open:
            self._returned = len(self._calls)
        self._calls.append(step)

    def result(self) -> None:
        if self._response and not (self._leads and self._calls):
            self.settle()

    def reply(self) -> None:
        """A response's words come before its calls, so these are of the next."""
        if self._response and self._calls:
            self.settle()

    def request(self, t: float) -> None:
        """A request that is only inferred from its response comes just after it."""
        if self._calls or not self._is_in_responses_record(t):
            self.settle()

    def settle(self) -> None:
        if self._response and self._calls:
            tokens, cost = self._response.tokens.total / len(self._calls), self._price(self._response)
            for step in self._calls:
                step.tokens, step.unpriced = tokens, tokens if cost is None else 0.0
                step.cost = (cost or 0.0) / len(self._calls)
        self._response, self._calls, self._returned = None, [], 0

    def _is_in_responses_record(self, t: float) -> bool:
        return self._response is not None and t - self._response.t < SAME_RECORD

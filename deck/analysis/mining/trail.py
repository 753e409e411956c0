"""One agent's events, folded into steps. Feeding it in pieces gives the same as feeding it at once."""

from bisect import bisect_right
from collections.abc import Iterable
from math import inf

from deck.analysis.mining.call_costs import CallCosts
from deck.analysis.mining.repeats import Repeats
from deck.analysis.mining.steps import DETACHED, Step, names_of_call
from deck.model import events as e
from deck.model.state import Pricer
from deck.model.status import WORKING, Status

# An event of these kinds that arrives late, or is taken back, changes the steps.
SHAPING = frozenset({e.ToolCall, e.ToolResult, e.Request, e.Delivery, e.StatusChange, e.Restart, e.Refusal})


class Trail:
    def __init__(self, agent: str, price: Pricer | None = None) -> None:
        """With `price`, each response's spend is shared among the calls that it made."""
        self.agent, self.key = agent, e.key_of(agent)
        self._costs = CallCosts(price) if price else None
        self.until = -inf  # the time of the last event folded
        self.steps: list[Step] = []
        # The steps that waited on no other agent or human, in the order that they returned.
        self.worked: list[Step] = []
        self.open: dict[int, tuple[Step, e.ToolCall]] = {}
        self.depths: dict[int, int] = {}  # of nested calls, by key; any other is 1
        self.deepest: tuple[int, float] = (0, 0.0)  # how far below the agent a call has been, and when
        self.prompts: list[float] = []  # by a human
        self.heard: dict[str, float] = {}  # when each other agent's word last reached it
        self.returned = 0.0  # when a call last returned
        self.first_end = 0.0  # of a turn
        self.in_turns = 0.0  # seconds, up to `active`
        self.awaiting_prompts = 0.0  # seconds between turns that a human's prompt ended
        self.repeats = Repeats()
        self.active = 0.0  # when it last did anything
        self._ended = False
        self._last: Step | None = None  # the step that returned last
        self._asked: float | None = None  # since when it has said that it is blocked

    def feed(self, events: Iterable[e.Event]) -> None:
        for event in events:
            if type(event) is e.ToolCall:
                self._call(event)
            elif type(event) is e.ToolResult:
                self._result(event)
            elif type(event) is e.Response and self._costs:
                self._costs.respond(event, calls_open=bool(self.open))
            elif type(event) is e.Request:
                self._wake(event.t)
                self.open.clear()
                if self._costs:
                    self._costs.request(event.t)
            elif type(event) is e.Reply:
                self._wake(event.t)
                if self._costs:
                    self._costs.reply()
            elif type(event) is e.Delivery:
                self._deliver(event)
            elif type(event) is e.StatusChange:
                self._change(event)
            elif type(event) is e.Refusal:
                self._refuse(event)
            elif type(event) is e.Restart:
                self.open.clear()
                self.settle()
                self._ended = True
            self.until = event.t

    def turn_of(self, t: float) -> float:
        """When the human's last prompt before t came; 0 if none did."""
        count = bisect_right(self.prompts, t)
        return self.prompts[count - 1] if count else 0.0

    def _wake(self, t: float, *, by_human: bool = False) -> None:
        passed = t - self.active if self.active >= e.TIMELESS else 0.0
        if by_human and (self._ended or not self.open):  # some records do not mark the ends of turns
            self.awaiting_prompts += passed
        elif not self._ended:
            self.in_turns += passed
        if self._asked is not None:
            for step, _ in self.open.values():
                step.human += t - max(self._asked, step.start)
        self.active, self._ended, self._asked = t, False, None

    def _call(self, call: e.ToolCall) -> None:
        self._wake(call.t)
        depth, within = 1, call.within or self.key
        if call.within not in (0, DETACHED):
            depth = self.depths[call.key] = self.depths.get(within, 1) + 1
        if depth > self.deepest[0]:
            self.deepest = depth, call.t
        name, tool = names_of_call(call)
        step = Step(name, self.agent, call.key, within, call.t, tool=tool)
        self.steps.append(step)
        if self._costs:
            self._costs.call(step, others_open=bool(self.open))
        self.open[call.key] = step, call

    def _result(self, result: e.ToolResult) -> None:
        self.returned = result.t
        if result.key not in self.open:
            return
        ended, self._ended = self._ended, False  # a late result begins no turn
        self._wake(self.active if ended else result.t)
        self._ended = ended
        step, call = self.open.pop(result.key)
        if call.waits is e.Waits.HUMAN:
            step.human = result.t - call.t
        step.seconds, step.failed = result.t - call.t - step.human, result.failed
        self._last = step
        if call.waits is e.Waits.TOOL:
            self.worked.append(step)
        self.repeats.take(call, result)
        if self._costs:
            self._costs.result()

    def _deliver(self, delivery: e.Delivery) -> None:
        self.heard[delivery.sender] = delivery.t
        if delivery.wakes:
            self._wake(delivery.t, by_human=delivery.sender == e.HUMAN)
            self.settle()
            self.repeats.interrupt()  # asked again, it may rightly do the same again
            if delivery.sender == e.HUMAN:
                self.prompts.append(delivery.t)

    def _change(self, change: e.StatusChange) -> None:
        if change.status in WORKING:
            self._wake(change.t)
            self._asked = change.t if change.status is Status.BLOCKED else None
        elif not self._ended:
            if self.active and not change.hearsay:
                self._wake(change.t)
            self._ended, self.first_end = True, self.first_end or change.t

    def _refuse(self, refusal: e.Refusal) -> None:
        """A call that a human turned down spent its time at a prompt."""
        step = self._last
        if step and step.key == refusal.key and refusal.by is e.Refuser.HUMAN:
            step.human, step.seconds = step.human + (step.seconds or 0.0), 0.0

    def settle(self) -> None:
        """Charges the last response to its calls."""
        if self._costs:
            self._costs.settle()

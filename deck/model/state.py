"""The fold: what one agent's own events say, before its process and its relatives are considered."""

from collections.abc import Callable
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import astuple, replace

from deck.model import events as e
from deck.model.location.places import merge_profiles
from deck.model.status import WORKING, PromptKind, RateLimit, Status
from deck.model.tokens import NO_TOKENS, Tokens
from deck.model.work import NO_WORK, Work

Pricer = Callable[[e.Response], float | None]

MOST_OPEN_CALLS = 256
_NO_PROFILE = e.Profile(0, "")


def unpriced(response: e.Response) -> None:
    return None


def is_as_recorded(cost: float, recorded: float | None) -> bool:
    """A pricer with no rate returns the engine's own figure. One that it worked out may only equal that."""
    return cost is recorded


class State(Struct, gc=False, omit_defaults=True):
    profile: e.Profile = _NO_PROFILE
    label: e.Label | None = None
    status: Status = Status.PENDING
    why: str = "announced, and nothing recorded since"
    certain: bool = True
    since: float = 0.0
    maybe_over: bool = False
    asks: PromptKind | None = None  # as its last change of status said
    rate_limit: RateLimit | None = None
    question: e.ToolCall | None = None  # asked without stopping work, and not answered yet
    calls: tuple[e.ToolCall, ...] = ()  # still open, oldest first
    tool_calls: int = 0
    refusals: int = 0
    model: str = ""
    context: int = 0
    window_model: str = ""  # a context window that is stated with a model holds for no other
    tokens: Tokens = NO_TOKENS
    cost: float = 0.0
    unpriced_tokens: int = 0
    recorded_cost: float = 0.0  # the part of `cost` that is the engine's own figure
    recorded: bool = False  # it has a record of its own, and is not only named by others
    started: float = 0.0
    updated: float = 0.0
    prompted: float = 0.0  # when a human last began a turn
    restarted: float = 0.0
    advising: str = ""  # whom, during a span
    heartbeat: e.Heartbeat | None = None
    last_reply: e.Reply | None = None
    work: Work = NO_WORK

    @property
    def stated_window(self) -> int:
        return self.profile.context_window if self.window_model in ("", self.model) else 0

    def packed(self) -> "State":
        return replace(self, work=self.work.packed())

    def step(self, event: e.Event, price: Pricer) -> None:
        if not self.started and event.t >= e.TIMELESS and type(event) is not e.Alias:
            self.started = event.t
        if type(event) is e.Response:
            self._spend(event, price(event))
        elif not _STEPS[type(event)](self, event):
            return
        self.recorded = True
        if event.t >= e.TIMELESS:
            self.updated = event.t

    # Each step says whether the event is the agent's own activity.

    def _run(self, t: float, why: str) -> bool:
        if self.status is not Status.RUNNING:
            self.status, self.since = Status.RUNNING, t
        self.why, self.certain, self.maybe_over = why, True, False
        self.asks = self.rate_limit = None
        return True

    def _spend(self, event: e.Response, cost: float | None) -> None:
        self.tokens += event.tokens
        if not event.aside:
            self.model = event.model or self.model
            self.context = event.context or event.tokens.context or self.context
        if cost is None:
            self.unpriced_tokens += event.tokens.total
        else:
            self.cost += cost
            if is_as_recorded(cost, event.recorded_cost):
                self.recorded_cost += cost

    def _note(self, event: e.Note) -> bool:
        if event.context is not None:
            self.context = event.context
        return True

    def _describe(self, event: e.Profile) -> bool:
        if astuple(event)[1:] != astuple(self.profile)[1:]:  # a self-reporter may keep repeating itself
            self.profile = merge_profiles(self.profile, event)
        self.model = event.model or self.model
        if event.context_window:
            self.window_model = event.model
        return False

    def _name(self, event: e.Label) -> bool:
        if self.label is None or event.rank >= self.label.rank:
            self.label = event
        return False

    def _request(self, event: e.Request) -> bool:
        self.calls, self.model = (), event.model or self.model
        return self._run(event.t, "in a model request")

    def _reply(self, event: e.Reply) -> bool:
        self._run(event.t, "replying")
        self.last_reply = event
        self.maybe_over = event.maybe_last and not self.calls
        return True

    def _call(self, event: e.ToolCall) -> bool:
        if event.copied:
            self.tool_calls += 1
            return True
        self.calls = (*self.calls[-MOST_OPEN_CALLS:], event)
        if event.kind is e.ToolKind.QUESTION and event.waits is not e.Waits.HUMAN:
            self.question = event
        self.tool_calls += event.type == "tool"
        return self._run(event.t, "in a tool")

    def _result(self, event: e.ToolResult) -> bool:
        if event.failed and self.question and self.question.key == event.key:
            self.question = None
        still_open = tuple([call for call in self.calls if call.key != event.key])
        if len(still_open) < len(self.calls):
            self.calls = still_open
            self._run(event.t, "a tool returned, and the model has not answered yet")
        return True

    def _change(self, event: e.StatusChange) -> bool:
        if event.hearsay:
            own_ending = self.recorded and self.status not in WORKING and self.certain
            if own_ending or (self.calls and event.status is Status.DONE):
                return False
        if event.status is not self.status:
            self.since = event.t
        self.status, self.why, self.certain, self.maybe_over = event.status, event.why, event.certain, False
        self.asks, self.rate_limit = event.asks, event.rate_limit
        if event.status not in WORKING:
            self.calls, self.question = (), None
        return not event.hearsay

    def _restart(self, event: e.Restart) -> bool:
        self.restarted, self.calls, self.question = event.t, (), None
        self.work = self.work.without_shells()
        return False

    def _deliver(self, event: e.Delivery) -> bool:
        self.work = self.work.after_delivery(event, at_rest=self.status is not Status.RUNNING)
        if event.sender == e.HUMAN:
            self.question = None
        if event.wakes:
            if event.sender == e.HUMAN and self.status is not Status.RUNNING:
                self.prompted = event.t
            self._run(event.t, "prompted, and the model has not answered yet")
        return True

    def _refuse(self, event: e.Refusal) -> bool:
        self.refusals += 1
        return True

    def _advise(self, event: e.AdvisorSpan) -> bool:
        self.advising = event.target if event.begins else ""
        return True

    def _work(self, event: e.WorkEvent) -> bool:
        self.work = self.work.after(event)
        return False

    def _beat(self, event: e.Heartbeat) -> bool:
        self.heartbeat = event if event.interval else None
        return True


def _own(state: State, event: e.Event) -> bool:
    return True


def _about(state: State, event: e.Event) -> bool:
    return False


_STEPS: dict[type, Callable[[State, Any], bool]] = {
    e.Profile: State._describe,
    e.Label: State._name,
    e.Link: _about,
    e.Alias: _about,
    e.Request: State._request,
    e.Reply: State._reply,
    e.ToolCall: State._call,
    e.ToolResult: State._result,
    e.StatusChange: State._change,
    e.Restart: State._restart,
    e.Sent: _about,  # often taken from the recipient's record
    e.Delivery: State._deliver,
    e.Receipt: _own,
    e.Refusal: State._refuse,
    e.AdvisorSpan: State._advise,
    e.Heartbeat: State._beat,
    e.Note: State._note,
    e.Thinking: _own,
    **dict.fromkeys(get_args(e.WorkEvent), State._work),
}

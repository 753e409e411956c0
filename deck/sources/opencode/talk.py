"""What is remembered about a session between two of its records."""

from msgspec import Struct, field

from deck.model import events as e
from deck.model.status import Status
from deck.sources.parser import Clock, Output
from deck.sources.records import parse_time

MOST_UNREAD = 256


class Call(Struct, array_like=True):
    t: float
    child: str = ""
    over: bool = False


class Step(Struct, array_like=True):
    """An assistant message: one model request, and the tools that it asks for."""

    created: float
    model: str
    provider: str
    compacts: bool
    streamed: bool = False  # a model is answering. A shell command that the user types has a step, too
    spent: bool = False
    closed: bool = False
    rejection: str = ""  # why the turn ends with this step
    ending: str = ""
    calls: dict[str, Call] = field(default_factory=dict)  # by part
    finished: list[str] = field(default_factory=list)  # its other parts that have been reported


class Prompt(Struct, array_like=True):
    """A user message."""

    created: float
    posted: bool = False


class Letter(Struct, array_like=True):
    """A signal that the model has not been seen to read."""

    delivery: e.Delivery
    message: str = ""  # the user message that holds it; a tool's result has none
    created: float = 0
    delivered: bool = False
    offered: bool = False  # it is part of the newest request


class Talk(Struct, array_like=True):
    agent: str
    parent: str = ""
    created: float = 0
    title: str = ""
    introduction: list[e.Event] = field(default_factory=list)  # held back until there is a conversation
    clock: Clock = field(default_factory=Clock)
    prompted: bool = False
    forked: bool = False
    working: bool = False
    goes_on_after_compacting: bool = False
    # The latest few of each, oldest first. Changes to older ones say nothing new.
    prompts: dict[str, Prompt] = field(default_factory=dict)
    steps: dict[str, Step] = field(default_factory=dict)
    forgotten: dict[str, float] = field(
        default_factory=dict
    )  # by role: when the last one dropped was created
    letters: list[Letter] = field(default_factory=list)

    @property
    def step(self) -> Step | None:
        return next(reversed(self.steps.values()), None)

    def advance(self, stamp: float | None) -> None:
        self.clock.t = max(self.clock.t, parse_time(stamp) or 0)

    def end(self, out: Output, status: Status, why: str, *, certain: bool = True) -> None:
        self.working = False
        out.emit(e.StatusChange(self.clock.tick(), self.agent, status, why, certain))

    def post(self, out: Output, letter: Letter) -> None:
        """What is sent to a busy agent is stored at once, but enters its context with the next request."""
        self.letters = [*self.letters[-MOST_UNREAD:], letter]
        if not (letter.message and self.step and not self.step.closed):
            self.deliver(out, letter)

    def deliver(self, out: Output, letter: Letter) -> None:
        if not letter.delivered:
            letter.delivered, self.working = True, True
            one = letter.delivery
            out.emit(
                e.Delivery(
                    self.clock.tick(), self.agent, one.key, one.sender, one.verb, one.text, one.at, one.wakes
                )
            )

    def offer(self, out: Output, answered: str) -> None:
        """A request goes out, holding every result and every user message up to the one that it answers."""
        prompt = self.prompts.get(answered)
        for letter in self.letters:
            held = prompt is not None and (letter.created, letter.message) <= (prompt.created, answered)
            letter.offered = held or not letter.message
            if letter.offered:
                self.deliver(out, letter)

    def acknowledge(self, out: Output) -> None:
        """The model has answered the newest request."""
        for letter in self.letters:
            if letter.offered:
                evidence = "the model answered a request that held it"
                out.emit(e.Receipt(self.clock.tick(), self.agent, letter.delivery.key, evidence))
        self.letters = [letter for letter in self.letters if not letter.offered]

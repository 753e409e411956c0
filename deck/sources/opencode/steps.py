"""What is remembered of a step and of a prompt, and how a step ends its turn."""

from math import inf
from typing import NamedTuple

from msgspec import Struct, field

from deck.model.status import Status
from deck.model.text import brief
from deck.sources.opencode import records as r

IN_REQUEST, NOT_IN_REQUEST = 0.0, inf  # the position of an unread signal, as to the newest request
FILTERED = "the provider's content filter blocked its response"
ENDED = "its turn ended"
INTERRUPTED = "it was interrupted"


class Step(Struct, array_like=True):
    """An assistant message: one model request, and the tools that it asks for."""

    created: float
    model: str
    provider: str
    compacts: bool
    name: str  # the same in a fork's copy of it, which has another id
    streamed: bool = False  # a model is answering. A shell command that the user types has a step, too
    spent: list[int] = field(default_factory=list)  # the tokens of each of its responses
    closed: bool = False
    rejection: str = ""  # why the turn ends with this step
    ending: str = ""
    calls: list[str] = field(default_factory=list)  # its tool parts that have been recorded
    finished: list[str] = field(default_factory=list)  # and its other parts


class Prompt(Struct, array_like=True):
    """A user message."""

    created: float
    posted: bool = False


class StepNames(Struct, array_like=True):
    """Names a step by what a fork's copy of it keeps. With its tokens, that tells it from any other."""

    task: int = 0  # of a child, since siblings can begin in one millisecond and spend alike
    created: float = 0.0  # of the last step
    ties: int = 0

    def step_for(self, message: r.Message) -> Step:
        self.ties = self.ties + 1 if message.created == self.created else 0
        self.created = message.created
        name = f"{self.task} {message.created or message.id} {self.ties}"
        compacts = bytes(memoryview(message.summary)[:4]) == b"true"
        return Step(message.created, brief(message.model), brief(message.provider), compacts, name)


class Ending(NamedTuple):
    status: Status
    why: str
    certain: bool = True


def ending_of(step: Step, message: r.Message, *, goes_on_after_compacting: bool) -> Ending | None:
    """None if another step follows."""
    error, finish = message.error, message.finish
    if message.interim:
        return None
    if finish == "content-filter" or (error and error.name == r.FILTERED):
        return Ending(Status.FAILED, FILTERED)
    if error and error.name == r.ABORTED:
        return Ending(Status.STOPPED, step.rejection or INTERRUPTED)
    if error:
        return Ending(Status.FAILED, describe(error))
    if step.rejection:
        return Ending(Status.STOPPED, step.rejection)
    # Some providers say `stop` although they have called tools.
    if finish == "tool-calls" or (finish and step.calls) or (step.compacts and goes_on_after_compacting):
        return None
    if finish == "length":
        return Ending(Status.DONE, "its turn ended at the model's output limit")
    return Ending(Status.DONE, ENDED, finish == "stop" or bool(step.calls))


def describe(error: r.Failure) -> str:
    text = brief(f"{error.name}: {error.data.message or ''}".removesuffix(": "))
    return f"{text} (HTTP 429)" if error.data.status == 429 and "429" not in text else text

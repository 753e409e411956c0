"""What the parser remembers about a thread."""

from typing import TypeVar

from msgspec import Struct, field

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.codex.records import ROOT_PATH, codex_id
from deck.sources.parser import Clock, Output

T = TypeVar("T")

MOST_REMEMBERED = 256


class Letter(Struct, array_like=True, gc=False):
    """What a call is about to send."""

    target: str
    text: str
    digest: int
    encrypted: bool


class OpenCall(Struct, array_like=True, gc=False):
    t: float
    key: int
    name: str
    summary: str
    escalated: bool = False  # it asked to run outside the sandbox
    letter: Letter | None = None


class Thread(Struct, array_like=True):
    id: str
    agent: str
    root: str = ""
    parent: str = ""  # an agent's id
    path: str = ""  # its name among the second generation of subagent tools
    spawned: bool = False
    chore: str = ""
    clock: Clock = field(default_factory=Clock)
    cwd: str = ""
    model: str = ""
    provider: str = ""
    context_window: int = 0
    sandboxed: bool = False
    auto_reviewed: bool = False  # a guardian answers its requests for approval
    marks_turns: bool = False
    turn: str | None = None  # the id of the one under way
    error: tuple[str, str] | None = None  # of this turn, where it has a record of its own
    prompted: bool = False
    answered: bool = False
    sequence: int | None = None  # of the last entry in its history
    calls: dict[str, OpenCall] = field(default_factory=dict)
    background: dict[str, str] = field(default_factory=dict)  # commands that outlive their calls
    declined: str | None = None  # what was, until the call's output says more
    command_failed: bool = False  # by itself, since the last output
    unread: list[tuple[int, int | None]] = field(default_factory=list)  # keys, with their sequences
    results: dict[str, int] = field(default_factory=dict)  # the last taken from each child

    def alias(self, path: str) -> str:
        """A path is unique only within its root."""
        return codex_id(self.root if path == ROOT_PATH else self.root + path)

    def change(self, out: Output, status: Status, why: str) -> None:
        out.emit(e.StatusChange(self.clock.tick(), self.agent, status, why))

    def widen(self, context_window: int | None, out: Output) -> None:
        if context_window and context_window > 0 and context_window != self.context_window:
            self.context_window = context_window
            out.emit(e.Profile(self.clock.tick(), self.agent, context_window=context_window))

    def deliver(
        self, out: Output, key: int, sender: str, verb: str, text: str, at: int, encrypted: bool = False
    ) -> None:
        # Where turns are marked, only the mark starts one: mail can be left with an agent at rest.
        wakes = not self.marks_turns and verb != e.Verb.RESULT
        self.unread.append((key, self.sequence))
        del self.unread[:-MOST_REMEMBERED]
        shown = brief(text, SIGNAL_LIMIT)
        out.emit(e.Delivery(self.clock.tick(), self.agent, key, sender, verb, shown, at, wakes, encrypted))

    def sampled_through(self, sequence: int, out: Output) -> None:
        while self.unread and (first := self.unread[0][1]) is not None and first <= sequence:
            evidence = "its model answered a request that held it"
            out.emit(e.Receipt(self.clock.tick(), self.agent, self.unread.pop(0)[0], evidence))

    def model_spoke(self, out: Output) -> None:
        """The only receipt in files that do not number their history."""
        self.answered = True
        while self.unread and self.unread[0][1] is None:
            evidence = "its model answered after it arrived"
            out.emit(e.Receipt(self.clock.tick(), self.agent, self.unread.pop(0)[0], evidence))


def remember(memory: dict[str, T], name: str, value: T) -> None:
    memory[name] = value
    if len(memory) > MOST_REMEMBERED:
        del memory[next(iter(memory))]

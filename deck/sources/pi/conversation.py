"""What the parser remembers about a transcript's agent."""

from msgspec import Struct, field

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.parser import Clock, Output
from deck.sources.pi.places import Place

MOST_REMEMBERED = 256


class Outgoing(Struct, array_like=True):
    to: str
    key: int
    text: str
    awaits_reply: bool = False
    announced: bool = False


class OpenCall(Struct, array_like=True):
    t: float
    key: int
    name: str
    summary: str
    coordinates: bool  # its result may hold messages, or news of subagents
    outgoing: Outgoing | None = None


class Conversation(Struct, array_like=True):
    agent: str
    place: Place
    started: float
    clock: Clock = field(default_factory=Clock)
    made: float = 0.0  # when the engine made the message being read, which may be before it was written
    model: str = ""
    prompted: bool = False
    in_turn: bool = False
    awaiting: bool = False  # its turn is over, and it will be woken by its subagents' results
    yielded: bool = False
    ending: tuple[Status, str] | None = None  # by a yield, while other calls of that response are open
    last_words: str = ""
    calls: dict[str, OpenCall] = field(default_factory=dict)
    unread: list[tuple[int, float]] = field(default_factory=list)  # keys, and when each was made
    background: list[str] = field(default_factory=list)  # subagents whose results are yet to come
    reported: list[str] = field(default_factory=list)

    def change(self, out: Output, status: Status, why: str, *, certain: bool = True) -> None:
        if self.in_turn and self.place.is_advisor:
            self.review(out, begins=False)
        self.in_turn, self.awaiting, self.ending = status is Status.RUNNING, status is Status.WAITING, None
        out.emit(e.StatusChange(self.clock.tick(), self.agent, status, why, certain))

    def review(self, out: Output, *, begins: bool) -> None:
        host, text = self.place.address(self.place.parent), "" if begins else brief(self.last_words)
        out.emit(e.AdvisorSpan(self.clock.tick(), self.agent, host, begins, text))

    def note(self, out: Output, text: str, at: int = e.NOWHERE) -> None:
        out.emit(e.Note(self.clock.tick(), self.agent, brief(text), at))

    def deliver(
        self, out: Output, key: int, sender: str, verb: str, text: str, at: int, wakes: bool = True
    ) -> None:
        self.in_turn = self.in_turn or wakes
        self.unread = [*self.unread[-MOST_REMEMBERED:], (key, self.made)]
        text = brief(text, SIGNAL_LIMIT)
        out.emit(e.Delivery(self.clock.tick(), self.agent, key, sender, verb, text, at, wakes))

    def acknowledge(self, out: Output, requested: float | None) -> None:
        """The model answered. It cannot have seen what was made after the request began."""
        waiting, self.unread = self.unread, []
        for key, made in waiting:
            if requested is None or made <= requested:
                evidence = "its model answered a request that held it"
                out.emit(e.Receipt(self.clock.tick(), self.agent, key, evidence))
            else:
                self.unread.append((key, made))


def entry_key(agent: str, entry: str, at: int, call: str = "") -> int:
    """Entry ids are short and absent from the first format, and some providers reuse call ids."""
    return e.key_of(f"{agent} {entry or at} {call}")

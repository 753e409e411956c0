"""What the parser remembers about one agent in a transcript."""

from msgspec import Struct, field

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.parser import Clock, Output

MOST_REMEMBERED = 256
_SHORTEST_UNIQUE_ID = 16


class OpenCall(Struct, array_like=True, gc=False):
    t: float
    name: str
    summary: str
    to: str = ""  # of a message
    text: str = ""  # of a message, or of a spawn's prompt
    subagent_type: str = ""
    child: str = ""  # once a record has said which agent a spawn made


class Conversation(Struct, array_like=True):
    agent: str
    session: str  # the root's native id
    is_child: bool = False
    clock: Clock = field(default_factory=Clock)
    team: str = ""
    version: str = ""
    titles: list[str] = field(default_factory=lambda: ["", ""])  # the model's, and the user's
    prompted: bool = False
    in_turn: bool = False
    response: str = ""
    response_total: int = -1
    calls: dict[str, OpenCall] = field(default_factory=dict)
    unread: list[int] = field(default_factory=list)

    def key(self, engine_id: str) -> int:
        """Proxies for other models number their calls from one in every session."""
        return e.key_of(engine_id if len(engine_id) >= _SHORTEST_UNIQUE_ID else self.agent + engine_id)

    def remember(self, call_id: str, call: OpenCall) -> None:
        self.calls[call_id] = call
        if len(self.calls) > MOST_REMEMBERED:
            del self.calls[next(iter(self.calls))]

    def change(self, out: Output, status: Status, why: str, *, certain: bool = True) -> None:
        self.in_turn = False
        out.emit(e.StatusChange(self.clock.tick(), self.agent, status, why, certain))

    def deliver(
        self, out: Output, key: int, sender: str, verb: str, text: str, at: int, wakes: bool = True
    ) -> None:
        self.in_turn = self.in_turn or wakes
        self.unread = [*self.unread[-MOST_REMEMBERED:], key]
        out.emit(
            e.Delivery(self.clock.tick(), self.agent, key, sender, verb, brief(text, SIGNAL_LIMIT), at, wakes)
        )

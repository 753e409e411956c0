"""What is remembered of a tool call until its result comes."""

from msgspec import Struct

from deck.model import events as e
from deck.model.bodies import Patch
from deck.model.text import SIGNAL_LIMIT, brief


class Outgoing(Struct, array_like=True, gc=False):
    """What a call is about to send. Whether it went, and to whom, often shows only in a later record."""

    to: str
    text: str
    key: int
    encrypted: bool = False
    sent: bool = False

    def __post_init__(self) -> None:
        self.text = brief(self.text, SIGNAL_LIMIT)


class OpenCall(Struct, array_like=True, gc=False):
    t: float
    key: int
    name: str
    summary: str
    waits: e.Waits
    path: str
    outgoing: Outgoing | None = None
    child: str = ""  # once a record has said which agent it spawned
    memo: str = ""  # whatever else the parser will need when the result comes
    patches: tuple[Patch, ...] = ()  # what it has changed, if that is recorded before its result
    changed: bool = False  # its changes have been recorded
    input: bytes = b""  # of an edit, as JSON, in case its result does not say what it changed
    command: str = ""  # of a shell call that may commit, or open a pull request

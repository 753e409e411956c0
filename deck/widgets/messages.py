"""What widgets ask of their screen."""

from collections.abc import Callable
from dataclasses import dataclass

from textual.message import Message


@dataclass
class Select(Message):
    agent_id: str
    clicked: bool = False  # a click also takes the movement keys back from the ledger


@dataclass
class Seek(Message):
    t: float


@dataclass
class Jump(Message):
    """Go to just after the event at `t`, and select its agent."""

    t: float
    agent_id: str = ""
    view: str = ""
    subtree: str = ""  # narrows the timeline and ledger, and widens the range to reach `t`


@dataclass
class RunAction(Message):
    """Take an action of the table, as its key would."""

    name: str


@dataclass
class Ask(Message):
    """Take a line of typing. `done` gets None if it is abandoned."""

    label: str
    done: Callable[[str | None], None]
    text: str = ""  # to start from


class ClickedOutside(Message):
    """Sent the other way: from the screen to the widget that holds the keyboard."""

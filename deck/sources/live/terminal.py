"""What an engine says about its own screen. deck types only where this proves it safe."""

import re
from typing import ClassVar, NamedTuple

from deck.model.observations import LIVING, Observation, Presence, Terminal
from deck.model.problems import UserError
from deck.sources.live.processes import ProcessTable
from deck.sources.live.protocols import LiveSource

ESCAPE, ENTER, TAB, DOWN, END = b"\x1b", b"\r", b"\t", b"\x1b[B", b"\x1b[F"

AT_PROMPT = "it shows a prompt"
NO_INPUT_BOX = "it shows a dialog or an unknown screen"
OTHER_CONVERSATION = "it shows another conversation now"
AT_SUBAGENT = "it shows one of its subagents"

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")


class Unproven(UserError):
    """Keys might go astray, so none is sent. The message says why."""


class Screen(NamedTuple):
    """One capture of a pane."""

    rows: list[str]
    solid_rows: list[str]  # the same, with spaces in place of dim text such as a placeholder
    title: str
    cursor_x: int
    cursor_y: int
    cursor_visible: bool


class InputBox(NamedTuple):
    """An input box that has the keyboard."""

    text: str  # what has been typed into it, row by row
    conversation: str = ""  # the name that the screen gives the conversation, if it gives one


class Target(NamedTuple):
    """The conversation that keys are meant for, and the process that should be showing it."""

    agent: str  # as the source names it in an `Observation`
    terminal: Terminal

    @property
    def native_id(self) -> str:
        return self.agent.partition(":")[2]


class EngineTerminal:
    """Set as `Engine.terminal`. As it stands it knows no screen, so nothing is typed.

    It is made anew before each key, with a new source, so that nothing it reads comes from a cache.
    """

    shell_prefixes: ClassVar[tuple[str, ...]] = ("!",)  # text that starts so is run as a command
    folded_paste: ClassVar[re.Pattern[str] | None] = None  # what the box shows in place of a long paste

    def __init__(self, source: LiveSource, processes: ProcessTable) -> None:
        self.source, self.processes = source, processes

    def conversation(self, target: Target) -> str:
        """From the engine's own state: what `InputBox.conversation` is when the target is showing.

        Empty if that state itself proves which conversation the process shows. Raises Unproven if it shows
        another, or if the name would not tell the target from another.
        """
        raise self._unknown()

    def input_box(self, screen: Screen) -> InputBox:
        """Raises Unproven unless keys would go to the box that sends messages to the main agent."""
        raise self._unknown()

    def living(self) -> list[Observation]:
        return [seen for seen in self.source.observe(self.processes) if seen.presence in LIVING]

    def living_in(self, target: Target) -> list[Observation]:
        """The observations that put the target's conversation in the target's process."""
        return [seen for seen in self.in_process_of(target) if seen.agent == target.agent]

    def in_process_of(self, target: Target) -> list[Observation]:
        return [seen for seen in self.living() if seen.terminal and seen.terminal.pid == target.terminal.pid]

    def _unknown(self) -> Unproven:
        return Unproven(f"deck does not know {self.source.engine}'s screen")


def check_open(observations: list[Observation]) -> None:
    """Given the observations of one conversation: that its process still has it, and shows no prompt."""
    if not observations or any(seen.moved_on for seen in observations):
        raise Unproven(OTHER_CONVERSATION)
    if any(seen.presence is Presence.BLOCKED for seen in observations):
        raise Unproven(AT_PROMPT)


def typed_in(screen: Screen, rows: range, left: int, right: int | None = None) -> str:
    """The text in these rows and columns. Raises Unproven unless the cursor shows that they have the keys."""
    from rich.cells import set_cell_size

    if screen.cursor_y not in rows or screen.cursor_x < left:
        raise Unproven(NO_INPUT_BOX)
    lines = [screen.solid_rows[row] for row in rows]
    if right is not None:
        lines = [set_cell_size(line, right) for line in lines]
    text = "\n".join(line[left:].strip() for line in lines).strip()
    if not text and (len(rows) > 1 or screen.cursor_x != left):
        raise Unproven(NO_INPUT_BOX)
    return text


def typed_between_rules(screen: Screen, mark: str | tuple[str, ...]) -> str:
    """For a box that has a horizontal rule above and below it, and a one-letter `mark` before its text."""
    rules = [number for number, row in enumerate(screen.rows) if row.startswith("─") and row.endswith("─")]
    top = max((number for number in rules if number < screen.cursor_y), default=None)
    bottom = min((number for number in rules if number > screen.cursor_y), default=None)
    # A box with another rule below it is part of the conversation's text, or lies behind a dialog.
    if top is None or bottom is None or bottom != rules[-1] or not screen.rows[top + 1].startswith(mark):
        raise Unproven(NO_INPUT_BOX)
    return typed_in(screen, range(top + 1, bottom), left=2)


def js_slice(text: str, length: int) -> str:
    """Its start, as JavaScript cuts a title: in units of UTF-16."""
    return text.encode("utf-16-le")[: 2 * length].decode("utf-16-le", errors="replace")


def command_for(words: tuple[str, ...], name: str) -> tuple[str, ...]:
    """Empty if the engine has no such command, or if the id could be taken for an option or a path."""
    return (*words, name) if words and _ID.fullmatch(name) else ()

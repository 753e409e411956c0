"""Answers a prompt for a one-line shell command with keys, for an engine that shows the command whole."""

from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from deck.model.events import Event, Refusal, ToolKind, ToolResult
from deck.model.prompts import ALLOW, DENY, Answer, Prompt
from deck.sources.live.answers import (
    ANSWERED_OTHERWISE,
    GONE,
    OTHER_PROMPT,
    UNKNOWN_SCREEN,
    Answerer,
    shows_text,
)
from deck.sources.live.menus import last_menu
from deck.sources.live.terminal import ESCAPE, Screen, Unproven


class Dialog(NamedTuple):
    command: list[str]  # its rows
    menu: list[str]  # the rows after the question, with no border, and `❯` or `›` at the selected item
    rows: list[str]  # as on the screen: those that must not change before the key


class CommandAnswerer(Answerer):
    """It allows once, or refuses with Escape, which ends the turn."""

    allow_once: ClassVar[str]  # that item's whole label

    _cursor: bytes | None = None

    def dialog_on(self, screen: Screen) -> Dialog:
        """Raises Unproven unless the screen ends with a dialog for a command, of this conversation."""
        raise NotImplementedError

    def describe(self) -> Prompt:
        prompt, call = super().describe(), self.ref.call
        lines = prompt.details.split("\n")
        # The summary is the command only if nothing was cut from it or joined.
        line = f"command: {call.summary}" if call and call.kind is ToolKind.SHELL else None
        if not call or line not in lines or "command:" in lines:
            return prompt
        return replace(prompt, command=call.summary, details="\n".join(one for one in lines if one != line))

    def offer(self, prompt: Prompt) -> Prompt:
        if not prompt.command:
            raise Unproven(f"deck answers {self.source.engine} only for a short command of one line")
        self._allowing_key(prompt, self.channel.look())
        return replace(prompt, choices=(ALLOW,) if self.ref.is_subagent else (ALLOW, DENY))

    def send(self, prompt: Prompt, answer: Answer) -> None:
        if self._outcome():
            raise Unproven(GONE)
        key, dialog = self.channel.wait_for(lambda screen: self._allowing_key(prompt, screen))
        self.channel.press(key if answer.choice == ALLOW else ESCAPE, dialog.rows)

    def proof(self, prompt: Prompt, answer: Answer) -> str:
        if outcome := self._outcome():
            refused = any(type(event) is Refusal for event in outcome)
            if refused != (answer.choice == DENY):
                raise Unproven(ANSWERED_OTHERWISE)
            return f"its transcript shows that the call was {'declined' if refused else 'run'}"
        return self.proof_by_process(prompt, answer)

    def _allowing_key(self, prompt: Prompt, screen: Screen) -> tuple[bytes, Dialog]:
        dialog = self.dialog_on(screen)
        rivals = (rival.call.summary for rival in self.ref.rivals if rival.call.kind is ToolKind.SHELL)
        could_be_another = any(prompt.command in summary or summary.endswith("…") for summary in rivals)
        if could_be_another or not shows_text(dialog.command, prompt.command):
            raise Unproven(OTHER_PROMPT)
        return last_menu(dialog.menu).item(self.allow_once).key, dialog

    def _outcome(self) -> list[Event]:
        """The call's result and refusal, if they were recorded since the last time."""
        events, self._cursor = self.source.read_to_end(self.ref.origin, self._cursor)
        key = self.ref.call.key if self.ref.call else 0
        return [one for one in events if isinstance(one, ToolResult | Refusal) and one.key == key]


def boxed_dialog(screen: Screen, question: str) -> Dialog:
    """For a box at the foot of the screen, with the command in a box of its own above the question."""
    rows = "\n".join(screen.rows).rstrip().split("\n")
    top = max((number for number, row in enumerate(rows) if row.startswith("╭")), default=len(rows))
    box = rows[top + 1 : -1]
    inside = [_without_border(row) for row in box]
    asking = [number for number, row in enumerate(inside) if row.startswith(question)]
    if not rows[-1].startswith("╰") or len(asking) != 1 or sum(row.startswith("╭") for row in inside) != 1:
        raise Unproven(UNKNOWN_SCREEN)
    command = [number for number in range(asking[0]) if inside[number].startswith("│")]
    return Dialog(
        [_without_border(inside[number]) for number in command],
        inside[asking[0] + 1 :],
        [box[number] for number in (*command, asking[0])],
    )


def _without_border(row: str) -> str:
    return row.removeprefix("│ ").removesuffix("│").rstrip()

"""The PermissionRequest hooks that wait for an answer. Each has a note, and a pipe for its decision."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct, json

from deck.config.paths import data_folder, machine_key
from deck.model.prompts import ALWAYS, DENY, Answer, Prompt
from deck.sources.live.terminal import Unproven
from deck.sources.records import dig, names_in, read_document, string


def hooks_folder() -> str:
    return str(data_folder() / f"waiting-{machine_key()}")


class WaitingHook(Struct):
    call: int  # the key of the call that it is about
    session: str
    since: float
    of_subagent: bool
    arguments: dict[str, Any]
    rules: list[Any]  # those of Claude Code's suggestions that only add an allow rule

    @property
    def path(self) -> str:
        """Of the pipe. The note adds `.json`."""
        return os.path.join(hooks_folder(), str(self.call))

    @property
    def rule(self) -> str:
        rules = [
            (rule, dig(update, "destination")) for update in self.rules for rule in dig(update, "rules") or ()
        ]
        return ", ".join(
            f"{dig(rule, 'toolName')}({string(dig(rule, 'ruleContent')) or '*'}) in {place}"
            for rule, place in rules
        )

    def open_pipe(self) -> int | None:
        """None if the hook has ended."""
        with suppress(OSError):
            return os.open(self.path, os.O_WRONLY | os.O_NONBLOCK)
        return None

    def answer(self, prompt: Prompt, answer: Answer, claim: Callable[[], None]) -> None:
        if (descriptor := self.open_pipe()) is None:
            raise Unproven("its hook has stopped waiting")
        os.set_blocking(descriptor, True)
        with open(descriptor, "wb") as pipe:
            claim()
            pipe.write(json.encode(self._decision(prompt, answer)) + b"\n")

    def _decision(self, prompt: Prompt, answer: Answer) -> dict[str, Any]:
        if answer.choice == DENY:  # as in the dialog, a bare no ends the turn
            message = answer.reason or "The user doesn't want to proceed with this tool use."
            return {"behavior": "deny", "message": message, "interrupt": not answer.reason}
        if answer.picks:
            answers = {one.text: str(pick) for one, pick in zip(prompt.questions, answer.picks, strict=True)}
            return {"behavior": "allow", "updatedInput": self.arguments | {"answers": answers}}
        if prompt.plan:  # an allow without the input is ignored
            allow = {"behavior": "allow", "updatedInput": self.arguments}
            by_hand = {"type": "setMode", "mode": "default", "destination": "session"}
            # The mode is the whole session's, so a subagent's plan must leave it alone.
            return allow if self.of_subagent else allow | {"updatedPermissions": [by_hand]}
        return {"behavior": "allow"} | ({"updatedPermissions": self.rules} if answer.choice == ALWAYS else {})


_NOTE = json.Decoder(WaitingHook)


def waiting_for(call: int | str) -> WaitingHook | None:
    hook = read_document(os.path.join(hooks_folder(), f"{call}.json"), _NOTE)
    if hook is None or (descriptor := hook.open_pipe()) is None:
        return None
    os.close(descriptor)
    return hook


def all_waiting() -> list[WaitingHook]:
    return [hook for name in names_in(hooks_folder()) if name.isdecimal() and (hook := waiting_for(name))]

"""Tool calls, their results and refusals."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Raw, field, json

from deck.model import events as e
from deck.model.bodies import Patch
from deck.model.status import Status
from deck.model.text import PATH_LIMIT, brief, reason
from deck.sources.content import git_output
from deck.sources.engine import OTHER_TOOL, Refused, Tool
from deck.sources.recorder.base import (
    Text,
    remember,
    text_of,
)
from deck.sources.recorder.changes import WorkRecorder
from deck.sources.recorder.open_call import OpenCall
from deck.sources.records import describe_input, dig, input_body, string, summarise_input

SUMMARY_LIMIT = 400


class CallRecorder(WorkRecorder):
    calls: dict[str, OpenCall] = field(default_factory=dict)

    def call(
        self, id: str, name: str, arguments: Any, *, raw: bytes | Raw | None = None, key: int = 0,
        summary: str | None = None, path: str = "", tool: Tool | None = None, command: str = "",
    ) -> OpenCall:  # fmt: skip
        """`raw` is the input as recorded, which is quicker to digest. The rest override what is derived."""
        tool = tool or self.engine.tools.get(name, OTHER_TOOL)
        path = path or (tool.path and string(dig(arguments, tool.path)))
        summary = summarise_input(arguments) if summary is None else brief(summary, SUMMARY_LIMIT)
        digest = e.digest_of(describe_input(arguments).encode() if raw is None else raw)
        call = OpenCall(
            self.clock.tick(),
            key or self.key(id),
            brief(name),
            summary,
            tool.waits,
            path and brief(path, PATH_LIMIT),
        )
        if tool.patch:
            call.input = json.encode(arguments)
        elif tool.kind is e.ToolKind.SHELL and git_output.may_publish(
            line := command or string(dig(arguments, "command"))
        ):
            call.command = line[: git_output.COMMAND_LIMIT]
        remember(self.calls, id, call)
        self.replied = True
        event = e.ToolCall(
            call.t, self.agent, call.key, call.name, summary, self.at, digest, tool.waits,
            kind=tool.kind, path=call.path,
        )  # fmt: skip
        if self.out.bodies is None:
            self.out.emit(event)
        else:
            self._emit(event, input_body(arguments), tool.patch(path, arguments) if tool.patch else ())
        return call

    def result(
        self, id: str, output: Text | None = None, *, failed: bool = False, error: str = "",
        refused: Refused | None = None, raw: bytes | Raw | None = None,
        patches: Callable[[], Iterable[Patch]] = tuple,
    ) -> OpenCall | None:  # fmt: skip
        """Closes the call and returns it, if it was open.

        `error` is what the engine said of a failure, and is tried against its refusal rules. `refused` is for
        a record that shows a refusal in some other way. `patches` gives what the record says
        was changed. If that is nothing, an edit that succeeded is taken to have done what it asked for.
        """
        call, failed = self.calls.pop(id, None), failed or bool(error)
        key, at, digest = call.key if call else self.key(id), e.NOWHERE, 0
        if output is not None:
            at, digest = self.at, e.digest_of(text_of(output).encode() if raw is None else raw)
        event = e.ToolResult(self.clock.tick(), self.agent, key, failed, at, digest)
        done = () if failed or refused else tuple(patches())
        if self.out.bodies is None or output is None:
            self.out.emit(event)
        else:
            self._emit(event, output, (*(call.patches if call else ()), *done))
        if done:
            self.changed(done, key=key, call=call)
        elif call and call.input and not (failed or refused or call.changed):
            self.changed(self.asked_for(call), key=key, call=call)
        if call and call.command and output is not None:  # a later step may fail, and the commit stand
            self.shell_output(call.command, text_of(output), key=key)
        if refused := refused or (self.engine.refusal_in(error) if error else None):
            self.refuse(
                refused.by, f"{call.name} {call.summary}" if call else "a tool call", refused.why, key=key
            )
        elif call and not failed and self.engine.tools.get(call.name, OTHER_TOOL).ends_turn:
            self.status(Status.DONE, f"its {call.name} call returned its answer", certain=False)
        return call

    def refuse(self, by: e.Refuser, what: str, why: str, *, key: int = 0) -> None:
        """With no key of its own it is keyed by its record, so that a copy of the file adds no refusal."""
        t = self.clock.tick()
        key = key or e.key_of(f"{self.agent} {self.at} {t:.0f} {by} {what}")
        self.out.emit(e.Refusal(t, self.agent, by, what.strip(), reason(why), key))

    def close_lost_calls(self) -> None:
        """A later response has begun, so a call that is still open has lost its result."""
        if self.calls and next(reversed(self.calls.values())).t > self.requested:
            self.request()

    def ran_locally(self, command: str, *, body: Text | None = None) -> None:
        """The user ran a command of the engine's own, which says nothing of how the last turn went."""
        self.note(command, body=body)
        if self.in_turn and self.replied and not self.calls:
            self.end_turn(certain=False)
        elif self.in_turn:
            self.left_unfinished()
        elif self.last_ending is None and not self.prompted:
            self.status(Status.DONE, f"ran {brief(command, 40)}, which starts no turn")

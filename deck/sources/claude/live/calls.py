"""Reads calls, and what came of them, straight from a transcript. An answer cannot wait for the collector."""

import os
from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder

from deck.model.events import digest_of, key_of
from deck.sources.claude.records import Block, Decision, Message, text_of
from deck.sources.live.answers import lines_from
from deck.sources.records import ANYTHING, decode, dig

RECENT = 1 << 18  # bytes at the end of a transcript in which to look for calls that deck has not heard of


class _Line(Struct, rename="camel"):
    type: str = ""
    cwd: str | None = None
    message: Message | str | None = None
    tool_use_id: str | None = None
    tool_use_result: Any = None
    tool_denial_kind: str | None = None
    permission_decision: Decision | str | None = None


_LINE = Decoder(_Line)


class Call(Struct):
    id: str
    name: str
    arguments: dict[str, Any]
    digest: int
    cwd: str
    started: bool = False
    ended: bool = False
    refused: bool = False
    output: str = ""
    answers: dict[str, Any] = field(default_factory=dict)  # by question

    @property
    def key(self) -> int:
        return key_of(self.id)

    @property
    def may_ask(self) -> bool:
        return not (self.started or self.ended)


def calls_from(path: str, position: int) -> list[Call]:
    """Oldest first."""
    calls: dict[str, Call] = {}
    for raw in lines_from(path, position):
        line = decode(raw, _LINE) if b'"tool_' in raw or b"call-started" in raw else None
        if line is None:
            continue
        if line.type == "call-started" and line.tool_use_id in calls:
            calls[line.tool_use_id].started = True
        for block in _blocks(line):
            if block.type == "tool_use" and isinstance(arguments := decode(block.input, ANYTHING), dict):
                call = Call(block.id, block.name, arguments, digest_of(block.input), line.cwd or "")
                calls.setdefault(block.id, call)
            elif block.type == "tool_result" and block.tool_use_id in calls:
                _end(calls[block.tool_use_id], line, block)
    return list(calls.values())


def recent_calls(path: str, known: Iterable[int] = ()) -> list[Call]:
    """`known` holds the positions of older calls that are wanted too."""
    return calls_from(path, min([max(os.path.getsize(path) - RECENT, 0), *known]))


def _blocks(line: _Line) -> list[Block]:
    """Other types of line repeat a message without the decision."""
    content = line.message.content if isinstance(line.message, Message) else None
    return content if isinstance(content, list) and line.type in ("user", "assistant") else []


def _end(call: Call, line: _Line, result: Block) -> None:
    decision, answers = line.permission_decision, dig(line.tool_use_result, "answers")
    call.ended, call.output = True, text_of(result.content)
    call.answers = answers if isinstance(answers, dict) else {}
    if isinstance(decision, Decision):
        call.refused = decision.decision != "accept"
    else:
        declined = bool(result.is_error) and call.output.startswith("The user doesn't want to ")
        call.refused = bool(line.tool_denial_kind) or declined

"""The parts of a message in Google's Gen AI format, which Gemini CLI and Qwen Code both record."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from deck.model.bodies import Patch
from deck.model.hunks import hunks_in
from deck.sources.records import describe_input, dig, string


class FunctionCall(Struct):
    id: str = ""
    name: str = ""
    args: Any = None


class FunctionResponse(Struct):
    id: str = ""
    response: Any = None

    @property
    def error(self) -> str:
        return string(dig(self.response, "error"))

    @property
    def text(self) -> str:
        output = dig(self.response, "output")
        return self.error or describe_input(output if output is not None else self.response or "")


class Part(Struct, rename="camel"):
    text: str = ""
    thought: bool | None = None
    function_call: FunctionCall | None = None
    function_response: FunctionResponse | None = None


Content = str | Part | list[Part | str] | None


def parts_of(content: Content) -> list[Part]:
    listed = content if isinstance(content, list) else [content]
    return [Part(part) if isinstance(part, str) else part for part in listed if part]


def text_in(parts: Iterable[Part], *, thoughts: bool = False) -> str:
    return "\n".join(part.text for part in parts if part.text and bool(part.thought) == thoughts)


def response_in(parts: Iterable[Part]) -> FunctionResponse:
    return next((part.function_response for part in parts if part.function_response), FunctionResponse())


def displayed_patches(display: Any, path: str) -> list[Patch]:
    """From an edit's `resultDisplay`. `path` is the call's, for releases whose display has only a name."""
    if not (diff := string(dig(display, "fileDiff"))):
        return []
    hunks = hunks_in(diff)
    is_new = dig(display, "isNewFile")
    if is_new is None:
        is_new = not dig(display, "originalContent") and [hunk.old_start for hunk in hunks] == [0]
    return [Patch(string(dig(display, "filePath")) or path, hunks, "add" if is_new else "update")]

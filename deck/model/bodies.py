"""Bodies: the whole text behind events, which is fetched only when it is needed."""

from typing import Literal

from msgspec import Struct, msgpack


class Hunk(Struct, frozen=True, array_like=True):
    lines: tuple[str, ...]  # each starts with a space, `+` or `-`, as in a unified diff
    old_start: int | None = None  # line numbers, where the record has them
    new_start: int | None = None


class Patch(Struct, frozen=True, array_like=True):
    """A change to one file."""

    path: str
    hunks: tuple[Hunk, ...]
    # `write` replaces the whole file, and the record does not say what was there, if anything.
    change: Literal["update", "add", "delete", "write"] = "update"
    moved_to: str = ""


class Edit(Struct, frozen=True, array_like=True):
    """A call's patches are what it asked for. Its result's patches are what the engine says was done."""

    text: str  # the call's input or output
    patches: tuple[Patch, ...]


Body = str | Edit


def body_text(body: Body) -> str:
    return body if isinstance(body, str) else body.text


def shortened(body: Body, limit: int) -> Body:
    """Patches are kept whole or not at all, since part of one would pass for the whole change."""
    text = body_text(body)
    if len(text) > limit:
        text = f"{text[:limit]}\n… and {len(text) - limit:,} more characters"
    if isinstance(body, str) or len(msgpack.encode(body.patches)) > limit:
        return text
    return Edit(text, body.patches)

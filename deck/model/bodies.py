"""Bodies: the whole text behind events, which is fetched only when it is needed."""

from typing import Literal

from msgspec import Struct, msgpack

# `write` replaces the whole file, and the record does not say what was there, if anything.
Change = Literal["update", "add", "delete", "write"]


class Hunk(Struct, frozen=True, array_like=True):
    lines: tuple[str, ...]  # each starts with a space, `+` or `-`, as in a unified diff
    old_start: int | None = None  # line numbers, where the record has them
    new_start: int | None = None


class Patch(Struct, frozen=True, array_like=True):
    """A change to one file."""

    path: str
    hunks: tuple[Hunk, ...]
    change: Change = "update"
    moved_to: str = ""
    partial: bool = False  # the hunks are not the whole change, as with a binary file

    def counts(self) -> tuple[int | None, int | None]:
        """Lines added and removed, or None for what the patch cannot tell."""
        if self.partial:
            return 0 if self.change == "delete" else None, 0 if self.change == "add" else None
        signs = "".join([line[:1] for hunk in self.hunks for line in hunk.lines])
        return signs.count("+"), None if self.change == "write" else signs.count("-")


class Edit(Struct, frozen=True, array_like=True):
    """A call's patches are what it asked for. Its result's patches are what the engine says was done."""

    text: str  # the call's input or output
    patches: tuple[Patch, ...]


class CheckoutDiff(Struct, frozen=True):
    """Everything that differs from the last commit, whoever changed it."""

    root: str
    head: str  # empty before the first commit
    patches: list[Patch]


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

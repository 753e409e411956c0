"""Remarks on the lines of a diff, and the one prompt that carries them."""

from collections.abc import Iterable
from typing import NamedTuple

from deck.model.text import brief, clean

LONGEST_QUOTE = 200


class Remark(NamedTuple):
    path: str
    anchor: str  # identifies the line among all of the file's patches. Empty for the whole file
    line: int | None  # its number when it was changed, if that is recorded
    quote: str  # the line, with its sign
    text: str

    @property
    def place(self) -> str:
        return clean(self.path) + ("" if self.line is None else f":{self.line}")

    @property
    def quoted(self) -> str:
        return brief(self.quote[1:].strip(), LONGEST_QUOTE)


def in_order(remarks: Iterable[Remark]) -> list[Remark]:
    return sorted(remarks, key=lambda remark: (remark.path, remark.line or 0, remark.anchor))


def remarks_prompt(remarks: Iterable[Remark]) -> str:
    """Each quotes its line, since later edits may have changed the numbers."""
    parts = ["Please address these remarks on the changes. Line numbers are as of each edit."]
    for remark in in_order(remarks):
        place = remark.place + (" (a removed line)" if remark.quote.startswith("-") else "")
        # An engine takes @path in a prompt as a file to attach, and a quoted line is not the user's words.
        # Without the blank line, Markdown would take the remark as more of the quotation.
        heading = [place, f"> {remark.quoted}", ""] if remark.quoted else [place]
        parts.append("\n".join([*(line.replace("@", "\\@") for line in heading), remark.text]))
    return "\n\n".join(parts)

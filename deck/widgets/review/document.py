"""The diff under review, as one section for each file. Patches are fetched as they near the view."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from deck.hosts.diffs import fetch_diff
from deck.model.bodies import Hunk, Patch
from deck.model.events import digest_of
from deck.model.problems import UserError
from deck.model.work import FileTotal
from deck.present.review.diff import checkout_files
from deck.present.review.remarks import Remark
from deck.widgets.kit.diff import Row, digits_of, rows_of
from deck.widgets.panel import Panel

HEADING = 0  # the first row of every section
MOST_ROWS_AT_ONCE = 1000  # more are numbered in a thread


class Position(NamedTuple):
    section: int
    row: int


@dataclass(eq=False)
class Section:
    path: str  # empty for the list of remarks
    added: int | None = 0
    removed: int | None = 0
    file: FileTotal | None = None  # of an agent's own change
    patches: Sequence[Patch] = ()  # of git's, which all arrive together
    rows: Sequence[Row | Remark] = (Row(), Row(note="loading"))
    digits: int = 0
    asked: bool = False
    loaded: bool = False  # `rows` are all of its changes
    begun: bool = False  # the first of them has been in view
    _digests: dict[int, int] = field(default_factory=dict)

    def remark_at(self, number: int) -> Remark:
        """With no text yet. On a row that is no line of the diff, it is on the whole file."""
        row = self.rows[number]
        if isinstance(row, Remark):
            return row
        if row.hunk:
            line = row.old if row.text.startswith("-") else row.new
            return Remark(self.path, f"{self._digest(row.hunk):x}.{row.offset:07}", line, row.text, text="")
        return Remark(self.path, "", None, "", text="")

    def _digest(self, hunk: Hunk) -> int:
        if id(hunk) not in self._digests:  # hashing the hunk itself would read all of its lines each time
            text = "\n".join([str(hunk.new_start), *hunk.lines])
            self._digests[id(hunk)] = digest_of(text.encode(errors="replace"))
        return self._digests[id(hunk)]

    def hunk_starts(self) -> list[int]:
        """The first changed row of each hunk."""
        starts, last = [], None
        for number, row in enumerate(self.rows):
            if isinstance(row, Row) and row.hunk is not last and row.text.startswith(("+", "-")):
                starts.append(number)
                last = row.hunk
        return starts or [HEADING]

    async def fill(self, patches: Sequence[Patch]) -> None:
        is_long = sum(len(hunk.lines) for patch in patches for hunk in patch.hunks) > MOST_ROWS_AT_ONCE
        self.rows = [Row(), *(await asyncio.to_thread(rows_of, patches) if is_long else rows_of(patches))]
        self.digits, self.loaded, self._digests = digits_of(patches), True, {}


class Document:
    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self.files: list[Section] = []
        self.remarks = Section("", rows=[Row()], asked=True, loaded=True)

    @property
    def sections(self) -> list[Section]:
        return [*self.files, self.remarks] if len(self.remarks.rows) > 1 else self.files

    def show_changes(self, files: Sequence[FileTotal]) -> None:
        """A file that has changed again keeps its old rows until the new ones arrive."""
        known = {section.path: section for section in self.files}
        self.files = []
        for file in files:
            section, old = Section(file.path, file.added, file.removed, file), known.get(file.path)
            if old and old.file == file:
                section = old
            elif old:
                section.rows, section.digits = old.rows, old.digits
            self.files.append(section)

    async def show_checkout(self, host: str, folder: str) -> str:
        """Returns what the diff is of. Raises UserError."""
        state = self._panel.state
        if state.mock or not state.hosts:
            raise UserError("a recording has no checkout")
        if not folder:
            raise UserError("its folder is not recorded")
        diff = await state.hosts.checkout_diff(host, folder)
        files = await asyncio.to_thread(checkout_files, diff)
        self.files = [Section(one.path, one.added, one.removed, patches=one.patches) for one in files]
        against = f"against {diff.head[:7]}" if diff.head else "before its first commit"
        return f"The whole checkout, whoever changed it: {diff.root} {against}"

    def load_near(self, first: int, last: int, lines: int) -> None:
        """Those sections, the one before, and enough after them to fill so many lines."""
        wanted = self.files[max(first - 1, 0) : last + 1]
        for section in self.files[last + 1 : last + lines]:
            if lines > 0:
                wanted.append(section)
                lines -= (section.added or 0) + (section.removed or 0) + 2
        if wanted := [section for section in wanted if not section.asked]:
            for section in wanted:
                section.asked = True
            self._panel.start_worker(partial(self._load, wanted))

    async def _load(self, sections: list[Section]) -> None:
        state = self._panel.state
        try:
            diffs = await fetch_diff(state.fleet, state.fetch, [one.file for one in sections if one.file])
            fetched = {diff.path: diff.patches for diff in diffs}
            for section in sections:
                await section.fill(fetched.get(section.path, section.patches))
        except UserError as error:
            for section in sections:
                section.rows = [Row(), Row(note=f"its lines could not be fetched: {error}")]
        self._panel.invalidate()

    # Moving

    def clamped(self, position: Position) -> Position:
        if not (sections := self.sections):
            return Position(0, HEADING)
        section = min(position.section, len(sections) - 1)
        return Position(section, min(position.row, len(sections[section].rows) - 1))

    def moved(self, position: Position, rows: int) -> Position:
        sections, (section, row) = self.sections, position
        row += rows
        while row < 0 and section > 0:
            section -= 1
            row += len(sections[section].rows)
        while section < len(sections) - 1 and row >= len(sections[section].rows):
            row -= len(sections[section].rows)
            section += 1
        return self.clamped(Position(section, max(row, 0)))

    def walk(self, start: Position, step: int = 1) -> Iterator[tuple[Position, Section]]:
        sections, (number, first) = self.sections, start
        while 0 <= number < len(sections):
            length = len(sections[number].rows)
            if number != start.section:
                first = 0 if step > 0 else length - 1
            for row in range(first, length if step > 0 else -1, step):
                yield Position(number, row), sections[number]
            number += step

    def next_hunk(self, position: Position, step: int) -> Position | None:
        sections = self.sections
        for number in range(position.section, len(sections) if step > 0 else -1, step) if sections else ():
            for row in sections[number].hunk_starts()[::step]:
                found = Position(number, row)
                if found > position if step > 0 else found < position:
                    return found
        return None

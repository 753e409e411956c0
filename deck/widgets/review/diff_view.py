"""The scrolling part of a review: a cursor on the document's rows, and the lines in view."""

from functools import partial

from deck.present.review.remarks import Remark
from deck.widgets.kit.diff import BLOCK, Row, coloured_block, row_lines
from deck.widgets.kit.line import Line, Span, clickable
from deck.widgets.panel import Panel
from deck.widgets.panels.bodies import Layouts
from deck.widgets.review.document import HEADING, Document, Position, Section
from deck.widgets.review.lines import remark_lines, section_heading
from deck.widgets.review.notebook import Notes

START = Position(0, HEADING)
CURSOR = "bold reverse accent"
MARGIN = 3  # rows that stay in view around the cursor


class DiffView:
    def __init__(self, panel: Panel, document: Document) -> None:
        self._document = document
        self._colours = Layouts[list[Line]](panel, most=200)
        self.notes = Notes()
        self.cursor = self.top = START
        self.read_to_end: list[Section] = []  # those whose first row has been in view, and whose last now is
        self._width = self._height = 1
        self._bound_for_end: Section | None = None  # the cursor is at its end, which is yet to be fetched

    def go(self, position: Position, *, context: int = 0) -> None:
        """Brings it to the top, below so many rows of its own file."""
        self.cursor, self._bound_for_end = self._document.clamped(position), None
        self.top = Position(self.cursor.section, max(self.cursor.row - context, HEADING))

    def move(self, rows: int, *, scroll: bool) -> None:
        self.cursor = self._document.moved(self.cursor, rows)
        sections = self._document.sections
        at_end = sections and self.cursor == self._document.clamped(
            Position(len(sections), len(sections[-1].rows))
        )
        self._bound_for_end = sections[-1] if at_end and rows > self._height else None
        if scroll:
            self.top = self._document.moved(self.top, rows)

    def draw(self, width: int, height: int) -> list[Line]:
        document = self._document
        self._width, self._height = width, height
        self._colours.new_drawing()
        if (last := self._bound_for_end) and last.loaded:
            self.cursor, self._bound_for_end = Position(self.cursor.section, len(last.rows) - 1), None
        self.cursor = document.clamped(self.cursor)
        self.top = self._top_for_cursor()
        lines: list[Line] = []
        self.read_to_end = []
        for position, section in document.walk(self.top):
            if not lines and position.row != HEADING and height > 2:  # the file's name stays in view
                lines += self._lines(Position(position.section, HEADING), section)
            elif lines and position.row == HEADING:
                lines.append([])
            if len(lines) >= height:
                self._prepare_colours(position, section)
                break
            lines += self._lines(position, section)
            section.begun = section.begun or (section.loaded and position.row == HEADING + 1)
            if section.begun and position.row == len(section.rows) - 1 and len(lines) <= height:
                self.read_to_end.append(section)
        return lines[:height]

    def _top_for_cursor(self) -> Position:
        """Scrolls no further than it must, and not past the end."""
        document, margin = self._document, min(MARGIN, self._height // 4)
        top = min(document.clamped(self.top), self.cursor)
        if top.section == self.cursor.section:
            top = Position(top.section, max(min(top.row, self.cursor.row - margin), HEADING))
        rest = document.sections[top.section : top.section + self._height]
        ends_in_view = sum(len(one.rows) for one in rest) - top.row < self._height
        if top != START and ends_in_view and all(one.loaded for one in rest):
            top = min(top, self._highest_top(document.moved(top, self._height)))
        below = document.moved(self.cursor, margin)
        return min(max(top, self._highest_top(below)), self.cursor)

    def _highest_top(self, last: Position) -> Position:
        """From which that row is still in view."""
        top, room = last, self._height
        for position, section in self._document.walk(last, -1):
            room -= len(self._lines(position, section, coloured=False))
            if room < (position.row != HEADING):
                break
            top, room = position, room - (position.row == HEADING)  # a blank line parts two files
        return top

    def _lines(self, position: Position, section: Section, *, coloured: bool = True) -> list[Line]:
        row, width = section.rows[position.row], self._width - 1
        if position.row == HEADING:
            lines = [section_heading(section, f"{position.section + 1}/{len(self._document.files)}", width)]
        elif isinstance(row, Remark):
            lines = remark_lines(row, width, with_place=True)
        else:
            code = self._code(section, row) if coloured else None
            lines = row_lines(row, code, width, digits=section.digits, most=max(self._height - 2, 2))
        takes_remark = position.row == HEADING or (isinstance(row, Row) and row.hunk)
        blank = section.remark_at(position.row) if self.notes.remarks and takes_remark else None
        if blank and (remark := self.notes.remarks.get((blank.path, blank.anchor))):
            lines += remark_lines(remark, width, with_place=False)
        pointer = Span("▸", CURSOR) if position == self.cursor else Span(" ")
        if position == self.cursor and isinstance(row, Row) and row.hunk:
            lines[0] = [Span(lines[0][0].text, CURSOR), *lines[0][1:]]  # its line numbers
        return [clickable([pointer, *line], ("point", *position)) for line in lines]

    def _code(self, section: Section, row: Row) -> Line | None:
        if row.hunk is None:
            return None
        block, offset = divmod(row.offset, BLOCK)
        make = partial(coloured_block, row.hunk, block, section.path)
        lines = self._colours.get((section, section.loaded, id(row.hunk), block), make)
        return lines[offset] if lines else None

    def _prepare_colours(self, position: Position, section: Section) -> None:
        """For the next page, so that it is not drawn plain first."""
        row = section.rows[min(position.row + self._height, len(section.rows) - 1)]
        if isinstance(row, Row):
            self._code(section, row)

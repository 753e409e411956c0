"""Finds the bodies behind a file's events, by running its parser again over the lines around them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from deck.model.bodies import Body
from deck.model.events import NOWHERE, Event, FileChange
from deck.sources.parser import Output, Parser
from deck.sources.source import Locator, locator_of
from deck.sources.storage import tail
from deck.sources.storage.compression import is_compressed, open_content

HEADER_LINES = 2  # a file's first lines say whose it is
LOOK_BACK = 1 << 16  # bytes before an event's line, which nearly always hold the call that a result answers
CHANGES_LOOK_BACK = 1 << 12  # most changes are told in one line, and a diff asks for thousands
WIDENING = 16


def replay_bodies(path: str, kind: type[Parser], events: list[Event]) -> list[Body]:
    """An event that does not come up depends on an earlier line, so the next run starts further back."""
    wanted = {locator_of(event): at for event in events if (at := getattr(event, "at", NOWHERE)) != NOWHERE}
    found: dict[Locator, Body] = {}
    # A compressed file is unpacked from its start in any case.
    look_back = max(wanted.values(), default=0) if is_compressed(path) else LOOK_BACK
    if not is_compressed(path) and all(type(event) is FileChange for event in events):
        look_back = min(look_back, CHANGES_LOOK_BACK)
    while missing := sorted({at for locator, at in wanted.items() if locator not in found}):
        parser, out = kind(path), Output({}, bodies=True)
        with open_content(path) as (file, _):
            for at, line in _lines_before(file, missing, look_back):
                for record in tail.decode_line(line, kind, out):
                    with suppress(Exception):  # the first reading has reported it
                        parser.feed(record, at, out)
                for event, body in out.take_bodies():
                    if (locator := locator_of(event)) in wanted:
                        found.setdefault(locator, body)
        if look_back >= missing[-1]:
            break
        look_back *= WIDENING
    return [found.get(locator_of(event), "") for event in events]


def _lines_before(file: IO[bytes], offsets: list[int], look_back: int) -> Iterator[tuple[int, bytes]]:
    """The header, the line at each offset and those just before it, each once and with its own offset."""
    position = 0
    for _ in range(HEADER_LINES):
        yield position, (line := file.readline(tail.LINE_LIMIT))
        position += len(line)
    for offset in offsets:
        if position < offset - look_back:
            position = file.seek(offset - look_back - 1)
            position += len(file.readline(look_back + 1))  # the rest of the line that it landed in
        while position <= offset and (line := file.readline(tail.LINE_LIMIT)):
            yield position, line
            position += len(line)


def line_bodies(path: str, kind: type[Parser], events: list[Event]) -> list[Body]:
    """For a parser that has its own `body`. In order of position, as a compressed file is read forwards."""
    found: list[Body] = [""] * len(events)
    with open_content(path) as (file, _):
        last, records = NOWHERE, []
        for at, number in sorted((getattr(event, "at", NOWHERE), n) for n, event in enumerate(events)):
            if at > last:
                file.seek(at)
                last, records = at, tail.decode_line(file.readline(tail.LINE_LIMIT), kind, Output({}))
            found[number] = kind.body(records, events[number]) if records else ""
    return found


def events_before(parser: Parser, end: int) -> list[Event]:
    """For a fork that marks only the end of its copy: a new parser reads its file again, up to a byte."""
    out, at = Output({}), 0
    with open_content(parser.path) as (file, _):
        while at < end and (line := file.readline(tail.LINE_LIMIT)):
            for record in tail.decode_line(line, type(parser), out):
                with suppress(Exception):  # the first reading has reported it
                    parser.feed(record, at, out)
            at += len(line)
    return out.events

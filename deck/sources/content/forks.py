"""The history that a fork copied from its original, which may be the only record of it that is left."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from deck.model import events as e
from deck.model.status import Status
from deck.sources.parser import Output, Parser
from deck.sources.storage import tail
from deck.sources.storage.compression import open_content

Copied = e.Response | e.ToolCall


def as_copies(events: Iterable[e.Event], fork: str) -> list[Copied]:
    """The responses and calls among the events, as claims that count only if the original is gone."""
    copies: list[Copied] = []
    for event in events:
        if type(event) is e.Response:
            copies.append(replace(event, agent=fork, copied=True))
        elif type(event) is e.ToolCall:
            copies.append(replace(event, agent=fork, copied=True, at=e.NOWHERE))
    return copies


def events_before(parser: Parser, end: int) -> list[e.Event]:
    """For a fork that marks only the end of its copy: a new parser reads its file again, up to a byte."""
    out, at = Output({}), 0
    with open_content(parser.path) as (file, _):
        while at < end and (line := file.readline(tail.LINE_LIMIT)):
            for record in tail.decode_line(line, type(parser), out):
                with suppress(Exception):  # the first reading has reported it
                    parser.feed(record, at, out)
            at += len(line)
    return out.events


def copied_child(child: str) -> e.StatusChange:
    """The status of a fork's copy of a subagent. It bears no time, so it makes no agent by itself."""
    return e.StatusChange(0.0, child, Status.DONE, "it is a fork's copy of a subagent", hearsay=True)

"""The text that search covers, taken from what the parsers give."""

import string
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stringzilla import find

from deck.model import events as e
from deck.model.bodies import Body, Edit, body_text
from deck.model.search import Kind
from deck.sources.source import Reading, Source

SHORTEST_BASE64 = 200
IMAGE_MARK = "[image]"  # the parsers' own word, which nobody said

_BASE64 = (string.ascii_letters + string.digits + "+/").encode()
_MASK = bytes(byte in _BASE64 for byte in range(256))
_KINDS: dict[type, Kind] = {
    e.Reply: Kind.REPLY, e.Thinking: Kind.THINKING, e.ToolCall: Kind.CALL, e.ToolResult: Kind.OUTPUT,
    e.Note: Kind.OUTPUT,
}  # fmt: skip


class Text(NamedTuple):
    agent: str
    t: float
    kind: Kind
    text: str


def flattened(events: Iterable[e.Event]) -> Iterator[e.Event]:
    for event in events:
        if type(event) is e.Statement:
            yield from event.events
        else:
            yield event


def texts_in(reading: Reading, source: Source, origin: str, inputs: dict[int, str]) -> Iterator[Text]:
    """`reading` is from `read_with_bodies`. `inputs` carries those of open calls to the next reading."""
    answered: set[int] = set()
    stated = list(flattened(event for event in reading.events if type(event) is e.Statement))
    located = [event for event in stated if getattr(event, "at", e.NOWHERE) != e.NOWHERE]
    stated_bodies = zip(located, source.bodies(origin, located), strict=True) if located else ()
    for event, body in (*reading.bodies, *stated_bodies):
        text, kind = body_text(body), _KINDS.get(type(event))
        if type(event) is e.ToolCall:
            inputs[event.key] = text
            answered.discard(event.key)  # a proxy may use an id again
        elif type(event) is e.ToolResult:
            answered.add(event.key)
        elif type(event) is e.FileChange:
            text, kind = _lines_changed(body, known=inputs.get(event.call, "")), Kind.CALL
        elif type(event) is e.Delivery:
            kind = _kind_of_delivery(event)
        if kind and text:
            yield Text(event.agent, event.t, kind, text)
    for key in answered:
        inputs.pop(key, None)
    for event in reading.events:
        if type(event) is e.Label and event.rank > e.Rank.GUESSED:  # a guess repeats a prompt or a call
            yield Text(event.agent, event.t, Kind.TITLE, event.text)
    for event in stated:
        if type(event) is e.Label or type(event) is e.Sent:
            yield Text(event.agent, event.t, Kind.TITLE if type(event) is e.Label else Kind.REPLY, event.text)
        elif type(event) is e.Refusal or (type(event) is e.StatusChange and event.status == "failed"):
            yield Text(event.agent, event.t, Kind.OUTPUT, event.why)


def _kind_of_delivery(delivery: e.Delivery) -> Kind | None:
    if delivery.verb == e.Verb.RESULT and not delivery.wakes:
        return None  # its call's result holds the same text
    return Kind.OUTPUT if delivery.verb in (e.Verb.RESULT, e.Verb.WAKE) else Kind.PROMPT


def _lines_changed(body: Body, *, known: str) -> str:
    """Those that the call's own input does not show, so that one edit is one hit."""
    shown = set(known.split("\n"))
    hunks = (hunk for patch in body.patches for hunk in patch.hunks) if isinstance(body, Edit) else ()
    changed = (line for hunk in hunks for line in hunk.lines if line[:1] != " " and line not in shown)
    return "\n".join([line[1:] for line in changed if line[1:] not in shown])


def searchable(text: str) -> bytes:
    """In UTF-8, without encoded data, in which any short word turns up by chance."""
    content = text.replace(IMAGE_MARK, "…").encode(errors="replace")
    if len(content) < SHORTEST_BASE64:
        return content
    mask, kept, start, end = content.translate(_MASK), [], 0, 0
    while (at := find(mask, b"\1" * SHORTEST_BASE64, end)) >= 0:
        end = stop if (stop := mask.find(0, at)) >= 0 else len(mask)
        # A long number, a digest or one letter repeated has too few different characters.
        if len(set(content[at : min(end, at + 4096)])) > 32:
            kept.append(content[start:at])
            start = end
    return "…".encode().join([*kept, content[start:]]) if kept else content

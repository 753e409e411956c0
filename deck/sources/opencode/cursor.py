"""Reads one session on from a cursor: by its event log where that is whole, else by its rows."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import pairwise
from operator import itemgetter
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.json import Decoder
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from deck.model import events as e
from deck.model.bodies import Body
from deck.model.problems import Problem
from deck.sources.engine import Engine
from deck.sources.opencode import records as r
from deck.sources.opencode.conversation import Conversation
from deck.sources.opencode.store import Rows
from deck.sources.parser import Fault, Output
from deck.sources.records import decode
from deck.sources.source import Reading, bodies_among

C = TypeVar("C", bound=Conversation)

CHANGES_PER_READING = 4000

_SESSION, _MISSHAPEN = Decoder(r.SessionChange), "a record is damaged or of an unexpected shape, skipped"
_CHANGES: dict[str, Decoder[Any]] = {
    "session.created": _SESSION,
    "session.updated": _SESSION,
    "message.updated": Decoder(r.MessageChange),
    "message.part.updated": Decoder(r.PartChange),
    "message.removed": Decoder(r.Removal),
    "message.part.removed": Decoder(r.Removal),
}

Change = r.SessionChange | r.MessageChange | r.PartChange | r.Removal


class Cursor(Struct, Generic[C], array_like=True):
    conversation: C
    logged: bool
    position: int = 0  # how many changes of the log, or messages, `conversation` has taken in
    anchor: str = ""  # the id of the last of them
    provisional: list[int] = field(default_factory=list)  # digests of the events read from beyond it
    faults: dict[str, Fault] = field(default_factory=dict)


def read_on(
    engine: Engine, kind: type[C], rows: Rows, origin: str, saved: bytes | None, *, bodies: bool = False
) -> Reading:
    agent, logged = e.agent_id(engine.name, rows.session().id), rows.logged()
    advance = _by_log if logged else _by_rows
    cursor = msgspec.msgpack.decode(saved, type=Cursor[kind]) if saved else None  # type: ignore[valid-type]
    read = advance(engine, rows, cursor, bodies=bodies) if cursor and cursor.logged == logged else None
    fresh = read is None
    if cursor is None or read is None:
        read = advance(engine, rows, cursor := Cursor(kind(agent), logged), bodies=bodies)
    assert read is not None  # nothing can contradict an empty cursor
    out, more = read
    problems = [
        Problem(origin, f"{message} ({fault.count} times)" if fault.count > 1 else message, fault.minor)
        for message, fault in out.faults.items()
    ]
    return Reading(out.events, e.pack(cursor), fresh, more, problems, out.bodies or [])


def bodies_in(engine: Engine, rows: Rows, events: list[e.Event]) -> list[Body]:
    """Records again just the messages that hold the events' parts."""
    session, out = rows.session(), Output({}, bodies=True)
    for name in rows.messages_holding({getattr(event, "at", e.NOWHERE) for event in events}):
        conversation = Conversation(e.agent_id(engine.name, session.id))
        conversation.begin(session)
        for change in _history(rows, [rows.message(name)]):
            _feed(engine, conversation, change, out)
    return bodies_among(out.take_bodies(), events)


def _feed(engine: Engine, conversation: Conversation, change: Change | None, out: Output) -> None:
    conversation.bind(engine, out)
    try:
        if isinstance(change, r.PartChange):
            conversation.bind(engine, out, e.key_of(change.part.row))
            conversation.part_changed(change.part, change.time)
        elif isinstance(change, r.MessageChange):
            conversation.message_changed(change.info)
        elif isinstance(change, r.SessionChange):
            conversation.session_changed(change.info)
        elif change:
            conversation.removed(change)
        else:
            out.fault(_MISSHAPEN)
    except Exception as error:  # one odd record must not cost the rest of the session
        out.fault(f"a record was not understood ({type(error).__name__}), skipped")


def _by_log(engine: Engine, rows: Rows, cursor: Cursor[C], *, bodies: bool) -> tuple[Output, bool] | None:
    """Also returns whether more remains. None if the log no longer holds what was read from it."""
    out, taken = Output(cursor.faults, bodies=bodies), 0
    changes = rows.changes(cursor.position - 1, CHANGES_PER_READING + bool(cursor.position))
    if cursor.position and next(changes, (0, ""))[1] != cursor.anchor:
        return None
    for number, name, kind, content in changes:
        taken += 1
        if number > cursor.position:
            out.fault("some of its events are missing from the store")
        cursor.position, cursor.anchor = number + 1, name
        if decoder := _CHANGES.get(kind.rpartition(".")[0]):
            change = decode(content, decoder)
            if isinstance(change, r.SessionChange) and not number:  # the log names only its project's id
                change.info.repository = rows.session().repository
            _feed(engine, cursor.conversation, change, out)
        else:
            out.unknown(kind)
    return out, taken == CHANGES_PER_READING


def _by_rows(engine: Engine, rows: Rows, cursor: Cursor[C], *, bodies: bool) -> tuple[Output, bool] | None:
    """Rows change in place, so the newest step is read again each time and only what is new is reported.

    None if something reported earlier is no longer true.
    """
    session, names = rows.session(), rows.message_ids()
    if cursor.position and names[cursor.position - 1 : cursor.position] != [cursor.anchor]:
        return None
    conversation, out = cursor.conversation, Output(cursor.faults, bodies=bodies)
    conversation.begin(session)
    if names or session.parent:  # on a clock of its own, so that each reading gives the same events
        header = type(conversation)(conversation.agent)
        header.bind(engine, out)
        header.begin(session)
        header.introduce(session, session.given_title)
    opening = len(out.events)
    start, messages = cursor.position, [rows.message(name) for name in names[cursor.position :]]
    cuts = [n for n, message in enumerate(messages) if n and message and message.role == "assistant"]
    settled = None  # how many events came before the first step that may yet change
    for first, end in pairwise([0, *cuts, len(messages)]):
        changes = _history(rows, messages[first:end])
        if settled is None and (end == len(messages) or (rows.may_be_half_written and None in changes)):
            settled, cursor.conversation, cursor.faults = (
                len(out.events),
                deepcopy(conversation),
                deepcopy(out.faults),
            )
        elif settled is None:
            cursor.position, cursor.anchor = start + end, names[start + end - 1]
        for change in changes:
            _feed(engine, conversation, change, out)
    digests = [xxh3_64_intdigest(e.pack(event)) for event in out.events]
    reported, cursor.provisional = set(cursor.provisional), digests[:opening] + digests[settled:]
    if not reported.issubset(digests):
        return None
    out.events = [event for event, digest in zip(out.events, digests, strict=True) if digest not in reported]
    if out.bodies:
        news = set(out.events)
        out.bodies = [(event, body) for event, body in out.bodies if event in news]
    return out, False


def _history(rows: Rows, messages: Sequence[r.Message | None]) -> list[Change | None]:
    """The changes that must have led to a step, and to the user messages sent during it. None is damage."""
    timed: list[tuple[float, Change | None]] = []
    for message in messages:
        timed += _versions(message, rows.parts(message.id)) if message else [(0, None)]
    return [change for _, change in sorted(timed, key=itemgetter(0))]


def _versions(message: r.Message, parts: Iterable[r.Part | None]) -> Iterator[tuple[float, Change | None]]:
    latest, is_step = message.created, message.role == "assistant"
    opened = replace(message, error=None, time=r.Times(message.created)) if is_step else message
    yield latest, r.MessageChange(opened)
    for part in parts:
        if part is None:
            yield latest, None
            continue
        times = (part.state.time if part.state else part.time) or r.Times()
        if message.role == "user":
            times = r.Times()
        start = max(times.start or latest, message.created)
        end = max(times.end or start, start)
        if part.state and part.state.status == "pending":  # it bears no time yet
            continue
        if part.state and part.state.over:
            yield start, r.PartChange(replace(part, state=replace(part.state, status="running")), start)
        elif times.end:
            yield start, r.PartChange(replace(part, text=""), start)
        yield end, r.PartChange(part, end)
        latest = max(latest, end)
    if is_step and (message.time.completed or message.error):
        yield max(latest, message.time.completed or 0), r.MessageChange(message)

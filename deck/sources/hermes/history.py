"""One session's rows, with what other sessions' rows say about them."""

import sqlite3
from collections.abc import Hashable
from itertools import pairwise
from typing import NamedTuple

from deck.sources.hermes.records import Message, Session, Spend, select

MOST_ANCESTORS = 1000
COPYING_TAKES = 5.0  # seconds after a session starts in which its opening rows may be its parent's
SAME_BATCH = 1e-4  # rows that are written together without times of their own lie a microsecond apart


class History(NamedTuple):
    session: Session
    first: Session  # where the conversation began: compaction may carry it on under a new id
    messages: list[Message]  # without copies
    total: Spend
    by_model: list[Spend]
    skipped: list[str]


def load(connection: sqlite3.Connection, name: str) -> History | None:
    session = _session(connection, name)
    if session is None:
        return None
    first = session
    for _ in range(MOST_ANCESTORS):
        parent = _session(connection, first.parent_session_id)
        if parent is None or not _continues(first, parent):
            break
        first = parent
    has_copies = session.parent_session_id and session.marker("_delegate_from") != session.parent_session_id
    inherited = _messages(connection, session.parent_session_id or "", []) if has_copies else []
    skipped: list[str] = []
    of_session = "WHERE session_id = ? ORDER BY rowid"
    return History(
        session,
        first,
        _without_copies(_messages(connection, name, skipped), inherited, session.started_at),
        select(connection, Spend, "sessions", "WHERE id = ?", [name])[0],
        select(connection, Spend, "session_model_usage", of_session, [name], skipped),
        skipped,
    )


def _session(connection: sqlite3.Connection, name: str | None) -> Session | None:
    return next(iter(select(connection, Session, "sessions", "WHERE id = ?", [name])), None) if name else None


def _messages(connection: sqlite3.Connection, name: str, skipped: list[str]) -> list[Message]:
    return select(connection, Message, "messages", "WHERE session_id = ? ORDER BY id", [name], skipped)


def _continues(session: Session, parent: Session) -> bool:
    """A continuation inherits its markers, so only one that names this parent rules it out."""
    markers = session.marker("_delegate_from"), session.marker("_branched_from")
    began_after = session.started_at >= (parent.ended_at or 0) - 1
    return parent.end_reason == "compression" and began_after and parent.id not in markers


def _without_copies(messages: list[Message], inherited: list[Message], started: float) -> list[Message]:
    """Branching and compaction write old messages again, with their old times or with the time of writing."""
    parents = set(map(_identity, inherited))
    batched = {
        message.id
        for pair in pairwise(messages)
        if 0 <= pair[1].timestamp - pair[0].timestamp < SAME_BATCH
        for message in pair
    }
    times: dict[Hashable, set[float]] = {}
    own = []
    for message in messages:
        identity = _identity(message)
        earlier = times.setdefault(identity, set())
        from_parent = identity in parents and message.timestamp < started + COPYING_TAKES
        if not (from_parent or message.timestamp in earlier or (earlier and message.id in batched)):
            own.append(message)
        earlier.add(message.timestamp)
    return own


def _identity(message: Message) -> Hashable:
    """Compaction shortens the inputs and outputs of the calls that it keeps."""
    calls = message.tool_call_id or tuple((call.id, call.unwrapped().name) for call in message.calls)
    return message.role, calls or message.content

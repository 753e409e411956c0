"""The rows that make up one OpenCode session, in either version. None is of an account or a share."""

from deck.sources.session_rows import RowSet, Use

SESSION_ROWS = (
    RowSet("project", "id IN (SELECT project_id FROM session WHERE id = ?1)", Use.SHARED),
    RowSet("project", "id IN (SELECT project_id FROM session_v2 WHERE id = ?1)", Use.SHARED),
    RowSet("session", "id = ?1"),
    RowSet("message", "session_id = ?1"),
    RowSet("part", "session_id = ?1"),
    RowSet("session_v2", "id = ?1"),
    RowSet("session_message", "session_id = ?1"),
    RowSet("session_part", "message_id IN (SELECT id FROM session_message WHERE session_id = ?1)"),
    RowSet("session_inbox", "session_id = ?1"),
    RowSet("event_sequence", "aggregate_id = ?1", Use.SHARED),
    RowSet("event", "aggregate_id = ?1", Use.SHARED),
)

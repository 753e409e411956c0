"""The rows that make up one Hermes session."""

from deck.sources.session_rows import RowSet, Use

_ANCESTORS = """WITH RECURSIVE line(id) AS (
    SELECT ?1 UNION SELECT parent_session_id FROM sessions JOIN line USING (id)) SELECT id FROM line"""
# A branch opens with copies of its parent's messages, which only the originals tell apart.
_COPIED_PARENT = """SELECT parent_session_id FROM sessions WHERE id = ?1 AND parent_session_id != ?1
    AND NOT instr(ifnull(model_config, ''), '"_delegate_from": "' || parent_session_id || '"')"""

SESSION_ROWS = (
    RowSet("sessions", "id = ?1"),
    RowSet("messages", "session_id = ?1"),
    RowSet("session_model_usage", "session_id = ?1"),
    RowSet("sessions", f"id != ?1 AND id IN ({_ANCESTORS})", Use.CONTEXT),
    RowSet("messages", f"session_id IN ({_COPIED_PARENT})", Use.CONTEXT),
)

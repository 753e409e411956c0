"""The copy of its original that a forked thread opens with."""

from msgspec import Struct

from deck.sources.codex.records import TIME_ORDERED, TYPED, Meta, Record
from deck.sources.records import decode, parse_time

PAUSE = 1.0  # a copy is written in one go, so a longer silence ends it


class CopiedHistory(Struct, array_like=True):
    """A fork opens with a re-stamped copy of its original. This finds where the copy ends."""

    thread: str
    original: str
    first_own_ordinal: int | None
    written: float
    has_turn_ids: bool = False
    ancestors: int = 0
    model: str = ""  # of the copied turn

    @classmethod
    def of(cls, meta: Meta, record: Record) -> "CopiedHistory | None":
        first_own = meta.subagent_history_start_ordinal if record.ordinal is not None else None
        if first_own is None and (meta.history_base or not meta.forked_from_id):
            return None
        return cls(meta.id, meta.forked_from_id or "", first_own, parse_time(record.timestamp) or 0.0)

    def covers(self, record: Record) -> bool:
        """By the best evidence that the file has: ordinals, then turn ids, then the times of writing."""
        if self.first_own_ordinal is not None:
            return record.ordinal is None or record.ordinal < self.first_own_ordinal
        self.ancestors += record.type == "session_meta"
        typed = decode(record.payload, TYPED) if record.type in ("event_msg", "turn_context") else None
        turn = typed.turn_id if typed else None
        if isinstance(turn, str) and TIME_ORDERED.match(turn) and TIME_ORDERED.match(self.thread):
            self.has_turn_ids = True
            return turn < self.thread
        if self.has_turn_ids:
            return True
        before, self.written = self.written, max(self.written, parse_time(record.timestamp) or 0.0)
        return self.written - before < PAUSE

    @property
    def original_owner(self) -> str:
        """The name that the original claims these counts under. With none, they cannot be matched to it.

        In a fork of a fork, nothing says which ancestor made each. With ordinals, the copy holds no usage.
        """
        if self.first_own_ordinal is not None or self.ancestors > 1:
            return ""
        return "" if self.has_turn_ids and not self.ancestors else self.original

"""Keeps what Codex records more than once from counting more than once."""

from msgspec import Struct

from deck.model import events as e
from deck.model.tokens import NO_TOKENS, Tokens
from deck.sources.codex.records import TIME_ORDERED, TYPED, Counts, Meta, Record, UsageRecord
from deck.sources.codex.thread import Thread
from deck.sources.records import decode, parse_time

PAUSE = 1.0  # a copy is written in one go, so a longer silence ends it


class Inheritance(Struct, array_like=True):
    """A fork opens with a re-stamped copy of its original. This finds where the copy ends."""

    thread: str
    original: str
    first_own_ordinal: int | None
    written: float
    has_turn_ids: bool = False
    ancestors: int = 0

    @classmethod
    def of(cls, meta: Meta, record: Record) -> "Inheritance | None":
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
    def claimant(self) -> str:
        """Times alone prove little, so such counts are claimed in the original's name, and lose to its own.

        In a fork of a fork, nothing says which ancestor made each.
        """
        proven = self.first_own_ordinal is not None or self.has_turn_ids
        return "" if proven or self.ancestors > 1 else self.original


class Meter(Struct, array_like=True):
    """Counts each model response once, in both of Codex's ways of recording usage."""

    itemised: bool = False  # the file has usage records, so its running counts are only a gauge
    total: Tokens = NO_TOKENS
    resets: int = 0

    def record(self, thread: Thread, record: UsageRecord, place: int) -> None:
        self.itemised, tokens = True, record.usage.tokens()
        # The usage is part of the key because some proxies give every response one id.
        key = e.key_of(f"{thread.id} {record.response_id or place} {tokens.context} {tokens.output}")
        thread.spend(key, record.model or thread.model, tokens, provider=thread.provider)

    def count(self, thread: Thread, counts: Counts, *, owner: str) -> None:
        """A running count. Its step is claimed under the name of `owner`, or with none, only noted."""
        if self.itemised or counts.total_token_usage is None:
            return
        total = counts.total_token_usage.tokens()
        if total == self.total:
            return
        self.resets += total.total < self.total.total
        self.total = total
        # Never the difference of two totals: a child may start from zero or from its parent's total.
        step = counts.last_token_usage.tokens() if counts.last_token_usage else NO_TOKENS
        if owner and step.total:
            key = e.key_of(f"{owner} {self.resets} {total.input} {total.cache_read} {total.output}")
            thread.spend(key, thread.model, step, provider=thread.provider)

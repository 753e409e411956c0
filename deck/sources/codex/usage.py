"""What a Codex thread spent."""

from msgspec import Struct

from deck.model import events as e
from deck.model.tokens import NO_TOKENS, Tokens
from deck.sources.codex.records import Counts, UsageRecord
from deck.sources.codex.thread import Thread


class Meter(Struct, array_like=True):
    """Counts each model response once, in both of Codex's ways of recording usage."""

    itemised: bool = False  # the file has usage records, so its running counts are only a gauge
    total: Tokens = NO_TOKENS
    resets: int = 0
    tier: str | None = None  # the service tier in the thread's settings

    def record(self, thread: Thread, record: UsageRecord, place: int) -> None:
        self.itemised, tokens = True, record.usage.tokens()
        # The usage is part of the key because some proxies give every response one id.
        key = e.key_of(f"{thread.id} {record.response_id or place} {tokens.context} {tokens.output}")
        thread.spend(
            key,
            record.model or thread.model,
            tokens,
            provider=thread.provider,
            tier=record.service_tier or self.tier,
        )

    def count(self, thread: Thread, counts: Counts, *, owner: str, copied_model: str | None = None) -> None:
        """A running count. Its step is claimed under the name of `owner`, or with none, only noted.

        A count in the history that a fork copied comes with that history's model.
        """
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
            model, copied = copied_model or thread.model, copied_model is not None
            thread.spend(key, model, step, provider=thread.provider, tier=self.tier, copied=copied)

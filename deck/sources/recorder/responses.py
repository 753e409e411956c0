"""What an agent's model does: requests, spend, replies and thinking."""

from functools import lru_cache
from typing import Any

from deck.model import events as e
from deck.model.closing_question import closing_question
from deck.model.text import brief
from deck.model.tokens import Modifiers, Tokens
from deck.sources.recorder.base import Text
from deck.sources.recorder.deliveries import DeliveryRecorder

THINKING_LIMIT = 60
MOST_DOLLARS = 1e9
_STANDARD = frozenset({None, "", "standard", "default", "auto", "global", "not_available"})


class ResponseRecorder(DeliveryRecorder):
    requested: float = 0.0  # when the last request went out
    last_response: tuple[int, int] = (0, 0)  # its key and its tokens

    def request(self, model: str = "") -> None:
        self.in_turn, self.requested = True, self.clock.tick()
        self.out.emit(e.Request(self.requested, self.agent, brief(model)))

    def response(self, id: str, model: str, tokens: Tokens | None, **billing: Any) -> None:
        """The model answered, having seen all that was delivered. It is `answered` and `spend` in one."""
        self.in_turn = True
        if self.unread:
            self.answered()
        if tokens:
            self.spend(self.key(id), model, tokens, **billing)

    def spend(
        self, key: int, model: str, tokens: Tokens, *, cache_write_1h: int = 0, provider: str = "",
        aside: bool = False, t: float = 0.0, speed: str | None = None, tier: str | None = None,
        region: str | None = None, web_searches: int = 0, recorded_cost: float | None = None,
        context: int = 0, copied: bool = False,
    ) -> None:  # fmt: skip
        """A response's usage. It may be repeated or grow, and counts once. `t` puts it at an earlier time.

        Give `speed`, `tier`, `region` and `recorded_cost` (dollars) as the record has them. A cost of 0 is
        dropped, since engines write that when they know no price.
        """
        total = tokens.total
        if key != self.last_response[0] or total > self.last_response[1]:
            self.last_response, t = (key, total), t or self.clock.tick()
            model, provider = brief(model), provider and brief(provider)
            cost = float(recorded_cost) if recorded_cost and 0 < recorded_cost < MOST_DOLLARS else None
            response = e.Response(
                t, self.agent, key, model, tokens, cache_write_1h, provider, aside,
                modifiers=_modifiers(speed, tier, region), web_searches=web_searches, recorded_cost=cost,
                context=context, copied=copied,
            )  # fmt: skip
            self.out.emit(response)

    def compacted(self, context: int | None = None, *, body: Text | None = None) -> None:
        """`context` is the tokens that are left. Without it they are unknown until the next response."""
        self.note("compacted its context", body=body, context=context or 0)

    def reply(self, text: str, *, maybe_last: bool = False) -> None:
        if text and not text.isspace():
            self.replied = True
            t, question = self.clock.tick(), closing_question(text)
            self._emit(e.Reply(t, self.agent, brief(text), self.at, maybe_last, question), text)

    def thinking(self, text: str) -> None:
        if text and not text.isspace():
            self._emit(e.Thinking(self.clock.tick(), self.agent, brief(text, THINKING_LIMIT), self.at), text)


@lru_cache(maxsize=64)
def _modifiers(*recorded: str | None) -> Modifiers | None:
    words = ["" if word in _STANDARD else brief(word or "").lower() for word in recorded]
    return Modifiers(*words) if any(words) else None

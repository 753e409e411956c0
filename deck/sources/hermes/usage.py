"""What a Hermes session spent. It stores only sums."""

from msgspec.structs import astuple

from deck.model import events as e
from deck.model.tokens import NO_TOKENS, Tokens
from deck.sources.hermes.history import History
from deck.sources.hermes.records import Spend
from deck.sources.recorder import Recorder

MOST_SHARES = 20_000


def record_spend(agent: Recorder, history: History, times: list[float]) -> None:
    """A share for each request keeps a sum from being priced as one long prompt."""
    parts = [(spend, _tokens(spend), _cost(spend)) for spend in history.by_model]
    main = [spend for spend in history.by_model if not spend.task]
    whole, itemised = _tokens(history.total), sum(map(_tokens, main), NO_TOKENS)
    rest = Tokens(*(max(a - b, 0) for a, b in zip(astuple(whole), astuple(itemised), strict=True)))
    parts.append((history.total, rest, _cost(history.total) - sum(map(_cost, main))))
    for row, (spend, tokens, cost) in enumerate(parts):
        count = min(max(spend.api_call_count or len(times), 1), MOST_SHARES)
        for n in range(count if tokens.total else 0):
            share = Tokens(*(total * (n + 1) // count - total * n // count for total in astuple(tokens)))
            agent.spend(
                e.key_of(f"{history.session.id} {row} {n}"), spend.model or "", share,
                provider=spend.billing_provider or "", aside=True, t=times[n * len(times) // count],
                recorded_cost=cost / count,
            )  # fmt: skip


def _cost(spend: Spend) -> float:
    return spend.actual_cost_usd or spend.estimated_cost_usd or 0.0


def _tokens(spend: Spend) -> Tokens:
    counts = spend.input_tokens, spend.output_tokens, spend.cache_read_tokens, spend.cache_write_tokens
    return Tokens(*(count or 0 for count in counts))

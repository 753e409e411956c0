"""Looks models up in the table that genai-prices ships. Run as a short-lived process: the table is large.

It reads a JSON list of models, and writes their tariffs in the same order.
"""

import gc
import os
import re
import sys
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Any

import msgspec

from deck.analysis.cost.tariffs import UNKNOWN, Model, Period, Tariff, rates, undated

_PRICE_KEYS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")
# These run a model on the user's own hardware, so its maker's price says nothing.
_SELF_HOSTED = re.compile(r"ollama|lm.?studio|llama.?cpp|vllm|mlx|local|^oss$")
_BEDROCK_NAME = re.compile(r"(?:^|\.)anthropic\.")


def look_up(provider: str, name: str) -> Tariff:
    for seller, sold_as in _sellers(provider.strip().lower(), name.strip().lower().removesuffix("[1m]")):
        for entry in seller.models:
            if _names_exactly(entry.match, sold_as):
                return _tariff(entry, free=sold_as.endswith(":free"))
    return UNKNOWN


def _sellers(provider: str, name: str) -> Iterator[tuple[Any, str]]:
    """The provider if the table knows it. Any other is taken for a gateway to the model's maker."""
    from genai_prices.data import providers
    from genai_prices.data_snapshot import find_provider_by_id

    def named(text: str) -> Any:
        return find_provider_by_id(providers, text) or find_provider_by_id(providers, text.partition("-")[0])

    if _SELF_HOSTED.search(provider):
        return
    seller = named(provider)
    if seller is None and "/" in name and (seller := named(name.partition("/")[0])):
        name = name.partition("/")[2]
    if seller is None and _BEDROCK_NAME.search(name):
        seller = named("aws")
    if seller is None:
        seller = next((p for p in providers if p.model_match and p.model_match.is_match(name)), None)
    if seller:
        yield seller, name
        yield from ((named(other), name) for other in seller.fallback_model_providers or ())


def _names_exactly(clause: Any, name: str) -> bool:
    """The library also matches by prefix and substring, which would give a new model an old one's price."""
    ((kind, value),) = vars(clause).items()
    if kind == "or_":
        return any(_names_exactly(inner, name) for inner in value)
    if kind == "and_":
        return bool(clause.is_match(name)) and any(_names_exactly(inner, name) for inner in value)
    if kind == "regex":
        return bool(re.fullmatch(value, name))
    if kind == "equals":  # a snapshot that the table does not list may have another price
        return value.lower() in (name, re.sub(r"-(20\d\d)(\d\d)(\d\d)$", r"-\1-\2-\3", name))
    return bool(clause.is_match(name)) and value.lower().startswith(undated(name))


def _tariff(entry: Any, *, free: bool) -> Tariff:
    listed = entry.prices
    dated = [(one.prices, one.constraint) for one in listed] if isinstance(listed, list) else [(listed, None)]
    # An entry with no rate for tokens is billed in some other way.
    if not free and not all(prices.input_mtok or prices.output_mtok for prices, _ in dated):
        return Tariff((), entry.context_window)
    return Tariff(tuple(_period(*pair) for pair in reversed(dated)), entry.context_window)


def _period(prices: Any, constraint: Any) -> Period:
    listed = [getattr(prices, key) for key in _PRICE_KEYS]
    starts = {0, *(tier.start for price in listed for tier in getattr(price, "tiers", ()))}
    tiers = []
    for above in sorted(starts, reverse=True):
        input, output, *cached = (_rate(price, above) for price in listed)
        tiers.append(rates(above, input or 0.0, output or 0.0, *cached))
    day = getattr(constraint, "start_date", None)
    daily = hasattr(constraint, "start_time")
    return Period(
        tuple(tiers),
        float(prices.requests_kcount or 0) / 1000,
        datetime.combine(day, time(), UTC).timestamp() if day else None,
        (_second_of_day(constraint.start_time), _second_of_day(constraint.end_time)) if daily else None,
    )


def _rate(price: Any, above: int) -> float | None:
    if hasattr(price, "tiers"):
        price = next((tier.price for tier in reversed(price.tiers) if tier.start <= above), price.base)
    return None if price is None else float(price)


def _second_of_day(moment: time) -> int:
    return int(datetime.combine(date(1970, 1, 2), moment, moment.tzinfo or UTC).timestamp()) % 86_400


if __name__ == "__main__":
    gc.disable()
    import genai_prices.data  # noqa: F401  (while the caller is still finding out what to ask)

    models = msgspec.json.decode(sys.stdin.buffer.read(), type=list[Model])
    sys.stdout.buffer.write(msgspec.json.encode([look_up(*model) for model in models]))
    sys.stdout.flush()
    os._exit(0)  # freeing the table would keep the caller waiting

"""Looks models up in the table that genai-prices ships. Run as a short-lived process: the table is large.

It reads a JSON list of models, and writes their tariffs in the same order.
"""

import gc
import os
import re
import sys
from datetime import UTC, date, datetime, time
from typing import Any

import msgspec
from msgspec.structs import replace

from deck.analysis.cost.model_names import find_entry
from deck.model.cost.tariffs import UNKNOWN, Model, Period, Tariff, rates

_PRICE_KEYS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")
_FIRST_DAY = date(1970, 1, 1)
# The table's conditions for a variant, by the names of a response's modifiers.
_MODIFIERS = {"speed": "speed", "service_tier": "tier", "processing": "tier", "inference_geo": "region"}
# What Anthropic's price page has stated and the table lacks, by the table's id of the model.
_FACTORS = (
    (re.compile(r"claude-"), "region=us", 1.1),
    (re.compile(r"claude-opus-4-[67]$"), "speed=fast", 6.0),
)


def look_up(provider: str, name: str) -> Tariff:
    entry = find_entry(provider, name)
    if entry is None:
        return UNKNOWN
    listed = entry.prices
    dated = [(one.prices, one.constraint) for one in listed] if isinstance(listed, list) else [(listed, None)]
    # An entry with no rate for tokens is billed in some other way.
    if not name.endswith(":free") and not all(prices.input_mtok or prices.output_mtok for prices, _ in dated):
        return Tariff((), entry.context_window)
    periods = tuple(_period(*pair) for pair in reversed(dated))
    factors = {modifier: factor for models, modifier, factor in _FACTORS if models.match(entry.id)}
    variants = {}
    for modifier, when in _conditions(entry).items():
        constraints = [variant.constraint for variant in entry.price_variants if variant.when == when]
        if not any(hasattr(one, "start_time") for one in [*constraints, *(one for _, one in dated)]):
            since = min(map(_first_day, constraints))
            changes = {_first_day(one) for one in constraints} | {_first_day(one) for _, one in dated}
            days = sorted((day for day in changes if day >= since), reverse=True)
            variants[modifier] = tuple(_period_from(day, entry, when) for day in days)
            # The table dates a variant from when it was listed. Until then it keeps its first ratio.
            if standard := _period_from(since, entry, None).tiers[-1].input:
                factors[modifier] = variants[modifier][-1].tiers[-1].input / standard
    return Tariff(periods, entry.context_window, variants, factors)


def _conditions(entry: Any) -> dict[str, dict[str, str]]:
    return {
        f"{_MODIFIERS[key]}={value}": variant.when
        for variant in getattr(entry, "price_variants", None) or ()
        for key, value in variant.when.items()
        if key in _MODIFIERS and len(variant.when) == 1
    }


def _first_day(constraint: Any) -> date:
    return getattr(constraint, "start_date", _FIRST_DAY)


def _period_from(day: date, entry: Any, when: dict[str, str] | None) -> Period:
    start = datetime.combine(day, time(), UTC)
    return replace(_period(entry.get_prices(start, when), None), start=start.timestamp())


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
        per_search=None if prices.web_searches_kcount is None else float(prices.web_searches_kcount) / 1000,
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

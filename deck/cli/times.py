"""Times and spans as people type them."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

import click

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DAYS_AGO = {"today": 0, "yesterday": 1}  # each means the midnight that began it
_PART = r"(\d{1,9}(?:\.\d+)?) ?(ms|[smhdw])"


def parse_span(text: str) -> float | None:
    """Seconds, from the likes of 12.5s, 24h or 1h30m."""
    if not re.fullmatch(f"(?:{_PART} ?)+", text := text.strip().lower()):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))


@dataclass(frozen=True)
class When:
    """A moment, or a span whose meaning is the option's."""

    seconds: float
    is_span: bool

    def after(self, start: float) -> float:
        return start + self.seconds if self.is_span else self.seconds


class WhenType(click.ParamType[When]):
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> When:
        if isinstance(value, When):
            return value
        if (span := parse_span(value)) is not None:
            return When(span, is_span=True)
        if (days := _DAYS_AGO.get(value.strip().lower())) is not None:
            value = str(date.today() - timedelta(days))
        try:
            return When(datetime.fromisoformat(value.strip()).timestamp(), is_span=False)
        except (ValueError, OverflowError):
            self.fail(
                f"{value!r} is neither a time such as 2026-06-24T14:30 or today, nor a span such as 90m",
                param,
                ctx,
            )

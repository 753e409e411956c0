"""Times and spans as people type them."""

import time
from dataclasses import dataclass
from typing import Any

import click

from deck.present.units import parse_moment, parse_span


@dataclass(frozen=True)
class When:
    """A moment, or a span whose meaning is the option's."""

    seconds: float
    is_span: bool

    def after(self, start: float) -> float:
        return start + self.seconds if self.is_span else self.seconds

    def before(self, end: float) -> float:
        return end - self.seconds if self.is_span else self.seconds


class WhenType(click.ParamType[When]):
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> When:
        if isinstance(value, When):
            return value
        if (span := parse_span(value)) is not None:
            return When(span, is_span=True)
        if (moment := parse_moment(value, time.time())) is None:
            self.fail(
                f"{value!r} is neither a time such as 2026-06-24T14:30 or today, nor a span such as 90m",
                param,
                ctx,
            )
        return When(moment, is_span=False)

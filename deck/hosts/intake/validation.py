"""Another host's reports are outside input. What passes here is safe to fold, sum and draw."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import force_setattr

from deck.model import events as e
from deck.model.cost.sums import Sum
from deck.model.limits import LimitReading
from deck.model.observations import Observation
from deck.model.packing.log import BLOCK, Log
from deck.model.state import State
from deck.model.store.summary import Summary
from deck.model.text import SIGNAL_LIMIT, brief, reason
from deck.model.tokens import Tokens
from deck.model.work import Work

AHEAD = 2 * 86_400.0  # further than any source lets a time run ahead of its clock
MOST_TOKENS = 1 << 53
MOST_PARTS = 1000  # of a statement, or of an observation's paths
MOST_LOGGED = 100_000  # file changes, or prompts, in one summary
NAME_LIMIT = 4096

# Their times are on the host's clock. A terminal's start is left alone, since it names a process there.
_TIMED = (e.Fact, Observation, LimitReading, Summary, State, Sum, Work)

S = TypeVar("S", bound=Struct)

_PROSE = {"why", "error", "prompt"}  # may have lines
_LABELS = {"text", "summary", "what", "evidence", "message", "subject"}
_AMOUNTS = {"cache_write_1h", "web_searches", "recorded_cost", "context", "context_window"} | {
    *("tool_calls", "refusals", "cost", "unpriced_tokens", "responses"),
}
_LOGGED = {"changes": (e.FileChange,), "published": (e.Commit, e.PullRequest), "prompts": (e.Delivery,)}
_LINE_COUNTS = {"added", "removed"}
_TIMES = {"t", "started", "since", "updated", "prompted", "restarted", "appears", "first", "last"}


class _InvalidError(Exception):
    pass


def validated(items: Sequence[S], offset: float, now: float, *, statements: bool = False) -> list[S]:
    """The valid items, changed in place: text is cleaned and cut, and times are moved to our clock.

    `offset` is how far the host's clock is ahead.
    """
    kept = []
    for item in items:
        try:
            if statements or type(item) is not e.Statement:
                _validate(item, offset, now + AHEAD)
                kept.append(item)
        except _InvalidError:
            pass
    return kept


def shifted(t: float, seconds: float) -> float:
    """Moves a time. The `t` of an event that has no time is left alone."""
    return max(t + seconds, e.TIMELESS) if t >= e.TIMELESS else t


@cache
def _fields(kind: type[Struct]) -> list[tuple[str, int, bool]]:
    """Each with the most characters that it may hold, and whether it is on the host's clock."""
    timed = issubclass(kind, _TIMED)
    return [
        (name, SIGNAL_LIMIT if name in _LABELS | _PROSE else NAME_LIMIT, timed and name in _TIMES)
        for name in kind.__struct_fields__
    ]


def _validate(item: Struct, offset: float, latest: float) -> None:
    for name, limit, is_time in _fields(type(item)):
        value: Any = getattr(item, name)
        kind = type(value)
        if name in _AMOUNTS and value and not 0 < value < MOST_TOKENS:
            raise _InvalidError
        if kind is str:
            if len(value) > limit or not value.isprintable():
                force_setattr(item, name, reason(value) if name in _PROSE else brief(value, limit))
        elif kind is float:
            value = shifted(value, -offset) if is_time else value
            if not -latest < value < (latest if is_time else 2 * latest):  # false for NaN too
                raise _InvalidError
            force_setattr(item, name, value)
        elif name in _LINE_COUNTS:
            if not 0 <= (value or 0) < MOST_TOKENS:
                raise _InvalidError
        elif kind is Tokens:
            if not all(0 <= getattr(value, bucket) < MOST_TOKENS for bucket in Tokens.__struct_fields__):
                raise _InvalidError
        elif kind is tuple:
            if len(value) > MOST_PARTS and type(item) is Observation:
                force_setattr(item, name, value := value[:MOST_PARTS])
            _validate_parts(value, offset, latest)
            if name == "choices":
                force_setattr(item, name, tuple(map(brief, value)))
        elif kind is Log:
            force_setattr(item, name, _validated_log(value, _LOGGED[name], offset, latest))
        elif kind is list:
            for part in value:
                _validate(part, offset, latest)
        elif kind is not int and isinstance(value, Struct):
            _validate(value, offset, latest)


def _validated_log(log: Log[Any], kinds: tuple[type, ...], offset: float, latest: float) -> Log[Any]:
    """It is built anew, so that its counts are true. The result is packed if it came so."""
    checked: Log[Any] = Log([])
    try:
        for event in log:
            if type(event) not in kinds or len(checked) == MOST_LOGGED:
                raise _InvalidError
            _validate(event, offset, latest)
            checked = checked.plus(event)
            checked = checked.packed() if log.blocks and checked.length == BLOCK else checked
    except (ValueError, RecursionError):
        raise _InvalidError from None
    return checked.packed() if log.blocks else checked


def _validate_parts(parts: tuple[Struct | str, ...], offset: float, latest: float) -> None:
    if len(parts) > MOST_PARTS:
        raise _InvalidError
    for part in parts:
        if type(part) is e.Statement or (isinstance(part, str) and len(part) > NAME_LIMIT):
            raise _InvalidError
        if isinstance(part, Struct):
            _validate(part, offset, latest)

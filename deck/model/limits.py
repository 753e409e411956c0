"""Usage limits as engines recorded them, and the windows that those readings describe at a moment."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

FIVE_HOURS, WEEK = 300, 10_080  # minutes
LONGEST_WINDOW = 62 * 1440
MOST_PERCENT = 1000
SAME_RESET = 120.0  # seconds by which two readings of one window may differ on its reset

_time_of = attrgetter("t")


class LimitReading(Struct, frozen=True, array_like=True, gc=False):
    """What an engine recorded of one window at one time."""

    t: float
    name: str  # of the limit. An account's main limit bears its engine's name
    minutes: Annotated[int, Meta(gt=0, le=LONGEST_WINDOW)]
    used_percent: (
        Annotated[float, Meta(ge=0, le=MOST_PERCENT)] | None
    )  # None: it only says that it is used up
    resets_at: float  # 0 if it was not recorded
    engine: str = ""
    folder: str = ""  # the engine's root, which is signed in to one account

    @property
    def series(self) -> tuple[str, str, str, int]:
        return self.engine, self.folder, self.name, self.minutes

    @property
    def ends_by(self) -> float:
        return self.resets_at or self.t + self.minutes * 60

    def same_period(self, other: "LimitReading") -> bool:
        return abs(self.resets_at - other.resets_at) <= SAME_RESET


def without_repeats(readings: Iterable[LimitReading]) -> list[LimitReading]:
    """In order of time. Of each run of readings that say the same, only the first and the last stay."""
    by_series: defaultdict[object, list[LimitReading]] = defaultdict(list)
    for reading in sorted(readings, key=_time_of):
        kept = by_series[reading.series]
        if kept[1:] and all(
            one.used_percent == reading.used_percent and one.same_period(reading) for one in kept[-2:]
        ):
            kept.pop()
        kept.append(reading)
    return sorted((reading for kept in by_series.values() for reading in kept), key=_time_of)


class Login(NamedTuple):
    """Where an account is used."""

    host: str
    folder: str


class Window(Struct, frozen=True):
    engine: str
    name: str
    minutes: int
    used_percent: float | None  # None once it has reset, or if no figure was recorded
    reached: bool
    has_reset: bool
    resets_at: float  # 0 if it was not recorded
    observed_at: float
    logins: tuple[Login, ...]

    @property
    def start(self) -> float:
        """0 if it is not known."""
        return self.resets_at and self.resets_at - self.minutes * 60

    @property
    def hosts(self) -> list[str]:
        return sorted({login.host for login in self.logins})

    @property
    def fullness(self) -> float:
        """For ordering and thresholds. It is not a figure to show."""
        return self.used_percent or (100.0 if self.reached else 0.0)


_Newest = dict[tuple[str, int], LimitReading]  # by name and minutes


class _Account(NamedTuple):
    engine: str
    logins: list[Login]
    newest: _Newest


class UsageLimits:
    """Every host's readings."""

    def __init__(self) -> None:
        self.revision = 0
        self._series: dict[str, dict[tuple[str, str, str, int], list[LimitReading]]] = {}

    def take(self, host: str, readings: Iterable[LimitReading]) -> None:
        """They replace the host's earlier ones."""
        self._series[host] = {}
        for reading in sorted(readings, key=_time_of):
            self._series[host].setdefault(reading.series, []).append(reading)
        self.revision += 1

    def windows(self, now: float, *, known_at: float | None = None) -> list[Window]:
        """As they stand at `now`, by the readings up to `known_at`, which is `now` by default."""
        accounts: list[_Account] = []
        for one in self._logins(now if known_at is None else known_at):
            same = next((other for other in accounts if _is_same_account(one, other, now)), None)
            if same is None:
                accounts.append(one)
                continue
            same.logins.extend(one.logins)
            for key, reading in one.newest.items():
                same.newest[key] = max(reading, same.newest.get(key, reading), key=_time_of)
        windows = [_window(reading, one.logins, now) for one in accounts for reading in one.newest.values()]
        return sorted(windows, key=lambda w: (w.engine, w.logins, w.name != w.engine, w.name, w.minutes))

    def first_over(self, window: Window, percent: float) -> LimitReading | None:
        """The earliest reading of the window's present period that is at least this full."""
        found = (
            reading
            for host, folder in window.logins
            for reading in self._series[host].get((window.engine, folder, window.name, window.minutes), ())
            if abs(reading.resets_at - window.resets_at) <= SAME_RESET
            and 0 <= window.observed_at - reading.t <= window.minutes * 60
            and (reading.used_percent is None or reading.used_percent >= percent)
        )
        return min(found, key=_time_of, default=None)

    def _logins(self, t: float) -> list[_Account]:
        newest: defaultdict[tuple[str, Login], _Newest] = defaultdict(dict)
        for host, series in self._series.items():
            for (engine, folder, name, minutes), readings in series.items():
                if known := bisect_right(readings, t, key=_time_of):
                    newest[engine, Login(host, folder)][name, minutes] = readings[known - 1]
        return [_Account(engine, [login], own) for (engine, login), own in sorted(newest.items())]


def _is_same_account(one: _Account, other: _Account, now: float) -> bool:
    """deck reads no account's name. But a week resets at the same moment wherever one account is used.

    Short windows prove nothing, since their resets are often rounded to the hour.
    """
    if one.engine != other.engine:
        return False
    pairs = [
        sorted((one.newest[key], other.newest[key]), key=_time_of) for key in one.newest.keys() & other.newest
    ]
    current = [(older, newer) for older, newer in pairs if min(older.resets_at, newer.resets_at) > now]
    return any(older.minutes >= WEEK for older, _ in current) and all(_follows(*pair) for pair in current)


def _follows(older: LimitReading, newer: LimitReading) -> bool:
    # One source rounds its figures, and another does not.
    has_fallen = newer.used_percent is not None and newer.used_percent + 1 < (older.used_percent or 0)
    return older.same_period(newer) and not has_fallen


def _window(reading: LimitReading, logins: Sequence[Login], now: float) -> Window:
    used, has_reset = reading.used_percent, reading.ends_by <= now
    return Window(
        engine=reading.engine,
        name=reading.name,
        minutes=reading.minutes,
        used_percent=None if has_reset else used,
        reached=not has_reset and (used is None or used >= 100),
        has_reset=has_reset,
        resets_at=reading.resets_at,
        observed_at=reading.t,
        logins=tuple(logins),
    )


def placed(readings: Iterable[LimitReading], engine: str, folder: str) -> list[LimitReading]:
    return [replace(reading, engine=engine, folder=folder) for reading in readings]

"""What reading one origin gives the ledger."""

from collections.abc import Iterable
from typing import NamedTuple

from deck.history.spend.entries import Entry
from deck.history.spend.tables import Packed
from deck.model import events as e
from deck.model.problems import Problem
from deck.sources.repositories import locate
from deck.sources.source import Reading


class Outcome(NamedTuple):
    packed: Packed | None = None  # None if it could not be read
    problems: bytes | None = None
    gone: bool = False
    appended: bool = False


Outcomes = dict[tuple[str, str], Outcome]  # by engine and origin


def add_events(entry: Entry, events: Iterable[e.Event]) -> None:
    if profiles := entry.add(events):
        entry.place([*profiles, *locate(profiles)])  # the repository too may be gone one day


def outcome_of(entry: Entry, problems: Iterable[Problem], *, appended: bool = False) -> Outcome:
    serious = [problem for problem in problems if not problem.minor]
    return Outcome(Packed.of(entry), e.pack(serious) if serious else None, appended=appended)


def outcome_of_whole(reading: Reading) -> Outcome | None:
    """Of a reading that was made for another purpose. None if the ledger must read the origin itself."""
    if reading.more or not reading.fresh:
        return None
    try:
        add_events(entry := Entry(), reading.events)
        return outcome_of(entry, reading.problems)
    except Exception:  # the ledger's own reading reports it
        return None

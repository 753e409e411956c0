"""What reading one origin gives the ledger."""

from collections.abc import Iterable
from typing import NamedTuple

from deck.history.spend.entries import Entry
from deck.history.spend.segments import Packed, Packer
from deck.model import events as e
from deck.model.problems import Problem
from deck.sources.repositories import locate
from deck.sources.source import Reading


class Outcome(NamedTuple):
    packed: Packed | None = None  # None if it could not be read
    problems: bytes | None = None
    gone: bool = False
    appended: bool = False
    cursor: bytes | None = None  # if it is worth keeping


Outcomes = dict[tuple[str, str], Outcome]  # by engine and origin


def add_events(packer: Packer, events: Iterable[e.Event]) -> None:
    if profiles := packer.entry.add(events):
        packer.entry.place([*profiles, *locate(profiles)])  # the repository too may be gone one day
    packer.seal()


def serious_among(problems: Iterable[Problem]) -> bytes | None:
    serious = [problem for problem in problems if not problem.minor]
    return e.pack(serious) if serious else None


def outcome_of_whole(reading: Reading) -> Outcome | None:
    """Of a reading that was made for another purpose. None if the ledger must read the origin itself."""
    if reading.more or not reading.fresh:
        return None
    try:
        add_events(packer := Packer(Entry()), reading.events)
        return Outcome(packer.finish(), serious_among(reading.problems))
    except Exception:  # the ledger's own reading reports it
        return None

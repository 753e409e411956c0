"""The signals and refusals of a frame. Nothing later than the frame shows."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter

from deck.model.events import HUMAN, Refusal, Verb
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.signals import Signal
from deck.present.units import duration


@dataclass
class Pair:
    """All that one party sent to another."""

    sender: str | None
    to: str | None
    signals: int = 0
    delivered: int = 0
    read: int = 0
    failed: int = 0  # could not be sent

    @property
    def unread(self) -> int:
        return self.signals - self.read - self.failed


@dataclass
class RepeatedRefusal:
    """One agent's refusals of the same thing, by the same party."""

    refusals: list[Refusal]  # oldest first

    @property
    def last(self) -> Refusal:
        return self.refusals[-1]

    @property
    def reasons(self) -> list[str]:
        """Each different one, since grouping must hide none."""
        return list(dict.fromkeys(refusal.why for refusal in self.refusals))


def signals_in(fleet: Fleet, frame: Frame) -> list[Signal]:
    """Those from or to the frame's agents, as they then stood, oldest first."""
    agents, signals = {agent.id for agent in frame.agents()}, fleet.signals()
    so_far = signals[: bisect_right(signals, frame.t, key=attrgetter("t"))]
    return [signal.as_of(frame.t) for signal in so_far if signal.sender in agents or signal.to in agents]


def refusals_in(fleet: Fleet, frame: Frame) -> list[Refusal]:
    """Oldest first."""
    refused = (a for root in frame.roots if root.subtree.refusals for a in root.walk() if a.state.refusals)
    found = (refusal for agent in refused for refusal in fleet.refusals_of(agent.id, frame.t))
    return sorted(found, key=attrgetter("t", "agent"))


def grouped(refusals: Iterable[Refusal]) -> list[RepeatedRefusal]:
    """In the order in which each first happened."""
    groups: dict[tuple[str, str, str], RepeatedRefusal] = {}
    for refusal in refusals:
        key = refusal.agent, refusal.by, refusal.what
        groups.setdefault(key, RepeatedRefusal([])).refusals.append(refusal)
    return list(groups.values())


def pairs_of(signals: Iterable[Signal]) -> list[Pair]:
    """The busiest first."""
    pairs: dict[tuple[str | None, str | None], Pair] = {}
    for signal in signals:
        pair = pairs.setdefault((signal.sender, signal.to), Pair(signal.sender, signal.to))
        pair.signals += 1
        pair.delivered += signal.delivered_at is not None
        pair.read += signal.read_at is not None
        pair.failed += bool(signal.error)
    return sorted(pairs.values(), key=lambda pair: -pair.signals)


def is_unread(signal: Signal) -> bool:
    return signal.read_at is None and not signal.error


def progress_of(signal: Signal) -> str:
    """How far it is proven to have come, in a few words."""
    if signal.error:
        return "not sent"
    if signal.read_at is not None:
        return f"read in {duration(signal.read_at - signal.t)}"
    if signal.verb == Verb.WAKE:
        return "wake-up only"
    return "sent, unread" if signal.delivered_at is None else "delivered, unread"


def subject_of(signal: Signal) -> str:
    return signal.text or ("(encrypted)" if signal.encrypted else "")


def name_of(party: str | None, frame: Frame) -> str:
    """A sender or recipient, as a person knows it."""
    if party is None:
        return "?"
    agent = frame.get(party)
    return agent.label if agent else "you" if party == HUMAN else party

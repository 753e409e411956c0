"""Unpacks a collector's summaries, and checks another host's."""

import time

import msgspec

from deck.collector.wire import Group, WireError
from deck.hosts.intake.validation import validated
from deck.model.state import State
from deck.model.store.summary import Summary, SummaryGroup

MOST_PROBLEMS = 100

_unpack = msgspec.msgpack.Decoder(SummaryGroup).decode


def unpacked(sent: Group) -> SummaryGroup:
    try:
        group = _unpack(sent.summaries)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise WireError(f"a group does not hold summaries: {error}") from None
    if sent.profiles:
        profiles = {profile.agent: profile for profile in sent.profiles}
        for summary in group.summaries:
            summary.state.profile = profiles.get(summary.agent, summary.state.profile)
    return group


def check(group: SummaryGroup, offset: float) -> None:
    """Cleans it in place, as `validated` does. An impossible summary is emptied, and so asks for events."""
    places, now = range(len(group.origins)), time.time()
    if len(group.keys) % 8 or not all(
        s.origins and all(n in places for n in s.origins) for s in group.summaries
    ):
        raise WireError("a group of summaries is inconsistent")
    for position, summary in enumerate(group.summaries):
        if not validated([summary], offset, now):
            group.summaries[position] = Summary(summary.agent, None, 0.0, State(), [], None, (), (0,))
            group.is_inexact = True
    for origin in group.origins:
        origin.problems = validated(origin.problems[:MOST_PROBLEMS], 0, now)

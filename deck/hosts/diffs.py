"""Fetches the patches behind an agent's changes, from whichever host has them."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence

from deck.model.bodies import Body
from deck.model.events import NOWHERE, Event
from deck.model.fleet import Fleet
from deck.model.origin import Origin
from deck.model.work import FileTotal
from deck.present.review.diff import FileDiff, patch_of

Fetch = Callable[[Origin, Sequence[Event], str], Awaitable[Sequence[Body]]]  # such as `Hosts.fetch`

EVENTS_PER_FETCH = 20_000  # so that a request fits in a frame


async def fetch_diff(fleet: Fleet, fetch: Fetch, files: Sequence[FileTotal]) -> list[FileDiff]:
    """`files` are from `present.diff.changed_files`. Raises UserError if a host cannot give them."""
    bodies = await fetch_bodies(fleet, fetch, (change for file in files for change in file.changes))
    return [
        FileDiff(
            file.path, file.added, file.removed, [patch_of(one, bodies.get(one, "")) for one in file.changes]
        )
        for file in files
    ]


async def fetch_bodies(fleet: Fleet, fetch: Fetch, events: Iterable[Event]) -> dict[Event, Body]:
    """Every origin is asked at once, so it takes one round trip."""
    by_origin: defaultdict[Origin, list[Event]] = defaultdict(list)
    for event in events:
        if getattr(event, "at", NOWHERE) != NOWHERE and (origin := fleet.origin_of(event)):
            by_origin[origin].append(event)
    requests = [
        (origin, held[start : start + EVENTS_PER_FETCH])
        for origin, held in by_origin.items()
        for start in range(0, len(held), EVENTS_PER_FETCH)
    ]
    answers = await asyncio.gather(*(fetch(origin, asked, "") for origin, asked in requests))
    return {
        event: body
        for (_, asked), bodies in zip(requests, answers, strict=True)
        for event, body in zip(asked, bodies, strict=True)
    }

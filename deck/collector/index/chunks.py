"""A chunk is one reading of an origin, packed for the index and the wire, with its names and keys."""

from array import array
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar, get_args

from deck.collector.index.manifest import manifest_of
from deck.collector.wire import EVENTS_PER_BATCH
from deck.history.spend.outcomes import Outcome, outcome_of_whole
from deck.model import events as e
from deck.model.limits import LimitReading, without_repeats
from deck.model.problems import Problem
from deck.model.store.claims import Claim
from deck.sources.source import Source, SourceError, why_unreadable

T = TypeVar("T")

BLOB_LIMIT = 512 << 10
KEYS_AT_ONCE = 75_000  # a set of these takes 4.5 MB

_MASK = 0xFFFFFFFF  # a false match only brings in one origin too many
_CLAIMS = frozenset(get_args(Claim))
_LOOKED_AT = frozenset({e.Response, e.Profile, e.Statement, e.Link, e.Alias, e.Sent, e.Delivery})


class Chunk(NamedTuple):
    blobs: list[bytes]
    names: set[str]  # agents and aliases that it mentions
    keys: bytes  # of the responses and messages in it, which other origins may hold too
    manifest: bytes  # only the index needs it
    cursor: bytes
    fresh: bool
    more: bool
    problems: list[Problem]
    profiles: Sequence[e.Profile] = ()
    limits: Sequence[LimitReading] = ()
    claims: bytes = b""  # the whole key of every claim. Only the index needs them
    spend: Outcome | None = None  # for the ledger, if it would read just this


def read_chunk(
    source: Source, origin: str, cursor: bytes | None, *, for_index: bool = True, for_ledger: bool = False
) -> Chunk:
    """Raises FileNotFoundError or SourceError, and nothing else: one fault must not stop the rest."""
    try:
        reading = source.read(origin, cursor)
        e.set_origin(reading.events, e.origin_digest(origin))
        events, blobs, problems = list[e.Event](), list[bytes](), reading.problems
        for at in range(0, len(reading.events), EVENTS_PER_BATCH):
            _pack(reading.events[at : at + EVENTS_PER_BATCH], blobs, events)
        if len(events) < len(reading.events):
            message = f"a name or number in it is far too long, so {len(reading.events) - len(events)} of its"
            problems = [*problems, Problem(origin, f"{message} events are left out")]
        kept = [event for event in events if type(event) in _LOOKED_AT]
        manifest = e.pack(manifest_of(kept)) if for_index else b""
    except (FileNotFoundError, SourceError):
        raise
    except Exception as error:
        raise SourceError(why_unreadable(source, error)) from error
    names, keys = {event.agent for event in events}, array("I")
    if source.engine == e.BUS:
        parts = [part for event in kept if type(event) is e.Statement for part in event.events]
        kept += [part for part in parts if type(part) is not e.Response]
    for event in kept:
        if type(event) is e.Response:
            keys.append(event.key & _MASK)
        elif type(event) is e.Link:
            # A job's run is filed as JOB/RUN: naming the job finds it, but it does not pull in other runs.
            names.add(f"{event.parent}/{event.agent}" if event.recurring else event.parent)
        elif type(event) is e.Alias:
            names.add(event.name)
        elif (type(event) is e.Sent or type(event) is e.Delivery) and event.verb == e.Verb.MESSAGE:
            keys.append(event.key & _MASK)
    return Chunk(
        blobs=blobs,
        names=names,
        keys=keys.tobytes(),
        manifest=manifest,
        cursor=reading.cursor,
        fresh=reading.fresh,
        more=reading.more,
        problems=problems,
        limits=without_repeats(reading.limits),
        profiles=[event for event in kept if type(event) is e.Profile],
        claims=_claim_keys(events) if for_index else b"",
        spend=outcome_of_whole(reading) if for_ledger else None,
    )


def _claim_keys(events: list[Any]) -> bytes:
    return array("Q", {event.key for event in events if type(event) in _CLAIMS} - {0}).tobytes()


def _pack(events: list[e.Event], blobs: list[bytes], packed: list[e.Event]) -> None:
    """Halves a batch until it fits the wire. An event that does not fit by itself is left out."""
    with suppress(OverflowError):
        if len(blob := e.pack(events)) <= BLOB_LIMIT:
            blobs.append(blob)
            packed += events
            return
    if half := len(events) // 2:
        _pack(events[:half], blobs, packed)
        _pack(events[half:], blobs, packed)


def holders_of(keys: bytes, candidates: Sequence[tuple[T, bytes]]) -> set[T]:
    """The candidates that hold any of the keys. It takes the keys in slices, so as to need little memory."""
    wanted, found = array("I", keys), set[T]()
    for start in range(0, len(wanted) if candidates else 0, KEYS_AT_ONCE):
        some = set(wanted[start : start + KEYS_AT_ONCE])
        found.update(holder for holder, held in candidates if not some.isdisjoint(array("I", held)))
    return found

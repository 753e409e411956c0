"""Which of a segment's responses count, and their sums."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict, replace
from xxhash import xxh3_64_intdigest

from deck.history.spend.entries import Entry, unpack_entry
from deck.history.spend.segments import numbers_in, tie_of, tie_of_total
from deck.model import events as e
from deck.model.cost.sums import SPAN
from deck.model.cost.tariffs import UNKNOWN, Model, Tariff
from deck.model.state import is_as_recorded
from deck.model.store.claims import winner, winners
from deck.model.store.statements import Statements

Stretches = dict[str, list[tuple[float, float]]]  # of time, by agent

name_id = lru_cache(4096)(e.key_of)


class Stored(NamedTuple):
    """A segment, and how far to trust it."""

    id: int
    origin: int
    ties: bytes
    content: bytes
    gone: bool
    replaced: bytes | None  # the `Stretches` of a file that is gone, which a later release has read elsewhere


class Sum(NamedTuple):
    """Alike responses of one agent in one span: a row of the table `sums`, less its place and session."""

    span: int
    segment: int
    alike: int  # the same in each segment's part of the sum
    first: float
    last: float
    responses: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    unsplit: float
    cost: float
    recorded_cost: float
    unpriced_tokens: float
    gone_responses: int
    gone_tokens: float
    gone_cost: float
    id: int  # its first response's key, by which another host's copy of it is known
    copied: bool
    extras: str  # what else it was charged for, one a line
    model: int
    engine: int
    agent: int


class Count:
    """The responses that a segment counts: all that it holds, unless a rival with a lower id holds them."""

    def __init__(self, own: Stored, rivals: Sequence[Stored], tariffs: Mapping[Model, Tariff]) -> None:
        self._segment, self._tariffs = own.id, tariffs
        self._present, self._remembered = Entry(), Entry()  # from files that exist, and those that are gone
        self._gone: set[e.Response] = set()
        self.damaged: list[int] = []  # origins
        self.names: dict[int, str] = {}  # in the sums so far
        ties = set(numbers_in(own.ties)) if rivals else None
        for rival in rivals:
            if ties and rival.id < own.id:
                ties.difference_update(numbers_in(rival.ties))
        for one in (own, *rivals):
            if one.id >= own.id:
                self._take(one, ties)

    def sums(self, since: float = -inf, until: float = inf) -> Iterator[Sum]:
        """Of the responses with since <= t < until."""
        alike: defaultdict[tuple[object, ...], list[e.Response]] = defaultdict(list)
        for one in sorted(self._counted(), key=e.time_of):
            if since <= one.t < until:
                billing = one.modifiers, not one.web_searches, not one.tokens.unsplit
                alike[one.agent, one.t // SPAN, one.model, one.provider, one.copied, billing].append(one)
        for likeness, responses in alike.items():
            yield self._sum(responses, alike=xxh3_64_intdigest(e.pack(likeness)) >> 1)

    def _take(self, stored: Stored, ties: set[int] | None) -> None:
        if (entry := unpack_entry(stored.content)) is None:
            self.damaged.append(stored.origin)
            return
        responses, totals = entry.responses, entry.totals
        if ties is not None:
            responses = [one for one in responses if tie_of(one) in ties]
            totals = [pair for pair in totals if tie_of_total(pair[1]) in ties]
        if stored.gone and stored.replaced:
            replaced = msgspec.msgpack.decode(stored.replaced, type=Stretches)
            responses = [
                one
                for one in responses
                if not any(first <= one.t <= last for first, last in replaced.get(one.agent, ()))
            ]
        into = self._remembered if stored.gone else self._present
        into.responses += responses
        into.totals += totals

    def _counted(self) -> list[e.Response]:
        """A file that exists has the last word on a response's figures, though not on whose it is."""
        counted = winners(self._present.responses)
        if self._remembered.responses:
            remembered = winners(dict.fromkeys(self._remembered.responses))
            held = {one.key or one for one in counted}
            self._gone = {one for one in remembered if (one.key or one) not in held}
            owners = {one.key: one for one in remembered if one.key}
            counted = [_owned(one, owners.get(one.key)) for one in counted] + list(self._gone)
        return counted + self._increments() if self._present.totals or self._remembered.totals else counted

    def _increments(self) -> list[e.Response]:
        parts: defaultdict[tuple[float, str, int], list[e.Event]] = defaultdict(list)
        for key, total in {*self._present.totals, *self._remembered.totals}:
            parts[total.t, total.agent, key].append(total)
        stated = winners([e.Statement(*which, tuple(own)) for which, own in parts.items()])
        steps = [one for one in Statements().open(list(stated), [])[0] if type(one) is e.Response]
        present = {(one.agent, one.t) for _, one in self._present.totals}
        self._gone.update(one for one in steps if (one.agent, one.t) not in present)
        return steps

    def _sum(self, responses: list[e.Response], *, alike: int) -> Sum:
        head = responses[0]
        price = self._tariffs.get((head.provider, head.model), UNKNOWN).cost
        input = output = cache_read = cache_write = unsplit = 0.0
        dollars = recorded = unpriced = gone_tokens = gone_dollars = 0.0
        gone = 0
        for response in responses:
            tokens, cost = response.tokens, price(response)
            input += tokens.input
            output += tokens.output
            cache_read += tokens.cache_read
            cache_write += tokens.cache_write
            unsplit += tokens.unsplit
            if cost is None:
                unpriced += tokens.total
            else:
                dollars += cost
                if response.recorded_cost and is_as_recorded(cost, response.recorded_cost):
                    recorded += cost
            if self._gone and response in self._gone:
                gone += 1
                gone_tokens += tokens.total
                gone_dollars += cost or 0.0
        return Sum(
            int(head.t // SPAN), self._segment, alike, head.t, responses[-1].t, len(responses),
            input, output, cache_read, cache_write, unsplit,
            dollars, recorded, unpriced, gone, gone_tokens, gone_dollars,
            id=tie_of(head), copied=head.copied, extras=_extras(head) if unpriced else "",
            model=self._id(head.model), engine=self._id(head.agent.partition(":")[0]),
            agent=self._id(head.agent),
        )  # fmt: skip

    def _id(self, name: str) -> int:
        self.names[number := name_id(name)] = name
        return number


def _owned(present: e.Response, gone: e.Response | None) -> e.Response:
    if gone is None or gone.agent == present.agent:
        return present
    owner = winner([present, gone])
    return replace(present, agent=owner.agent, t=owner.t, copied=owner.copied)


def _extras(response: e.Response) -> str:
    modifiers = asdict(response.modifiers) if response.modifiers else {}
    stated = [f"{kind} {value}" for kind, value in modifiers.items() if value]
    return "\n".join([*stated, "web searches"] if response.web_searches else stated)

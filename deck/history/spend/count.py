"""Which of a batch's responses count, and their sums."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

from msgspec.structs import asdict, replace

from deck.history.spend.entries import ID_MASK, Entry, Workplace
from deck.model import events as e
from deck.model.cost.sums import SPAN
from deck.model.cost.tariffs import UNKNOWN, Model, Tariff
from deck.model.state import is_as_recorded
from deck.model.store.aliases import loose_names
from deck.model.store.claims import winner, winners
from deck.model.store.statements import Statements

SLACK = 1.0  # seconds by which two releases may date one response differently

name_id = lru_cache(4096)(e.key_of)


class Holder(NamedTuple):
    """An origin's entry, and how far to trust it."""

    entry: Entry
    reader: int
    read_at: float
    gone: bool


class Sum(NamedTuple):
    """Alike responses of one agent in one span: a row of the table `sums`, after its key."""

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
    place: int
    model: int
    engine: int
    session: int
    agent: int
    id: int  # its first response's key, by which another host's copy of it is known
    copied: bool
    extras: str  # what else it was charged for, one a line


class Batch:
    def __init__(self, holders: Sequence[Holder], tariffs: Mapping[Model, Tariff]) -> None:
        self._holders, self._tariffs = holders, tariffs
        self._gone: set[e.Response] = set()
        self.names: dict[int, str] = {}
        self.places: dict[int, bytes] = {}
        self._whole = Entry()
        for holder in sorted(holders, key=lambda one: not one.gone):
            for agent, link in holder.entry.parents.items():
                self._whole.parents[agent] = max(link, self._whole.parents.get(agent, link))
            for agent, (t, place) in holder.entry.places.items():
                if agent in self._whole.places:
                    self._whole.place([place.as_profile(t, agent)])
                else:
                    self._whole.places[agent] = t, place
        agents = self.agents() if self._whole.parents else set()
        self._known = {name: agent for agent in sorted(agents) for name in (agent, *loose_names(agent))}

    def sums(self, since: float = -inf, until: float = inf) -> Iterator[Sum]:
        """Of the responses with since <= t < until. A sum's id is the same in any range."""
        alike: defaultdict[tuple[object, ...], list[e.Response]] = defaultdict(list)
        for one in sorted(self._counted(), key=e.time_of):
            billing = one.modifiers, not one.web_searches, not one.tokens.unsplit
            alike[one.agent, one.t // SPAN, one.model, one.provider, one.copied, billing].append(one)
        for responses in alike.values():
            head = responses[0]
            if head.t < since or responses[-1].t >= until:
                responses = [one for one in responses if since <= one.t < until]
            if responses:
                yield self._sum(responses, head.key & ID_MASK or e.key_of(repr(head)))

    def agents(self) -> set[str]:
        return {agent for holder in self._holders for agent in holder.entry.agents()}

    def lineage(self, agent: str) -> list[str]:
        """The agent and its ancestors."""
        line = {agent: None}
        while (link := self._whole.parents.get(agent)) and (agent := self._known.get(link[1], "")):
            if agent in line:
                break
            line[agent] = None
        return list(line)

    def _counted(self) -> list[e.Response]:
        """A file that exists has the last word on a response's figures, though not on whose it is."""
        present = [one for holder in self._holders if not holder.gone for one in holder.entry.responses]
        counted = winners(present)
        if remembered := self._remembered():
            held = {one.key or one for one in counted}
            self._gone = {one for one in remembered if (one.key or one) not in held}
            owners = {one.key: one for one in remembered if one.key}
            counted = [_owned(one, owners.get(one.key)) for one in counted] + list(self._gone)
        return counted + self._increments()

    def _remembered(self) -> list[e.Response]:
        """From the files that are gone. A later release's reading of the same stretch replaces them."""
        if not any(holder.gone for holder in self._holders):
            return []
        stretches: defaultdict[str, list[tuple[int, float, float]]] = defaultdict(list)
        kept: dict[e.Response, None] = {}
        for holder in sorted(self._holders, key=lambda one: (one.gone, -one.read_at)):
            times: defaultdict[str, list[float]] = defaultdict(list)
            for one in holder.entry.responses:
                times[one.agent].append(one.t)
                if holder.gone and not any(
                    reader != holder.reader and first - SLACK <= one.t <= last + SLACK
                    for reader, first, last in stretches[one.agent]
                ):
                    kept[one] = None
            for agent, own in times.items():
                stretches[agent].append((holder.reader, min(own), max(own)))
        return winners(kept)

    def _increments(self) -> list[e.Response]:
        totals = {total for holder in self._holders for total in holder.entry.totals}
        if not totals:
            return []
        parts: defaultdict[tuple[float, str, int], list[e.Event]] = defaultdict(list)
        for key, total in totals:
            parts[total.t, total.agent, key].append(total)
        stated = winners([e.Statement(*which, tuple(own)) for which, own in parts.items()])
        steps = [one for one in Statements().open(list(stated), [])[0] if type(one) is e.Response]
        present = {(one.agent, one.t) for h in self._holders if not h.gone for _, one in h.entry.totals}
        self._gone.update(one for one in steps if (one.agent, one.t) not in present)
        return steps

    def _sum(self, responses: list[e.Response], id: int) -> Sum:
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
            head.t, responses[-1].t, len(responses), input, output, cache_read, cache_write, unsplit,
            dollars, recorded, unpriced, gone, gone_tokens, gone_dollars,
            place=self._place_id(head.agent), model=self._id(head.model),
            engine=self._id(head.agent.partition(":")[0]), session=self._id(self.lineage(head.agent)[-1]),
            agent=self._id(head.agent), id=id, copied=head.copied, extras=_extras(head) if unpriced else "",
        )  # fmt: skip

    def _id(self, name: str) -> int:
        self.names[number := name_id(name)] = name
        return number

    def _place_id(self, agent: str) -> int:
        known = self._whole.places.get(agent)
        packed = e.pack(known[1] if known else Workplace())
        self.places[number := e.key_of(packed.hex())] = packed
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

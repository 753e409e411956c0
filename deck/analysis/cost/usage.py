"""Tokens and dollars, grouped by day, model, project, engine or host."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from math import fsum
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import asdict

from deck.analysis.cost.prices import PriceBook
from deck.analysis.cost.tariffs import Tariff
from deck.collector.inventory import Inventory
from deck.model.claims import winners
from deck.model.events import TIMELESS, Event, Response, time_of
from deck.model.fleet import LOCAL, Fleet, Origin
from deck.model.frame import Frame
from deck.model.projects import Projects
from deck.model.state import Pricer, is_as_recorded
from deck.model.sums import SPAN, Sum, billing_of, merged, total_of
from deck.model.tokens import Modifiers, Tokens
from deck.sources.repositories import locate

K = TypeVar("K")

_model_of = attrgetter("provider", "model")


class Workplace(NamedTuple):
    project: str = ""
    host: str = LOCAL


@dataclass
class UsageRow:
    responses: int = 0
    unpriced_tokens: int = 0
    amounts: list[Tokens] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)
    recorded_costs: list[float] = field(default_factory=list)  # those of `costs` that engines recorded

    @property
    def tokens(self) -> Tokens:
        return total_of(self.amounts)

    @property
    def cost(self) -> float:
        """Of the responses that have a price."""
        return fsum(self.costs)

    def as_json(self) -> dict[str, Any]:
        cost = self.cost
        return {
            "responses": self.responses,
            "tokens": self.tokens.as_json(),
            "cost_usd": None if self.unpriced_tokens and not cost else round(cost, 8),
            "partial": bool(self.unpriced_tokens),
            "unpriced_tokens": self.unpriced_tokens,
            "recorded_cost_usd": round(fsum(self.recorded_costs), 8),
        }


class Usage:
    def __init__(self, by: str, places: Mapping[str, Workplace]) -> None:
        self.by, self._places = by, places
        self.rows: defaultdict[str, UsageRow] = defaultdict(UsageRow)  # under "" when the record does not say
        self.unpriced_models: set[str] = set()
        self.unpriced_extras: set[str] = set()  # which may be all that an unpriced model lacks a price for
        self.recorded_models: set[str] = set()
        self._day = cache(_day)

    def add(self, spent: Response | Sum, t: float, responses: int, cost: float | None) -> None:
        row = self.rows[self._group(spent, t)]
        row.responses += responses
        row.amounts.append(spent.tokens)
        if cost is not None:
            row.costs.append(cost)
            if is_as_recorded(cost, spent.recorded_cost):
                row.recorded_costs.append(cost)
                self.recorded_models.add(spent.model)
        elif spent.tokens.total:
            row.unpriced_tokens += spent.tokens.total
            if not spent.tokens.unsplit:
                self.unpriced_models.add(spent.model)
                self.unpriced_extras.update(_extras(spent))

    def add_responses(self, events: Iterable[Event], since: float, price: Pricer) -> None:
        for event in events:
            if type(event) is Response and event.t >= since:
                self.add(event, event.t, 1, price(event))

    def add_sums(self, sums: list[Sum], tariff: Tariff) -> None:
        """The sums are of one model, and each is `Tariff.is_even`. They are merged if that still holds."""
        for alike in _grouped(sums, lambda some: (self._group(some, some.first), billing_of(some))).values():
            for some in [together] if tariff.is_even(together := merged(alike)) else alike:
                self.add(some, some.first, some.responses, tariff.cost_of_sum(some))

    def total(self) -> UsageRow:
        rows = self.rows.values()
        return UsageRow(
            sum(row.responses for row in rows), sum(row.unpriced_tokens for row in rows),
            [row.tokens for row in rows], [row.cost for row in rows],
            [fsum(row.recorded_costs) for row in rows],
        )  # fmt: skip

    def in_order(self) -> list[tuple[str, UsageRow]]:
        """Days by date, and anything else by cost."""
        rows = sorted(self.rows.items(), key=lambda pair: pair[0])
        return rows if self.by == "day" else sorted(rows, key=lambda p: (-p[1].cost, -p[1].unpriced_tokens))

    def _group(self, spent: Response | Sum, t: float) -> str:
        match self.by:
            case "day":
                return self._day(t // SPAN) if t >= TIMELESS else ""
            case "model":
                return spent.model
            case "engine":
                return spent.agent.partition(":")[0]
        place = self._places.get(spent.agent) or Workplace()
        return place.host if self.by == "host" else place.project


def _extras(spent: Response | Sum) -> list[str]:
    modifiers = spent.modifiers or Modifiers()
    stated = [f"{kind} {value}" for kind, value in asdict(modifiers).items() if value]
    return [*stated, "web searches"] if spent.web_searches else stated


def _grouped(sums: Iterable[Sum], key: Callable[[Sum], K]) -> dict[K, list[Sum]]:
    groups: defaultdict[K, list[Sum]] = defaultdict(list)
    for some in sums:
        groups[key(some)].append(some)
    return groups


def _day(span: float) -> str:
    return date.fromtimestamp(span * SPAN).isoformat()


def usage_of_frame(fleet: Fleet, frame: Frame, by: str, since: float) -> Usage:
    places = {agent.id: Workplace(agent.project, agent.host) for agent in frame.agents()}
    usage = Usage(by, places)
    for agent in places:
        usage.add_responses(fleet.each_event_of(agent, end=frame.t), since, fleet.price)
    return usage


def usage_of_inventory(inventory: Inventory, book: PriceBook, by: str, since: float) -> Usage:
    """The same figures as from a frame. A chunk is opened only if its sums cannot be taken whole."""
    by_model = _grouped([some for one in inventory.chunks for some in one.tally.sums], _model_of)
    book.learn(by_model)
    uneven = {model for model, sums in by_model.items() if not book.tariff(*model).is_even(merged(sums))}
    whole, opened, fleet = list[Sum](), list[Event](), Fleet()
    for one in inventory.chunks:
        sums = [some for some in one.tally.sums if some.last >= since]
        simple = one.tally.summable
        for some in sums:
            if some.first < since or (
                _model_of(some) in uneven and not book.tariff(*_model_of(some)).is_even(some)
            ):
                simple = False
        if simple:
            whole += sums
        elif one.tally.summable:
            opened += inventory.events(one.chunk)
        else:
            fleet.add(Origin(LOCAL, *one.key), inventory.events(one.chunk))
    book.price(fleet)
    usage = Usage(by, _places(inventory) if by in ("project", "host") else {})
    for model, sums in _grouped(whole, _model_of).items():
        usage.add_sums(sums, book.tariff(*model))
    counted: list[Event] = [*winners([event for event in opened if type(event) is Response])]
    counted += [event for track in fleet.tracks.values() for event in track.events]
    usage.add_responses(counted, since, book.pricer)
    return usage


def _places(inventory: Inventory) -> dict[str, Workplace]:
    profiles = [profile for one in inventory.chunks for profile in one.tally.profiles]
    projects = Projects([*profiles, *locate(profiles)])
    hosts = {profile.agent: profile.host for profile in sorted(profiles, key=time_of) if profile.host}
    agents = {profile.agent for profile in profiles}
    return {agent: Workplace(projects.of(agent).name, hosts.get(agent, LOCAL)) for agent in agents}

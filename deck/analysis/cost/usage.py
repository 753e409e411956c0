"""Tokens and dollars by time, model, project, engine, host or session, from the ledgers of several hosts."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

from deck.analysis.cost.periods import PERIODS, periods_between
from deck.analysis.cost.prices import PriceBook
from deck.history.spend.count import name_id
from deck.history.spend.ledger import Ledger
from deck.history.spend.messages import Column, Contents, Notes, Prepare, Query, Rows, Tally
from deck.model.location.projects import Projects
from deck.model.problems import Problem

_COLUMNS: dict[str, Column] = {
    "model": "model", "engine": "engine", "session": "session", "agent": "agent", "project": "place",
    "host": "place",
}  # fmt: skip


class Request(NamedTuple):
    by: str  # one of PERIODS, or of _COLUMNS
    since: float = -inf
    until: float = inf
    only: tuple[tuple[str, str], ...] = ()  # groupings other than periods, each with one of its names
    most: int | None = None  # sessions or agents
    with_notes: bool = False


@dataclass
class UsageRow:
    name: str  # empty when the record does not say
    totals: Tally = field(default_factory=Tally)
    start: float = inf  # of the period, or else of its first response
    end: float = inf  # of the period
    project: str = ""  # of a session or an agent, as is `host`
    host: str = ""


@dataclass
class Usage:
    rows: list[UsageRow]  # periods by date, and anything else by cost
    notes: Notes

    @cached_property
    def total(self) -> Tally:
        total = Tally()
        for row in self.rows:
            total.add(row.totals)
        return total


def totals_json(totals: Tally) -> dict[str, Any]:
    return {
        "responses": int(totals.responses),
        "tokens": totals.tokens.as_json(),
        "cost_usd": None if totals.unpriced_tokens and not totals.cost else round(totals.cost, 8),
        "partial": bool(totals.unpriced_tokens),
        "unpriced_tokens": int(totals.unpriced_tokens),
        "recorded_cost_usd": round(totals.recorded_cost, 8),
        "gone": {
            "responses": int(totals.gone_responses),
            "tokens": int(totals.gone_tokens),
            "cost_usd": round(totals.gone_cost, 8),
        },
    }


def pricing(contents: Contents, book: PriceBook, *, with_ids: bool) -> Prepare:
    """The order that sums a ledger at this book's prices. It may block for a second."""
    book.learn(contents.models)
    return Prepare(tariffs=[(model, book.tariff(*model)) for model in contents.models], with_ids=with_ids)


class Survey:
    """What the hosts' ledgers hold. It turns a request into their queries, and their rows into one table.

    Where hosts have the same sum, the first of them counts it. `offsets` are how far their clocks are ahead.
    """

    def __init__(self, contents: Mapping[str, Contents], offsets: Mapping[str, float] | None = None) -> None:
        self.contents, self._offsets = contents, Counter(offsets or {})
        self._elsewhere = _counted_elsewhere(contents)

    @property
    def problems(self) -> list[tuple[str, Problem]]:
        found = [(host, problem) for host, own in self.contents.items() for problem in own.problems]
        return sorted(found, key=lambda pair: (pair[0], pair[1].path))

    def queries(self, request: Request) -> dict[str, Query]:
        """By host."""
        edges = [row.start for row in self._periods(request)] + [inf] if request.by in PERIODS else []
        queries = {}
        for host, own in self.contents.items():
            if own.ids and len(self._elsewhere[host]) == len(own.ids):
                continue
            offset = self._offsets[host]
            queries[host] = Query(
                by=[edge + offset for edge in edges] if edges else _COLUMNS[request.by],
                since=request.since + offset,
                until=request.until + offset,
                only=self._filters(host, request.only),
                without=self._elsewhere[host],
                most=request.most,
                with_notes=request.with_notes,
            )
        return queries

    def table(self, request: Request, replies: Mapping[str, Rows]) -> Usage:
        periods = self._periods(request) if request.by in PERIODS else []
        rows, notes = {row.name: row for row in periods}, Notes()
        for host, reply in replies.items():
            for kind in Notes.__struct_fields__:
                getattr(notes, kind).update(getattr(reply.notes, kind))
            for one in reply.rows:
                if periods:
                    periods[one.key if 0 <= one.key < len(periods) else 0].totals.add(one.totals)
                    continue
                is_placed = request.by in ("project", "host")
                name = self._name_at(host, one.place, request.by) if is_placed else one.name
                row = rows.setdefault(name, UsageRow(name))
                row.totals.add(one.totals)
                row.start = min(row.start, one.first - self._offsets[host])
                if request.by in ("session", "agent") and not row.host:
                    row.project, row.host = (self._name_at(host, one.place, by) for by in ("project", "host"))
        found = [row for row in rows.values() if row.totals.responses]
        if not periods:
            found.sort(key=lambda row: (-row.totals.cost, -row.totals.unpriced_tokens, row.name))
        return Usage(found[: request.most], notes)

    def ask(self, request: Request, ledger: Ledger) -> Usage:
        """For a survey of one ledger, in this process."""
        return self.table(request, {host: ledger.query(one) for host, one in self.queries(request).items()})

    def _periods(self, request: Request) -> list[UsageRow]:
        """The first is for responses that bear no time, and the last has no end."""
        spans = [
            (own.period[0] - self._offsets[host], own.period[1] - self._offsets[host])
            for host, own in self.contents.items()
            if own.period
        ]
        first = max(min((start for start, _ in spans), default=inf), request.since)
        last = min(max((end for _, end in spans), default=-inf), request.until)
        dated = [
            UsageRow(name, start=start, end=end)
            for name, start, end in periods_between(request.by, first, last)
        ]
        return [UsageRow("", start=-inf, end=dated[0].start if dated else inf), *dated]

    def _filters(self, host: str, only: Iterable[tuple[str, str]]) -> dict[Column, list[int]]:
        filters: dict[Column, list[int]] = {}
        for by, name in only:
            if (column := _COLUMNS[by]) == "place":
                places = filters.get(column, self.contents[host].places)
                filters[column] = [place for place in places if self._name_at(host, place, by) == name]
            else:
                filters.setdefault(column, []).append(name_id(name))
        return filters

    def _name_at(self, host: str, place: int, by: str) -> str:
        if by == "project":
            return self._projects.of(str(place)).name
        known = self.contents[host].places.get(place)
        return (known and known.host) or host

    @cached_property
    def _projects(self) -> Projects:
        places = {id: place for own in self.contents.values() for id, place in own.places.items()}
        return Projects(place.as_profile(0, str(id)) for id, place in places.items())


def _counted_elsewhere(contents: Mapping[str, Contents]) -> dict[str, list[int]]:
    best: dict[int, tuple[float, str]] = {}
    for host, own in contents.items():
        for id, weight in own.ids:
            if id not in best or weight > best[id][0]:
                best[id] = weight, host
    return {host: [id for id, _ in own.ids if best[id][1] != host] for host, own in contents.items()}

"""What a ledger is asked, and what it answers. Between hosts, these are all that travel."""

from math import inf
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from deck.history.spend.entries import Workplace
from deck.model.cost.tariffs import Model, Tariff
from deck.model.problems import Problem
from deck.model.tokens import Tokens

Column = Literal["place", "model", "engine", "session", "agent"]
Amount = Annotated[float, Meta(ge=0, le=1e30)]
Time = Annotated[float, Meta(ge=-1e12, le=1e12)]


class Tally(Struct, array_like=True, gc=False):
    """Some responses, added up. Its fields are columns of the table `sums`."""

    responses: Amount = 0
    input: Amount = 0
    output: Amount = 0
    cache_read: Amount = 0
    cache_write: Amount = 0
    unsplit: Amount = 0
    cost: Amount = 0  # of the responses that have a price
    recorded_cost: Amount = 0  # the part of it that is the engines' own figure
    unpriced_tokens: Amount = 0
    gone_responses: Amount = 0  # these three are the part that is from files that are gone
    gone_tokens: Amount = 0
    gone_cost: Amount = 0

    @property
    def tokens(self) -> Tokens:
        return Tokens(*map(int, (self.input, self.output, self.cache_read, self.cache_write, self.unsplit)))

    def add(self, other: "Tally") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class Prepare(Struct, tag=True, array_like=True):
    """Asks for the `Contents`."""

    read: bool = False  # first read whatever has changed
    tariffs: list[tuple[Model, Tariff]] | None = None  # then bring the sums up to date, at these prices
    with_ids: bool = False


class Contents(Struct, array_like=True):
    models: list[Model] = field(default_factory=list)
    places: dict[int, Workplace] = field(default_factory=dict)
    period: tuple[Time, Time] | None = None  # from about the first dated response to the last
    problems: list[Problem] = field(default_factory=list)
    ids: list[tuple[int, Amount]] = field(default_factory=list)  # each sum's, with its weight against a copy


class Query(Struct, tag=True, array_like=True):
    """Asks for the `Rows` of the responses with since <= t < until."""

    by: Column | list[float]  # a column, or the times between which each row lies
    since: float = -inf
    until: float = inf
    only: dict[Column, list[int]] = field(default_factory=dict)
    without: list[int] = field(default_factory=list)  # the ids of sums that count on another host
    most: int | None = None  # rows, the dearest first
    with_notes: bool = False


class Row(Struct, array_like=True, gc=False):
    key: int  # the column's value, or the position among the times
    name: str
    place: int  # of its first response, in a row of a column
    first: Time
    totals: Tally


class Notes(Struct, array_like=True):
    unpriced_models: set[str] = field(default_factory=set)
    unpriced_extras: set[str] = field(default_factory=set)  # which may be all that such a model lacks
    recorded_models: set[str] = field(default_factory=set)


class Rows(Struct, array_like=True):
    rows: list[Row]
    notes: Notes = field(default_factory=Notes)


LedgerOrder = Prepare | Query

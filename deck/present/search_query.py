"""A search as people type it: phrases, `field:value` terms, and a leading `-` that negates either."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from math import inf

from deck.model.problems import UserError
from deck.model.search import Condition, Kind, Terms
from deck.present.units import parse_moment, parse_span

HOST_FIELDS = ("engine", "model", "project", "branch", "file")
FLEET_FIELDS = ("status", "role", "is")  # only the fleet knows these, so they filter what the hosts find
FIELDS = (*HOST_FIELDS, *FLEET_FIELDS, "host", "since", "in")
MOST_TERMS, LONGEST_TERM = 32, 1000

_TERM = re.compile(r'(?:[^\s"]*"[^"]*"?)+\S*|\S+')
_FIELD = re.compile(r'([A-Za-z]+):(?!\s)"?(.*?)"?', re.DOTALL)


@dataclass(frozen=True)
class SearchQuery:
    terms: Terms
    hosts: tuple[Condition, ...] = ()
    fleet_filter: str = ""  # for an `AgentFilter`

    def __bool__(self) -> bool:
        return self.terms != Terms() or bool(self.hosts or self.fleet_filter)

    def covers(self, host: str) -> bool:
        name = host.casefold()
        return all(any(value in name for value in one.values) is one.wanted for one in self.hosts)


def split_terms(text: str) -> list[str]:
    """At spaces, except within quotes. A quote that is still open ends with the text."""
    return [term + '"' * (term.count('"') % 2 and term.lstrip("-")[0] == '"') for term in _TERM.findall(text)]


def parse_query(arguments: Iterable[str], now: float) -> SearchQuery:
    """Each argument is one term. Raises UserError for a term that cannot be meant."""
    phrases: dict[bool, list[str]] = {True: [], False: []}
    conditions = []
    for count, argument in enumerate(arguments, 1):
        if count > MOST_TERMS or len(argument) > LONGEST_TERM:
            raise UserError(f"a search takes at most {MOST_TERMS} terms, of {LONGEST_TERM} characters each")
        term = argument.encode(errors="replace").decode().replace("\0", " ")
        wanted = not term.startswith("-") or term.startswith("--")  # `--force` is looked for as it is
        term = term if wanted else term[1:]
        if (field := _FIELD.fullmatch(term)) and field[1].lower() in FIELDS:
            if values := tuple(filter(None, field[2].casefold().split(","))):
                conditions.append(Condition(field[1].lower(), values, wanted))
        elif phrase := term[1:-1] if len(term) > 1 and term[0] == term[-1] == '"' else term:
            phrases[wanted].append(phrase)

    def on(*fields: str) -> tuple[Condition, ...]:
        return tuple(one for one in conditions if one.field in fields)

    terms = Terms(
        phrases=tuple(dict.fromkeys(phrases[True])),
        excluded=tuple(phrases[False]),
        conditions=on(*HOST_FIELDS),
        kinds=_kinds(on("in")),
        since=max((_since(one, now) for one in on("since")), default=-inf),
    )
    filters = (f"{'' if one.wanted else '-'}{one.field}:{','.join(one.values)}" for one in on(*FLEET_FIELDS))
    return SearchQuery(terms, hosts=on("host"), fleet_filter=" ".join(filters))


def _kinds(conditions: Iterable[Condition]) -> frozenset[Kind]:
    named: dict[bool, set[Kind]] = {True: set(), False: set()}
    for condition in conditions:
        for value in condition.values:
            stem = value.removesuffix("ies").removesuffix("s")
            if not (kinds := {kind for kind in Kind if stem and kind.startswith(stem)}):
                raise UserError(f"in: takes {', '.join(Kind)}")
            named[condition.wanted] |= kinds
    return frozenset((named[True] or set(Kind)) - named[False])


def _since(condition: Condition, now: float) -> float:
    text = ",".join(condition.values)
    if not condition.wanted:
        raise UserError("since: cannot be negated")
    if (span := parse_span(text)) is not None:
        return now - span
    if (moment := parse_moment(text.upper(), now)) is None:
        raise UserError("since: takes a span such as 7d, or a date such as 2026-06-24")
    return moment


def marked_phrases(terms: Terms) -> tuple[str, ...]:
    """What to mark in a hit. With no phrase, the hits are the changes to the files that were named."""
    files = (value for one in terms.conditions if one.field == "file" and one.wanted for value in one.values)
    return terms.phrases or tuple(files)


def places_of(phrases: Iterable[str], text: str) -> list[tuple[int, int]]:
    """Where any of them lies in the text, whatever its case. In order, and with overlaps joined."""
    folded = text.casefold()
    owners: list[int] | range = range(len(text))
    if len(folded) != len(text):  # as with ß, which folds to ss
        ends = accumulate(len(character.casefold()) for character in text)
        owners = []
        for index, end in enumerate(ends):
            owners += [index] * (end - len(owners))
    patterns = [r"\s+".join(map(re.escape, phrase.casefold().split())) for phrase in phrases]
    found = (match for pattern in filter(None, patterns) for match in re.finditer(pattern, folded))
    places: list[tuple[int, int]] = []
    for start, end in sorted((owners[match.start()], owners[match.end() - 1] + 1) for match in found):
        if places and start <= places[-1][1]:
            places[-1] = places[-1][0], max(end, places[-1][1])
        else:
            places.append((start, end))
    return places

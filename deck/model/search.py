"""What a search asks of a host, and what it finds there."""

from enum import StrEnum
from math import inf

from msgspec import Struct

from deck.model.problems import Problem


class Kind(StrEnum):
    """What sort of text a hit is in, from the highest rank down."""

    TITLE = "title"
    PROMPT = "prompt"
    REPLY = "reply"
    THINKING = "thinking"
    CALL = "call"
    OUTPUT = "output"


SAID = (Kind.TITLE, Kind.PROMPT, Kind.REPLY)
RANKS = {kind: rank for rank, kind in enumerate(Kind)}


class Condition(Struct, frozen=True):
    """A `field:value,value` term. It holds if any value matches, or with `wanted` false, if none does."""

    field: str
    values: tuple[str, ...]  # case-folded
    wanted: bool = True


class Terms(Struct, frozen=True):
    phrases: tuple[str, ...] = ()  # each must occur somewhere in an agent
    excluded: tuple[str, ...] = ()  # none may
    conditions: tuple[Condition, ...] = ()  # on engine, model, project, branch and file
    kinds: frozenset[Kind] = frozenset(Kind)  # only these texts count,
    since: float = -inf  # and only from this time on
    most_agents: int | None = None
    most_hits: int | None = None  # of one phrase, in one agent


class Hit(Struct, frozen=True, array_like=True):
    t: float
    kind: Kind
    snippet: str


class Match(Struct):
    """An agent that a search found."""

    agent: str
    hits: list[Hit]  # by rank, and then by time
    label: str = ""
    project: str = ""
    branch: str = ""
    parent: str = ""
    updated: float = 0.0
    in_words: bool = False  # every phrase is in a title, a prompt or a reply
    has_more: bool = False  # it has hits beyond `Terms.most_hits`
    internal: bool = False  # the engine's housekeeping, which only repeats what others said
    host: str = ""  # set by whoever asked

    @property
    def rank(self) -> tuple[bool, float, str]:
        return self.internal or not self.in_words, -self.updated, self.agent


class Findings(Struct):
    """One part of a host's answer. A match replaces any earlier one of its agent."""

    matches: list[Match] = []
    provisional: bool = False  # from the cache alone, so each counts only if it is sent again
    done: int = 0  # of the origins that are not in the cache
    total: int = 0
    limited: bool = False  # it stopped at `Terms.most_agents`
    problems: list[Problem] = []  # what could not be searched

"""The shortest prefixes of native ids that tell agents apart."""

from collections.abc import Iterable
from itertools import pairwise, takewhile

from deck.model.agent import Agent

SHORTEST = 8


def short_ids(agents: Iterable[Agent]) -> dict[str, str]:
    """By id. Some engines' ids begin with a time, so eight characters are not always enough."""
    ordered = sorted(agents, key=lambda agent: agent.native_id)
    sizes = {agent.id: SHORTEST for agent in ordered}
    for one, other in pairwise(ordered):
        shared = sum(1 for _ in takewhile(bool, map(str.__eq__, one.native_id, other.native_id)))
        sizes[one.id], sizes[other.id] = max(sizes[one.id], shared + 1), max(SHORTEST, shared + 1)
    return {agent.id: agent.native_id[: sizes[agent.id]] for agent in ordered}

"""An agent's id, activity and spend in a few words, for the screen and for reports alike."""

import re
from collections.abc import Iterable
from itertools import pairwise, takewhile

from deck.model.agent import Agent, Totals
from deck.model.events import BUS, Role
from deck.model.text import clean
from deck.present import units

SHORTEST_ID = 8

_LINK = re.compile(r"\[([^][]+)]\([^()]*\)")
_MARKDOWN = re.compile(r"<!--.*?-->|\*\*|`+|(?:^|(?<= ))#{1,6} ")


def doing(agent: Agent) -> str:
    """What it is doing, in a few words."""
    if agent.tool and agent.status != "waiting":
        return clean(f"{agent.tool.name} {agent.tool.summary}".strip())
    if agent.status == "running":
        # Only an engine's record shows that the time between calls is its model's.
        return "running" if agent.engine == BUS or agent.role is Role.JOB else "thinking"
    if agent.rate_limit and agent.rate_limit.resets_at:
        return f"rate limited until {units.moment(agent.rate_limit.resets_at)[5:16]}"
    return clean(agent.why) if agent.status in ("waiting", "blocked", "failed") else str(agent.status)


def last_words(agent: Agent) -> str:
    """The opening of its last reply, without Markdown's marks. Empty if it has been prompted since."""
    reply = agent.state.last_reply
    if reply is None or reply.t < agent.state.prompted:
        return ""
    return without_markdown(reply.text)


def without_markdown(text: str) -> str:
    return _MARKDOWN.sub("", _LINK.sub(r"\1", clean(text))).strip()


def tokens_of(totals: Totals, agent: Agent | None = None) -> str:
    """An agent with no transcript has spent an unknown amount, not nothing."""
    if agent and agent.state.profile.self_reported and not totals.tokens:
        return ""  # it has not said
    return "?" if agent and agent.placeholder and not totals.tokens else units.count(totals.tokens)


def cost_of(totals: Totals) -> str:
    return units.dollars(totals.cost, totals.unpriced_tokens) if totals.tokens else ""


def short_ids(agents: Iterable[Agent]) -> dict[str, str]:
    """By id. Some engines' ids begin with a time, so eight characters are not always enough."""
    ordered = sorted([(agent.native_id, agent.id) for agent in agents])
    sizes = {agent: SHORTEST_ID for _, agent in ordered}
    for (native, one), (next_native, other) in pairwise(ordered):
        if native[:SHORTEST_ID] == next_native[:SHORTEST_ID]:
            shared = sum(1 for _ in takewhile(bool, map(str.__eq__, native, next_native)))
            sizes[one], sizes[other] = max(sizes[one], shared + 1), max(SHORTEST_ID, shared + 1)
    return {agent: native[: sizes[agent]] for native, agent in ordered}

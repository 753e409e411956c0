"""What a pi or omp entry spent."""

from msgspec import Struct, field

from deck.model import events as e
from deck.model.text import brief
from deck.sources.pi.records import Cost, Entry
from deck.sources.recorder import Recorder

_FAMILIES = ("openai", "anthropic", "google")
_SCOPED_TIERS = {"openai-only": {"openai": "priority"}, "claude-only": {"anthropic": "priority"}}


def entry_key(agent: Recorder, entry: Entry, part: object = "") -> int:
    """The same in a fork's copy, which keeps ids and times. Ids are short, and the first format has none."""
    return e.key_of(f"{agent.engine.name} {entry.id} {entry.timestamp or (agent.agent, agent.at)} {part}")


class Meter(Struct, array_like=True):
    tiers: dict[str, str] = field(default_factory=dict)  # the service tier that is asked of each family

    def tier_changed(self, entry: Entry) -> None:
        chosen = entry.service_tier or {}
        if isinstance(chosen, str):
            self.tiers = _SCOPED_TIERS.get(chosen) or dict.fromkeys(_FAMILIES, brief(chosen))
        else:
            self.tiers = {family: brief(chosen.get(family) or "") for family in _FAMILIES}

    def read(self, agent: Recorder, entry: Entry, model: str) -> None:
        """Spend outside a message is a side request's, such as a compaction's. `model` is the session's."""
        source = entry.message or entry
        if (usage := source.usage) is None:
            return
        tokens = usage.tokens()
        if not tokens.total:
            return
        provider, aside, model = source.provider or "", entry.message is None, source.model or model
        tier = None if aside else self.tiers.get(provider.partition("-")[0])
        fast = provider == "anthropic" and tier == "priority"  # which is how omp asks for fast mode
        cost = usage.cost.total if isinstance(usage.cost, Cost) else usage.cost
        if usage.orchestration and (extra := usage.orchestration.tokens()).total:
            share = cost and cost * extra.total / (tokens.total + extra.total)  # one cost covers both
            key = entry_key(agent, entry, "orchestration")
            agent.spend(key, model, extra, provider=provider, aside=True, recorded_cost=share)
            cost = cost and cost - (share or 0)
        agent.spend(
            entry_key(agent, entry, tokens.total), model, tokens, provider=provider, aside=aside,
            cache_write_1h=usage.cache_write_1h or (usage.cttl and usage.cttl.ephemeral1h) or 0,
            speed="fast" if fast else None, tier=None if provider == "anthropic" else tier,
            web_searches=(usage.server and usage.server.web_search) or 0, recorded_cost=cost,
        )  # fmt: skip

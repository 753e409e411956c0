"""Other names for agents. A name may be reused, so it is resolved at a time."""

from collections.abc import Container, Iterable

from deck.model.events import ANY_ENGINE, BUS, Alias, agent_id
from deck.model.store.multimap import discard_from


def loose_names(agent: str) -> tuple[str, str]:
    """What a self-reporter may call the agent."""
    return ANY_ENGINE + agent, ANY_ENGINE + agent.partition(":")[2]


def meanings(loose_name: str, engines: Iterable[str]) -> list[str]:
    """The ids that it may stand for, likeliest first."""
    name = loose_name.removeprefix(ANY_ENGINE)
    return [agent_id(BUS, name), name, *(agent_id(engine, name) for engine in sorted(engines))]


class Aliases:
    def __init__(self, agents: Container[str] = ()) -> None:
        self.engines: set[str] = set()  # of the agents
        self._agents = agents
        self._by_name: dict[str, list[Alias]] = {}
        self._by_agent: dict[str, list[str]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def add(self, alias: Alias) -> None:
        self._by_name.setdefault(alias.name, []).append(alias)
        self._by_agent.setdefault(alias.agent, []).append(alias.name)

    def remove(self, alias: Alias) -> None:
        discard_from(self._by_name, alias.name, alias)
        discard_from(self._by_agent, alias.agent, alias.name)

    def resolve(self, name: str, t: float) -> str:
        """Whoever took the name last before t, or else first after it. An unknown name stands for itself."""
        if name.startswith(ANY_ENGINE):
            ids = meanings(name, self.engines)
            return next((agent for agent in ids if agent in self._agents), ids[0])
        holders = self._by_name.get(name)
        if not holders:
            return name
        return min(holders, key=lambda alias: (alias.t > t, abs(alias.t - t), alias.agent)).agent

    def holders(self, name: str) -> list[str]:
        return [alias.agent for alias in self._by_name.get(name, ())]

    def names(self, agent: str) -> list[str]:
        return [agent, *self._by_agent.get(agent, ())]

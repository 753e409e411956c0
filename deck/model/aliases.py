"""Other names for agents. A name may be reused, so it is resolved at a time."""

from deck.model.events import Alias


class Aliases:
    def __init__(self) -> None:
        self._by_name: dict[str, list[Alias]] = {}
        self._by_agent: dict[str, list[str]] = {}

    def add(self, alias: Alias) -> None:
        self._by_name.setdefault(alias.name, []).append(alias)
        self._by_agent.setdefault(alias.agent, []).append(alias.name)

    def remove(self, alias: Alias) -> None:
        self._by_name[alias.name].remove(alias)
        self._by_agent[alias.agent].remove(alias.name)

    def resolve(self, name: str, t: float) -> str:
        """Whoever took the name last before t, or else first after it. An unknown name stands for itself."""
        holders = self._by_name.get(name)
        if not holders:
            return name
        return min(holders, key=lambda alias: (alias.t > t, abs(alias.t - t), alias.agent)).agent

    def holders(self, name: str) -> list[str]:
        return [alias.agent for alias in self._by_name.get(name, ())]

    def names(self, agent: str) -> list[str]:
        return [agent, *self._by_agent.get(agent, ())]

"""A scene's agents: their ids in the fleet, and the names that events may use."""

from deck.exchange.recording import InvalidFile
from deck.exchange.scene.format import SceneAgent
from deck.model.events import HUMAN, agent_id
from deck.model.text import brief

_THE_OPERATOR = (HUMAN, "operator", "operator-seat", "seat:operator")


class AgentNames:
    def __init__(self, agents: list[SceneAgent]) -> None:
        self.agents: dict[str, SceneAgent] = {}  # by id in the fleet
        self.parents: dict[str, str] = {}
        self._ids: dict[str, str] = {}
        self._seats = set(_THE_OPERATOR)
        for position, agent in enumerate(agents):
            if agent.id in self._ids:
                raise InvalidFile(f"agents[{position}].id: {brief(agent.id)!r} is used twice")
            self._ids[agent.id] = name = agent.id if agent.recorded else agent_id(agent.engine, agent.id)
            self.agents[name] = agent
            self._seats.update((agent.seat, agent.seat.partition("/")[0]))
        for position, agent in enumerate(agents):
            if agent.parent and not agent.recorded:
                parent = self.party(agent.parent, f"agents[{position}].parent")
                if parent != HUMAN:
                    self.parents[self._ids[agent.id]] = parent

    def party(self, name: str, place: str, *, recorded: bool = False) -> str:
        """An agent's id, or HUMAN for a seat. A real run may also name those that it does not hold."""
        if name in self._ids:
            return self._ids[name]
        if recorded:
            return name
        if name in self._seats:
            return HUMAN
        raise InvalidFile(f"{place}: unknown {place.rpartition('.')[2]} {name[:80]!r}: no agent has that id")

    def refuse_cycles(self) -> None:
        acyclic = set[str]()
        for position, agent in enumerate(self.agents):
            path: dict[str, None] = {}
            while agent in self.parents and agent not in acyclic:
                if agent in path:
                    names = [brief(self.agents[name].id, 40) for name in [*path][[*path].index(agent) :][:8]]
                    raise InvalidFile(f"agents[{position}].parent: a cycle: {' → '.join([*names, names[0]])}")
                path[agent], agent = None, self.parents[agent]
            acyclic.update(path)

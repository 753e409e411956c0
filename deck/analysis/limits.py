"""Which agents draw on a usage window, and when the limits that stopped agents reset."""

from collections.abc import Iterable
from math import inf

from deck.model.agent import Agent
from deck.model.events import Response
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.limits import SAME_RESET, Window


def draws_on(fleet: Fleet, agent: Agent, window: Window) -> bool:
    """Whether its records are in a folder that is signed in to the window's account."""
    return agent.engine == window.engine and any(
        origin.host == host and origin.name.startswith(f"{folder}/")
        for origin in fleet.origins_of(agent.id)
        for host, folder in window.logins
    )


def spenders(fleet: Fleet, frame: Frame, window: Window) -> list[tuple[Agent, int]]:
    """Each agent's own tokens in the window, most first. None are known of a window with no reset time."""
    found = [
        (agent, _tokens_since(fleet, frame, agent, window.start)) for agent in _active(fleet, frame, window)
    ]
    return sorted((pair for pair in found if pair[1]), key=lambda pair: (-pair[1], pair[0].id))


def begun_before(fleet: Fleet, frame: Frame, window: Window) -> list[str]:
    """The agents that began before the window. `spenders` leaves out those whose events are not loaded."""
    return [agent.id for agent in _active(fleet, frame, window) if agent.started <= window.start]


def _active(fleet: Fleet, frame: Frame, window: Window) -> list[Agent]:
    if not window.resets_at or window.has_reset:
        return []
    return [
        one for one in frame.agents() if one.state.updated >= window.start and draws_on(fleet, one, window)
    ]


def _tokens_since(fleet: Fleet, frame: Frame, agent: Agent, start: float) -> int:
    if agent.started > start:
        return agent.state.tokens.total
    events = fleet.events_of(agent.id, start, frame.t) if fleet.has_events(agent.id) else []
    return sum(event.tokens.total for event in events if type(event) is Response)


class Resets:
    """Finds the agents whose limit resets while deck watches. Call `update` with each live frame."""

    def __init__(self) -> None:
        self._roots: dict[str, Agent] = {}
        self._due: dict[str, float] = {}  # by agent

    @property
    def due_at(self) -> float:
        return min(self._due.values(), default=inf)

    def update(self, frame: Frame, now: float) -> list[list[Agent]]:
        """The agents that are still stopped by a limit that has now reset, in a list for each limit."""
        before, self._roots = self._roots, {root.id: root for root in frame.roots}
        for root in frame.roots:
            if before.get(root.id) is not root:  # a family that has not changed is the same object
                for agent in root.walk():
                    if (resets_at := _stopped_until(agent)) > now:
                        self._due[agent.id] = resets_at
        due = {name: self._due.pop(name) for name, t in list(self._due.items()) if t <= now}
        agents = filter(None, map(frame.get, due))
        return _by_limit(agent for agent in agents if _stopped_until(agent) == due[agent.id])


def _stopped_until(agent: Agent) -> float:
    """An agent that only waits will try again by itself."""
    return agent.rate_limit.resets_at if agent.rate_limit and agent.status != "waiting" else 0.0


def _by_limit(agents: Iterable[Agent]) -> list[list[Agent]]:
    groups: dict[tuple[str, float], list[Agent]] = {}
    for agent in sorted(agents, key=lambda agent: (agent.parent is not None, agent.id)):
        groups.setdefault((agent.engine, _stopped_until(agent) // SAME_RESET), []).append(agent)
    return list(groups.values())


def reset_words(agents: list[Agent]) -> str:
    """The words that follow the first agent's label in a notice."""
    return "can go on: its limit has reset" + (f" (and {len(agents) - 1} more can)" if agents[1:] else "")

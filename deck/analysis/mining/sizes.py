"""How deep a run went, and how many agents it spawned and how fast."""

from collections.abc import Callable
from typing import NamedTuple

from deck.analysis.mining.steps import DETACHED
from deck.analysis.mining.trail import Trail
from deck.model.agent import Agent
from deck.model.events import Role

RATE_WINDOW = 60.0


class Depth(NamedTuple):
    levels: int  # below the root; agents and calls both count
    t: float


def is_spawn(agent: Agent) -> bool:
    return not agent.state.profile.internal and agent.role is not Role.ADVISOR


def depth_of(root: Agent, trail_of: Callable[[str], Trail], within: Callable[[Agent], int]) -> Depth:
    deepest, pending = Depth(0, 0.0), [(root, 0)]
    for agent, level in pending:
        trail = trail_of(agent.id)
        if level + trail.deepest[0] > deepest.levels:
            deepest = Depth(level + trail.deepest[0], trail.deepest[1] or agent.started)
        for child in filter(is_spawn, agent.children):
            call = within(child)
            pending.append(
                (child, level + 1 + (trail.depths.get(call, 1) if call not in (0, DETACHED) else 0))
            )
    return deepest


def spawns_by_turn(root: Agent, trail: Trail) -> dict[float, list[float]]:
    """When each descendant began, by the human's prompt that came before. A long session is no explosion."""
    turns: dict[float, list[float]] = {}
    for t in sorted(agent.started for agent in root.walk() if agent is not root and is_spawn(agent)):
        turns.setdefault(trail.turn_of(t), []).append(t)
    return turns


def busiest_minute(starts: list[float]) -> list[float]:
    """Of times in order, the most that lie within one window."""
    first, best = 0, (0, 0)
    for last, t in enumerate(starts, 1):
        while t - starts[first] >= RATE_WINDOW:
            first += 1
        if last - first > best[1] - best[0]:
            best = first, last
    return starts[best[0] : best[1]]

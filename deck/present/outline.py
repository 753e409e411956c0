"""Lays a tree of agents out as rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from deck.model.agent import Agent
from deck.model.origin import LOCAL

DEEPEST_GUIDE = 12  # levels drawn; a deeper row shows its depth as a number


class FinishedGroup(NamedTuple):
    """Siblings that are folded into one row."""

    parent: Agent
    agents: list[Agent]


class Row(NamedTuple):
    agent: Agent  # for a row of finished agents, their parent
    guide: str
    open: bool | None  # None for a leaf
    finished: list[Agent] | None = None

    @property
    def key(self) -> str:
        return self.agent.id if self.finished is None else f"{self.agent.id} finished"


Shown = Callable[
    [Agent], Sequence[Agent | FinishedGroup] | None
]  # the rows under an agent; None if it is folded


def outline(roots: Sequence[Agent], shown: Shown) -> Iterator[Row]:
    stack: list[tuple[Agent | FinishedGroup, str, str, int]] = [(root, "", "", 0) for root in reversed(roots)]
    while stack:
        node, guide, indent, depth = stack.pop()
        if isinstance(node, FinishedGroup):
            yield Row(node.parent, guide, False, node.agents)
            continue
        children = shown(node) if node.children else ()
        yield Row(node, guide, children is not None if node.children else None)
        if depth >= DEEPEST_GUIDE:
            indent = f"{indent[: 3 * DEEPEST_GUIDE - 6]}{depth + 1:>5} "
        for position, child in enumerate(reversed(children or ())):
            branch, trunk = ("├─", "│  ") if position else ("└─", "   ")
            stack.append((child, indent + branch, indent + trunk, depth + 1))


def whole_outline(roots: Sequence[Agent]) -> Iterator[Row]:
    return outline(roots, lambda agent: agent.children)


def place_of(agent: Agent) -> str:
    """Its project, and its host unless that is this one: shop@ct241."""
    return agent.project if agent.host in (LOCAL, "") else f"{agent.project}@{agent.host}"

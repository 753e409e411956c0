"""Which agents the Graph view shows, and how each is labelled."""

from collections.abc import Iterable
from typing import NamedTuple

from deck.model.agent import Agent
from deck.present import units
from deck.present.graph_layout import CENTRE
from deck.widgets import cells
from deck.widgets.frames import RECENT
from deck.widgets.kit.line import Line, Span, clickable, cut, tinted, width_of
from deck.widgets.state import DeckState

MOST_NODES, MOST_CHILDREN, MOST_ENDED_ROOTS = 250, 24, 6


class Zoom(NamedTuple):
    """A slot's size in cells, and how many lines of label it holds."""

    width: int
    height: int
    lines: int


ZOOMS = (
    Zoom(32, 5, 2), Zoom(24, 4, 2), Zoom(20, 3, 2), Zoom(20, 2, 1), Zoom(14, 2, 1), Zoom(6, 2, 0),
    Zoom(4, 1, 0),
)  # fmt: skip


def shown_tree(roots: Iterable[Agent], state: DeckState, clock: float) -> dict[str, str]:
    """Each node's parent, parents first. Big subtrees and old families are folded into their tops."""
    path = {agent.id for agent in state.agent.lineage()} if state.agent else set()
    recent = clock - RECENT

    def is_current(agent: Agent) -> bool:
        return bool(agent.subtree.alive) or agent.subtree.updated > recent or agent.id in path

    def most_urgent(agents: list[Agent], count: int) -> list[Agent]:
        ranked = sorted(
            agents, key=lambda a: (a.id not in path, not a.subtree.blocked, not a.subtree.working)
        )
        return sorted(ranked[:count], key=lambda agent: (agent.started, agent.id))

    current, ended = list[Agent](), list[Agent]()
    for root in roots:
        (current if is_current(root) else ended).append(root)
    queue = most_urgent(current, MOST_NODES // 2) + ended[: max(MOST_ENDED_ROOTS - len(current), 0)]
    parents = dict.fromkeys((root.id for root in queue), CENTRE)
    for agent in queue:
        if agent.children and (agent.parent or is_current(agent) or not current):
            room = max(min(MOST_NODES - len(parents), MOST_CHILDREN), agent.id in path)
            children = most_urgent([c for c in agent.children if not c.state.profile.internal], room)
            parents.update(dict.fromkeys((child.id for child in children), agent.id))
            queue += children
    return parents


def facts_of(agent: Agent) -> Line:
    """Its model, tokens and tool."""
    model = units.badge(agent.state.model).partition("-")[0]
    tokens = units.count(agent.state.tokens.total) if agent.state.tokens.total else ""
    tool = "stale" if cells.is_stale(agent) else agent.tool.name if agent.tool else ""
    return [
        Span(f"{text} ", look)
        for text, look in ((model, "model"), (tokens, "muted"), (tool, cells.look_of(agent)))
        if text
    ]


def label_of(agent: Agent, folded: int, zoom: Zoom, state: DeckState) -> list[Line]:
    more = [Span(f" +{folded}", "accent")] if folded else []
    if folded and folded == agent.subtree.agents - 1:
        more += cells.hidden_below(agent)
    mark = cells.status_mark(agent)
    name = [*cut([mark, Span(agent.label, cells.name_look(agent))], zoom.width - 2 - width_of(more)), *more]
    lines = [name if zoom.lines else [Span(mark.text.strip(), mark.look, mark.target)]]
    if zoom.lines > 1 and (facts := facts_of(agent)):
        lines.append(tinted(cut(facts, zoom.width - 2), "faint" if cells.is_finished(agent) else ""))
    if cells.is_flashing(agent, state):
        lines[0] = tinted(lines[0], "alarm")
    elif agent.id == state.selected:
        lines[0] = tinted(lines[0], "selected bold" if zoom.lines else "reverse")
    return [clickable(line, ("select", agent.id)) for line in lines]

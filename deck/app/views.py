"""The views. Each is imported when it is first shown."""

from typing import NamedTuple


class View(NamedTuple):
    number: int
    name: str
    panel: str  # module:class, under deck.widgets
    help: str
    has_detail: bool = True  # the detail panel goes beside it, where there is room


VIEWS = [
    View(1, "tree", "tree:AgentTree", "Tree: one line an agent"),
    View(2, "waves", "waves:Waves", "Waves: a lane an agent, with time running right", has_detail=False),
    View(3, "seats", "seats:Seats", "Seats: hosts, projects and sessions, as boxes"),
    View(4, "graph", "graph:Graph", "Graph: you at the centre, calls and messages", has_detail=False),
    View(5, "signals", "signals:Signals", "Signals: sent, delivered, read, and refusals", has_detail=False),
    View(6, "insights", "insights:Insights", "Insights: what runs do, and where time goes", has_detail=False),
]


def view_named(name: str) -> View:
    return next(view for view in VIEWS if view.name == name)

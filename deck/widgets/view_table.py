"""The views. Each is imported when it is first shown."""

from typing import NamedTuple


class View(NamedTuple):
    key: str
    panel: str  # module:class, under deck.widgets.views
    help: str
    has_detail: bool = False  # the preview goes beside it, where there is room
    is_list: bool = False  # it needs few rows, so in a narrow pane the preview goes below it
    needs_events: bool = False  # of everything in range, so summaries will not do


VIEWS = {
    "tree": View("1", "tree:AgentTree", "Tree: one line an agent", has_detail=True, is_list=True),
    "waves": View("2", "waves:Waves", "Waves: a lane an agent, with time running right"),
    "seats": View("3", "seats:Seats", "Seats: hosts, projects and sessions, as boxes", has_detail=True),
    "graph": View("4", "graph:Graph", "Graph: you at the centre, calls and messages"),
    "signals": View(
        "5", "signals:Signals", "Signals: sent, delivered, read, and refusals", needs_events=True
    ),
    "insights": View(
        "6", "insights.view:Insights", "Insights: what runs do, and where time goes", needs_events=True
    ),
    "inbox": View("7", "inbox:InboxView", "Inbox: all that waits for you", has_detail=True, is_list=True),
    "spend": View("8", "spend.view:Spend", "Spend: dollars and tokens, over all history"),
}

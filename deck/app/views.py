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
]

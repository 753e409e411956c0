"""Which of Tree's columns fit in a width, and how wide each is."""

from collections.abc import Sequence
from itertools import islice

from rich.cells import cell_len

from deck.model.agent import Agent, Totals
from deck.present import units
from deck.present.outline import place_of

Columns = dict[str, int]  # widths, each with the gap before it, from left to right

MARGIN = 4  # the status mark on the left, and a space on the right
NARROW_BELOW = 48
NARROWEST_BRANCH = 9
SHORTEST_NOW, LONGEST_TITLE = 24, 72
MEASURED = 100  # families; the columns keep their widths while the list scrolls

HEADINGS = {
    "title": "AGENT", "project": "PROJECT", "branch": "BRANCH", "engine": "ENGINE", "model": "MODEL",
    "now": "NOW", "age": "", "context": "CTX", "changes": "CHANGES", "tokens": "TOKENS", "spark": "",
    "cost": "COST",
}  # fmt: skip
FIGURES = {"age": 6, "context": 5, "changes": 12, "tokens": 7, "spark": 7, "cost": 9}  # aligned right
_BY_PRIORITY = (
    "age", "project", "cost", "changes", "context", "engine", "branch", "tokens", "spark", "model",
)  # fmt: skip


def columns_for(width: int, roots: Sequence[Agent], totals: Totals, *, sort: str) -> Columns:
    """The title and NOW get their room first. The column that is sorted by never leaves."""
    if width < NARROW_BELOW:
        name, size = (sort, FIGURES[sort]) if sort in FIGURES else ("brief", 7)
        return {"title": width - MARGIN - size, name: size}
    wanted = FIGURES | _measure(roots[:MEASURED], longest=min(max(width // 12, 10), 24))
    columns = {sort: FIGURES[sort]} if sort in FIGURES else {}
    for_words = max(46 + (width - 80) // 2, width // 2 - 4)
    titles = _room_for_titles(roots)
    for_words = min(for_words, titles + SHORTEST_NOW)
    is_empty = {"spark": not totals.working, "changes": not totals.changes}
    for name in _BY_PRIORITY:
        if name in columns or is_empty.get(name):
            continue
        spare = width - MARGIN - for_words - sum(columns.values())
        if spare < min(wanted[name], NARROWEST_BRANCH if name == "branch" else width):
            break
        columns[name] = min(wanted[name], spare)
    room = width - MARGIN - sum(columns.values())
    columns["title"] = min(room * 2 // 3, titles)
    columns["now"] = room - columns["title"]
    return {name: columns[name] for name in HEADINGS if name in columns}


def _room_for_titles(roots: Sequence[Agent]) -> int:
    """In steps, so that a new agent seldom moves the columns."""
    agents = list(islice((agent for root in roots for agent in root.walk()), MEASURED + 1))
    if len(agents) > MEASURED:
        return LONGEST_TITLE
    longest = max((cell_len(agent.label) + 3 * _depth(agent) for agent in agents), default=0)
    return min((longest + 15) // 8 * 8, LONGEST_TITLE)


def _depth(agent: Agent) -> int:
    return 1 + _depth(agent.parent) if agent.parent else 0


def _measure(roots: Sequence[Agent], longest: int) -> Columns:
    texts = {
        "project": {place_of(root) for root in roots},
        "branch": {root.branch for root in roots},
        "engine": {root.engine for root in roots},
        "model": set(map(units.badge, {root.state.model for root in roots})),
    }
    return {
        name: 1 + min(max(map(cell_len, {HEADINGS[name], *found})), longest) for name, found in texts.items()
    }

"""The rows of the tree, with their folds and a cursor. Views that list agents share it."""

from collections.abc import Callable, Sequence
from datetime import date

from textual import events

from deck.model.agent import Agent
from deck.present import units
from deck.present.outline import FinishedGroup, Row, outline
from deck.widgets.actions import bindings
from deck.widgets.cells import is_finished
from deck.widgets.frames import RECENT
from deck.widgets.messages import Select
from deck.widgets.panel import ScrollPanel
from deck.widgets.state import DeckState

LINGER = 60.0  # a child that has finished stays in view for this long
FEWEST_FOLDED = 3
MOST_OPEN_HISTORY = 3  # with no more roots than this, even old ones start unfolded


class Rows:
    def __init__(self, state: DeckState, select: Callable[[str], object], *, fold_finished: bool) -> None:
        """`select` is told the agent to which the cursor has moved."""
        self.state, self._select, self._fold_finished = state, select, fold_finished
        self.cursor = self.top = 0
        self.version = 0  # rises whenever the rows are built anew
        self._rows: list[Row | Agent] = []  # a folded root stands for its own row, which is made when shown
        self._roots: list[Agent] = []  # of each row
        self._history_from = 0  # the index of the first row that comes under a day's heading
        self.page = 1  # how many rows were last in view
        self._folds: dict[str, bool] = {}  # the user's choices: is it open?
        self._made_for: tuple[int, int, str] | None = None
        self._fold_changes = 0
        self._key: str | None = None  # of the row under the cursor
        self._selected: str | None = None  # the agent under the cursor
        self._last_seen: str | None = None  # of the state's selection, which follows a moment later
        self._follow = True
        self._at_top = state.selected is None  # nobody has chosen yet, and history may still arrive above
        self._path: set[str] = set()  # the selected agent and its ancestors
        self._above: set[str] = set()  # its ancestors alone
        self._opened = ""  # a root that starts unfolded, for being of the selected family
        self._always = False  # every family starts unfolded

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Row:
        row = self._rows[index]
        return row if isinstance(row, Row) else Row(row, "", False if row.children else None)

    @property
    def current(self) -> Row | None:
        return self[self.cursor] if self._rows else None

    def is_current(self, row: Row) -> bool:
        return row.agent.id == self.state.selected and row.key == self[self.cursor].key

    def update(self) -> None:
        """Bring the rows and the cursor up to date."""
        state, offset = self.state, self.cursor - self.top
        chosen_elsewhere = state.selected not in (self._selected, self._last_seen)
        self._last_seen = state.selected
        if chosen_elsewhere:
            self.hold()
            self._key, self._selected, self._follow = state.selected, state.selected, True
            for ancestor in agent.lineage()[:-1] if (agent := state.agent) else ():
                self._folds.pop(ancestor.id, None)
        self._opened = "" if self._fold_finished or not state.agent else state.agent.root.id
        made_for = state.revision, self._fold_changes, self._opened
        if chosen_elsewhere or self._made_for != made_for:
            self._made_for = made_for
            self.version += 1
            self._build()
            if not chosen_elsewhere:
                self.top = self.cursor - offset  # the cursor stays where it is on the screen
        if self._at_top and self._rows:
            self._point_at(0)
            self._at_top = state.hosts is not None and not state.hosts.complete

    def day_of(self, index: int) -> date | None:
        """When its family ended, for a row of history in the usual order."""
        return units.day_of(self._roots[index].subtree.updated) if index >= self._history_from else None

    def visible(self, height: int, *, by_day: bool = False) -> range:
        """Scrolls so that the cursor shows. With `by_day`, each day in view takes a line for its heading."""

        def fitting(indices: range) -> int:
            days = set[date | None]()
            for count, index in enumerate(indices):
                days.add(self.day_of(index) if by_day else None)
                if count + 1 + len(days) - (None in days) > height:
                    return count
            return len(indices)

        def top_for(last: int) -> int:
            return last + 1 - fitting(range(last, -1, -1))

        if self._follow and self._rows:
            self.top = min(max(self.top, top_for(self.cursor)), self.cursor)
        self.top = max(min(self.top, top_for(len(self) - 1)), 0)
        self.page = fitting(range(self.top, len(self)))
        return range(self.top, self.top + self.page)

    def family(self) -> range:
        """The rows of the family that the cursor is in."""
        root, first, end = self._roots[self.cursor], self.cursor, self.cursor
        while first and self._roots[first - 1] is root:
            first -= 1
        while end < len(self) and self._roots[end] is root:
            end += 1
        return range(first, end)

    def visible_of(self, part: range, height: int) -> range:
        """As `visible`, of those rows alone."""
        if self._follow:
            self.top = min(max(self.top, self.cursor - height + 1), self.cursor)
        self.top, self.page = max(min(self.top, part.stop - height), part.start), height
        return range(self.top, min(self.top + height, part.stop))

    def out_of_view(self, visible: range, part: range | None = None) -> str:
        part = part or range(len(self))
        counts = (("↑", visible.start - part.start), ("↓", part.stop - visible.stop))
        return " ".join(f"{arrow}{count:,}" for arrow, count in counts if count)

    def hold(self) -> None:
        """From now on the cursor stays with its agent."""
        self._at_top = False

    def move(self, lines: int) -> None:
        self.hold()
        if self._rows:
            self._point_at(min(max(self.cursor + lines, 0), len(self) - 1))

    def scroll(self, lines: int) -> None:
        self.hold()
        self.top, self._follow = self.top + lines, False

    def unfold(self) -> None:
        if (row := self.current) and row.open is False:
            self.set_fold(row.key, True)
        elif row and row.open:
            self.move(1)

    def fold(self) -> None:
        if (row := self.current) and row.open:
            self.set_fold(row.key, False)
        elif row and (parent := row.agent if row.finished else row.agent.parent):
            self._point_at(self._find(parent.id) or 0)

    def set_fold(self, key: str, is_open: bool) -> None:
        self.hold()
        self._folds[key] = is_open
        if not is_open:
            self._folds.pop(f"{key} finished", None)
            if (agent := self.state.agent) and any(one.id == key for one in agent.lineage()):
                self._key = self._selected = key
                self._select(key)
        self._fold_changes += 1

    def _point_at(self, index: int) -> None:
        self.cursor, self._follow, row = index, True, self[index]
        self._key, self._selected = row.key, row.agent.id
        if row.agent.id != self.state.selected:
            self._select(row.agent.id)

    def _build(self) -> None:
        state, agent = self.state, self.state.agent
        path = agent.lineage() if agent else []
        self._above = {one.id for one in path[:-1]}
        self._path = {one.id for one in path}
        always = len(state.roots) <= MOST_OPEN_HISTORY or state.kept is not None
        recent, special = state.clock - RECENT, self._folds.keys() | self._above | {self._opened}
        self._always, self._rows, self._roots = always, [], []
        history = state.past_roots
        for root in state.roots:
            if root.children and (
                always or root.subtree.updated > recent or root.subtree.alive or root.id in special
            ):
                self._rows += outline([root], self._shown)
                self._roots += [root] * (len(self._rows) - len(self._roots))
            else:
                self._rows.append(root)
                self._roots.append(root)
        self._history_from = self._roots.index(history[0]) if history else len(self._rows)
        found = self._find(self._key) if self._key else None
        nearest = max(min(self.cursor, len(self) - 1), 0)
        is_yet_to_come = agent is None and state.selected and state.present.get(state.selected)
        if found is not None:
            self.cursor = found
        elif is_yet_to_come or not self._rows:
            self.cursor = nearest  # it stays selected, for when it shows again
        else:
            own_row = self._find(state.selected or "")
            self._point_at(nearest if own_row is None else own_row)

    def _find(self, key: str) -> int | None:
        agent = self.state.frame.get(key.removesuffix(" finished"))
        if agent is None:
            return None
        rows, root = self._rows, agent.root
        for index, row in enumerate(rows):
            if row is root or (type(row) is Row and row.agent is agent and row.key == key):
                return index if row is not root or root is agent else None
        return None

    def _shown(self, agent: Agent) -> Sequence[Agent | FinishedGroup] | None:
        state = self.state
        settled = state.clock - (LINGER if agent.parent else RECENT)
        busy = bool(agent.subtree.alive) or agent.subtree.updated > settled
        by_default = (
            busy
            or self._always
            or (not self._fold_finished and bool(agent.parent))
            or agent.id in self._above
            or agent.id == self._opened
        )
        if not self._folds.get(agent.id, by_default):
            return None
        children = state.children_of(agent)
        if state.kept is not None or self._folds.get(f"{agent.id} finished"):
            return children
        # The user opened an ended family to see its children, so fold only the engine's internal agents.
        crowded = self._fold_finished and bool(agent.subtree.alive)
        finished = [one for one in children if one.id not in self._path and self._can_fold_away(one, crowded)]
        if len(finished) < FEWEST_FOLDED:
            finished = [child for child in finished if child.state.profile.internal]
        folded = {child.id for child in finished}
        rest: list[Agent | FinishedGroup] = [child for child in children if child.id not in folded]
        return [*rest, FinishedGroup(agent, finished)] if finished else rest

    def _can_fold_away(self, child: Agent, crowded: bool) -> bool:
        if not is_finished(child) or child.subtree.failed:
            return False
        return child.state.profile.internal or (crowded and child.subtree.updated < self.state.clock - LINGER)


class RowPanel(ScrollPanel):
    BINDINGS = bindings("left", "right")

    def __init__(self, state: DeckState, *, fold_finished: bool = True) -> None:
        super().__init__(state)
        self.rows = Rows(
            state, lambda agent_id: self.post_message(Select(agent_id)), fold_finished=fold_finished
        )

    def prepare(self) -> None:
        self.rows.update()

    def on_hide(self, event: events.Hide) -> None:
        self.rows.hold()

    def move(self, lines: int) -> None:
        self.rows.move(lines)

    def scroll_lines(self, lines: int) -> None:
        self.rows.scroll(lines)

    def action_page_up(self) -> None:
        self.move(-max(self.rows.page - 1, 1))

    def action_page_down(self) -> None:
        self.move(max(self.rows.page - 1, 1))

    def action_left(self) -> None:
        self.rows.fold()

    def action_right(self) -> None:
        self.rows.unfold()

    def action_fold(self, key: str) -> None:
        self.rows.set_fold(key, False)

    def action_unfold(self, key: str) -> None:
        self.rows.set_fold(key, True)

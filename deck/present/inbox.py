"""The inbox: what waits for the user, most urgent first."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from deck.model.agent import Agent
from deck.model.frame import Frame
from deck.present.inbox_items import InboxItem, ItemKind, items_of

MOST_MOVED = 200  # items that are moved one by one; for more, sorting is quicker

_RANKS = {kind: rank for rank, kind in enumerate(ItemKind)}


class SeenMark(NamedTuple):
    """What the user last said of an agent's item. A remote clock's offset varies, so the id counts first."""

    item: str
    until: float
    seen: bool


@dataclass
class SeenMarks:
    start: float = -inf  # whatever is older counts as seen
    by_agent: dict[str, SeenMark] = field(default_factory=dict)
    revision: int = 0

    def is_seen(self, item: InboxItem) -> bool:
        if not item.can_be_seen:
            return False
        mark = self.by_agent.get(item.agent.id)
        if mark and (mark.item == item.id or (mark.seen and item.since <= mark.until)):
            return mark.seen
        return item.since < self.start and not item.is_prompt

    def update(self, marks: dict[str, SeenMark]) -> None:
        self.by_agent.update(marks)
        self.revision += 1


def marks_for(items: Iterable[InboxItem], *, seen: bool) -> dict[str, SeenMark]:
    return {item.agent.id: SeenMark(item.id, item.since, seen) for item in items if item.can_be_seen}


_Order = Callable[[InboxItem], tuple[int, float, str]]


class Inbox:
    """A family is looked at only when it has changed, and only its items are moved."""

    def __init__(self, marks: SeenMarks | None = None, *, prompts_only: bool = False) -> None:
        self.marks, self._prompts_only = marks or SeenMarks(), prompts_only
        self.revision = 0  # rises when the lists change
        self.needs_you: list[InboxItem] = []  # longest wait first, within each kind
        self.to_review: list[InboxItem] = []  # newest first, within each kind
        self.seen: list[InboxItem] = []  # newest first
        self.prompt_ids: set[str] = set()  # seen or not
        self._roots: list[Agent] = []
        self._root_set: set[Agent] = set()
        self._families: dict[Agent, list[InboxItem]] = {}
        self._by_agent: dict[str, InboxItem] = {}
        self._marked: tuple[SeenMarks, int] = (self.marks, -1)

    @classmethod
    def of(cls, frame: Frame, marks: SeenMarks | None = None) -> "Inbox":
        inbox = cls(marks)
        inbox.update(frame)
        return inbox

    @property
    def items(self) -> list[InboxItem]:
        return self.needs_you + self.to_review

    def cleared_until(self, now: float) -> float:
        """When the oldest unseen result arose."""
        return min((item.since for item in self.to_review), default=now)

    def item_of(self, agent_id: str | None) -> InboxItem | None:
        """Seen or not."""
        return self._by_agent.get(agent_id or "")

    def has_news_of(self, root: Agent) -> bool:
        """Whether its family has an unseen item. It needs no `update`."""
        return any(not self.marks.is_seen(item) for item in items_of(root))

    def next_prompt(self, agent_id: str | None) -> InboxItem | None:
        """The one after this agent's, or else the first."""
        ids = [item.agent.id for item in self.needs_you]
        after = ids.index(agent_id) + 1 if agent_id in ids else 0
        return self.needs_you[after % len(ids)] if ids else None

    def update(self, frame: Frame) -> None:
        gone, new = self._compare(frame.roots)
        for item in gone:
            del self._by_agent[item.agent.id]
            self.prompt_ids.discard(item.id)
        self._by_agent.update((item.agent.id, item) for item in new)
        self.prompt_ids.update(item.id for item in new if item.is_prompt)
        are_marks_new = self._marked[0] is not self.marks or self._marked[1] != self.marks.revision
        if are_marks_new or len(gone) + len(new) > MOST_MOVED:
            self._marked = self.marks, self.marks.revision
            self._sort()
        elif gone or new:
            self._move(gone, new)
        else:
            return
        self.revision += 1

    def _compare(self, roots: list[Agent]) -> tuple[list[InboxItem], list[InboxItem]]:
        """The items that have gone, and the new ones. A family that has not changed is the same object."""
        if roots is self._roots:
            return [], []
        before, current = self._root_set, set(roots)
        self._roots, self._root_set = roots, current
        gone = [item for root in before - current for item in self._families.pop(root)]
        new: list[InboxItem] = []
        for root in current - before:
            self._families[root] = [i for i in items_of(root) if i.is_prompt or not self._prompts_only]
            new += self._families[root]
        return gone, new

    def _list_of(self, item: InboxItem) -> tuple[list[InboxItem], _Order]:
        if self.marks.is_seen(item):
            return self.seen, _newest_first
        return (self.needs_you, _longest_wait_first) if item.is_prompt else (self.to_review, _by_kind)

    def _move(self, gone: list[InboxItem], new: list[InboxItem]) -> None:
        for item in gone:
            items, order = self._list_of(item)
            del items[bisect_left(items, order(item), key=order)]
        for item in new:
            items, order = self._list_of(item)
            insort(items, item, key=order)

    def _sort(self) -> None:
        self.needs_you, self.to_review, self.seen = [], [], []
        for item in self._by_agent.values():
            self._list_of(item)[0].append(item)
        self.needs_you.sort(key=_longest_wait_first)
        self.to_review.sort(key=_by_kind)
        self.seen.sort(key=_newest_first)


def _longest_wait_first(item: InboxItem) -> tuple[int, float, str]:
    return _RANKS[item.kind], item.since, item.agent.id


def _by_kind(item: InboxItem) -> tuple[int, float, str]:
    return _RANKS[item.kind], -item.since, item.agent.id


def _newest_first(item: InboxItem) -> tuple[int, float, str]:
    return 0, -item.since, item.agent.id

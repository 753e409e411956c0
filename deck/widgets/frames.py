"""What the screen shows of the fleet: its frames within the range, their roots in order, and the ledger."""

from collections.abc import Callable
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple

from deck.model.agent import Agent, oldest_first, pinned_first
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.present.agent_filter import AgentFilter
from deck.present.inbox import Inbox
from deck.present.targets import narrow

RECENT = 600.0  # a family that has ended keeps its place for this long, so that rows do not jump
REORDER_EVERY = 60.0  # seconds

SORTS: dict[str, Callable[[Agent], Any]] = {
    "start": attrgetter("started"),
    "activity": lambda agent: -agent.subtree.updated,
    "tokens": lambda agent: -agent.subtree.tokens,
    "cost": lambda agent: -agent.subtree.cost,
    "context": lambda agent: (-(agent.context_share or 0), -agent.state.context),
    "changes": lambda agent: (-agent.subtree.added - agent.subtree.removed, -agent.subtree.changes),
    "name": lambda agent: agent.label.casefold(),
}


class Range(NamedTuple):
    """Which families are shown. The fields are the state's reactives of the same names."""

    window: float
    hit_agent: str | None
    inbox_start: float


class Frames:
    """Each part is worked out again only when what it depends on has changed."""

    def __init__(
        self, fleet: Fleet, *, targets: tuple[str, ...], span: tuple[float, float] | None, outcome_at: float
    ) -> None:
        """`outcome_at` is the clock by which the end of a recording is judged, if it is later."""
        self._fleet, self._targets, self._span, self._outcome_at = fleet, targets, span, outcome_at
        self.present = self.at_playhead = self._for_inbox = fleet.frame_at(-inf)
        self.inbox = Inbox(prompts_only=span is not None)
        self.ledger = fleet.ledger
        self.roots: list[Agent] = []
        self.current_roots = 0  # how many of `roots` are at work, or lately were
        self.kept: set[str] | None = None
        self.reorder_at = inf
        self._range = Range(inf, None, inf)
        self._fleet_revision, self._made_at = -1, -inf  # of `present`
        self._tails_revision = 0  # that a narrowed ledger was made at
        self._made_for: tuple[object, ...] = ()

    @property
    def lacks_news(self) -> bool:
        return self._fleet_revision != self._fleet.revision

    def update_present(self, now: float, shown: Range) -> None:
        is_valid = self.present.clock <= now < self.present.valid_until
        if self.lacks_news or shown != self._range or not is_valid:
            self._fleet_revision, self._range, self._made_at = self._fleet.revision, shown, now
            everything = self._fleet.live(max(now, self._outcome_at))
            self.present = self._for_inbox = self._in_range(everything, now)
            if shown.inbox_start < now - shown.window and not self._targets:
                self._for_inbox = everything.since(shown.inbox_start, or_pinned=True)
        self.present.clock = now

    def update_playhead(
        self,
        t: float | None,
        now: float,
        *,
        query: AgentFilter,
        sort: str,
        subtree: str | None,
        selected: str | None,
    ) -> bool:
        """Returns whether the frame or its roots have changed. `t` is None while live."""
        present_key = (self._fleet_revision, self._range, self._made_at)
        made_for = (present_key, t, query, sort, subtree, self.inbox.marks.revision)
        if made_for == self._made_for and (t is not None or now < self.reorder_at):
            return False
        self._made_for = made_for
        # The end of a recording shows how it came out, which may have been seen only later.
        if t is None or (self._span and t >= self._span[1]):
            self.at_playhead = self.present
        else:
            self.at_playhead = self._in_range(self._fleet.frame_at(t), now)
        self._order_roots(query, sort, selected)
        self._narrow_ledger(subtree)
        return True

    def update_inbox(self) -> None:
        """It is of the present. In a recording, it is of the playhead."""
        self.inbox.update(self.at_playhead if self._span else self._for_inbox)

    def _in_range(self, frame: Frame, now: float) -> Frame:
        window, hit_agent, _ = self._range
        if self._targets:
            return narrow(frame, self._fleet, self._targets, strict=False)
        if self._span or window == inf:
            return frame
        hit = frame.get(hit_agent) if hit_agent else None
        return frame.since(now - window, or_pinned=True, or_root=hit.root.id if hit else "")

    def _order_roots(self, query: AgentFilter, sort: str, selected: str | None) -> None:
        frame = self.at_playhead
        self.kept = query.kept(frame.roots) if query else None
        roots = frame.roots if self.kept is None else [r for r in frame.roots if r.id in self.kept]
        if not query.shows_hidden:
            roots = [root for root in roots if not root.preference.hidden or self.inbox.has_news_of(root)]
        self.reorder_at = frame.clock + REORDER_EVERY
        if sort != "start":
            self.roots = pinned_first(sorted(roots, key=SORTS[sort]))
            return
        # Those at work come oldest first, so a new one pushes none down. History follows, newest first.
        recent, agent = frame.clock - RECENT, frame.get(selected) if selected else None
        was_current = agent and any(root.id == agent.root.id for root in self.roots[: self.current_roots])
        held = agent.root.id if agent and was_current else ""
        current = [
            r
            for r in roots
            if r.subtree.alive or r.subtree.updated > recent or r.id == held or r.preference.pinned
        ]
        ids = {root.id for root in current}
        ended = sorted([r for r in roots if r.id not in ids], key=attrgetter("subtree.updated"), reverse=True)
        self.roots, self.current_roots = pinned_first(oldest_first(current)) + ended, len(current)

    def _narrow_ledger(self, subtree: str | None) -> None:
        fleet, agents = self._fleet, None
        top = self.present.get(subtree) if subtree else None
        if top or self._targets:
            roots = [top] if top else self.present.roots
            agents = frozenset(agent.id for root in roots for agent in root.walk())
        is_trimmed, self._tails_revision = self._tails_revision != fleet.tails.revision, fleet.tails.revision
        if agents != self.ledger.agents or (agents is not None and is_trimmed):
            if self.ledger.agents is not None:
                fleet.listeners.remove(self.ledger.change)
            self.ledger = fleet.ledger if agents is None else fleet.ledger.of(agents)
            if agents is not None:
                fleet.listeners.append(self.ledger.change)

"""The inbox: what waits for the user, most urgent first. An agent has at most one item."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from math import inf
from operator import is_
from typing import Any, NamedTuple

from deck.model.agent import Agent
from deck.model.events import Reply, key_of
from deck.model.frame import Frame
from deck.model.prompts import asked_call, likely_choices, prompt_id
from deck.model.status import BROKEN, PromptKind, Status
from deck.model.text import brief
from deck.present import units

TO_REVIEW = "◆"  # its glyph


class ItemKind(StrEnum):
    """From the most urgent to the least. The first five are the kinds of prompt."""

    PERMISSION = "permission"
    QUESTION = "question"
    PLAN = "plan"
    TRUST = "trust"
    OTHER = "other"
    ASKED = "asked"  # in prose, so it is inferred
    FAILED = "failed"
    FINISHED = "finished"


_RANKS = {kind: rank for rank, kind in enumerate(ItemKind)}


class Item(NamedTuple):
    id: str  # of this very prompt or result
    agent: Agent
    kind: ItemKind
    since: float
    text: str

    @property
    def is_prompt(self) -> bool:
        return self.agent.asks is not None

    @property
    def can_be_seen(self) -> bool:
        """A prompt that holds up its agent stays until it is answered."""
        return self.agent.status is not Status.BLOCKED

    @property
    def certain(self) -> bool:
        return self.agent.certain and self.kind is not ItemKind.ASKED


class Mark(NamedTuple):
    """What the user last said of an agent's item. A remote clock's offset varies, so the id counts first."""

    item: str
    until: float
    seen: bool


@dataclass
class Marks:
    start: float = -inf  # whatever is older counts as seen
    by_agent: dict[str, Mark] = field(default_factory=dict)
    revision: int = 0

    def is_seen(self, item: Item) -> bool:
        if not item.can_be_seen:
            return False
        mark = self.by_agent.get(item.agent.id)
        if mark and (mark.item == item.id or (mark.seen and item.since <= mark.until)):
            return mark.seen
        return item.since < self.start and not item.is_prompt

    def update(self, marks: dict[str, Mark]) -> None:
        self.by_agent.update(marks)
        self.revision += 1


def marks_for(items: Iterable[Item], *, seen: bool) -> dict[str, Mark]:
    return {item.agent.id: Mark(item.id, item.since, seen) for item in items if item.can_be_seen}


class Inbox:
    """A family is looked at only when it has changed, and the lists are sorted only when an item has."""

    def __init__(self, marks: Marks | None = None, *, prompts_only: bool = False) -> None:
        self.marks, self._prompts_only = marks or Marks(), prompts_only
        self.revision = 0  # rises when the lists change
        self.needs_you: list[Item] = []  # longest wait first, within each kind
        self.to_review: list[Item] = []  # newest first, within each kind
        self.seen: list[Item] = []  # newest first
        self._roots: list[Agent] = []
        self._families: dict[Agent, list[Item]] = {}
        self._by_agent: dict[str, Item] = {}
        self._marked: tuple[Marks, int] = (self.marks, -1)

    @classmethod
    def of(cls, frame: Frame, marks: Marks | None = None) -> "Inbox":
        inbox = cls(marks)
        inbox.update(frame)
        return inbox

    @property
    def items(self) -> list[Item]:
        return self.needs_you + self.to_review

    def item_of(self, agent_id: str | None) -> Item | None:
        """Seen or not."""
        return self._by_agent.get(agent_id or "")

    def next_prompt(self, agent_id: str | None) -> Item | None:
        """The one after this agent's, or else the first."""
        ids = [item.agent.id for item in self.needs_you]
        after = ids.index(agent_id) + 1 if agent_id in ids else 0
        return self.needs_you[after % len(ids)] if ids else None

    def update(self, frame: Frame) -> None:
        changed = self._update_families(frame.roots)
        if changed or self._marked[0] is not self.marks or self._marked[1] != self.marks.revision:
            self._marked = self.marks, self.marks.revision
            self._sort()
            self.revision += 1

    def _update_families(self, roots: list[Agent]) -> bool:
        """A family that has not changed is the same object as before."""
        if len(roots) == len(self._roots) and all(map(is_, roots, self._roots)):
            return False
        self._roots, current, changed = roots, set(roots), False
        for root in self._families.keys() - current:
            for item in self._families.pop(root):
                self._by_agent.pop(item.agent.id, None)
                changed = True
        for root in current - self._families.keys():
            items = self._families[root] = [
                i for i in items_of(root) if i.is_prompt or not self._prompts_only
            ]
            self._by_agent.update((item.agent.id, item) for item in items)
            changed = changed or bool(items)
        return changed

    def _sort(self) -> None:
        self.needs_you, self.to_review, self.seen = [], [], []
        for item in self._by_agent.values():
            unseen = self.needs_you if item.is_prompt else self.to_review
            (self.seen if self.marks.is_seen(item) else unseen).append(item)
        self.needs_you.sort(key=lambda item: (_RANKS[item.kind], item.since, item.id))
        self.to_review.sort(key=lambda item: (_RANKS[item.kind], -item.since, item.id))
        self.seen.sort(key=lambda item: (-item.since, item.id))


def items_of(root: Agent) -> Iterator[Item]:
    """Any agent may ask. A subagent's result or failure goes to its parent, and so is no item."""
    for agent in root.walk():
        if agent.asks:
            yield prompt_item(agent)
        elif (agent is root or (agent.parent is root and root.placeholder)) and (item := _result_item(agent)):
            yield item


def prompt_item(agent: Agent) -> Item:
    """For an agent that `asks`."""
    kind, call, since = ItemKind(agent.asks or PromptKind.OTHER), asked_call(agent), agent.since
    is_blocked, reply = agent.status is Status.BLOCKED, agent.state.last_reply
    if call:
        text = f"{call.name} {call.summary}" if kind is ItemKind.PERMISSION else call.summary or call.name
        since = since if is_blocked else call.t
    elif is_blocked:
        text = agent.cwd if kind is ItemKind.TRUST else agent.why
    else:
        text = reply.text if reply else agent.why
    return Item(prompt_id(agent), agent, kind, since, brief(text))


def _result_item(agent: Agent) -> Item | None:
    state = agent.state
    if agent.placeholder or state.profile.internal or agent.is_hidden:
        return None
    if agent.status in BROKEN:
        return _ended(agent, ItemKind.FAILED, agent.since, agent.why)
    if agent.status not in (Status.IDLE, Status.DONE) or state.status is Status.STOPPED:
        return None
    if reply := final_reply(agent):
        kind = ItemKind.ASKED if reply.question else ItemKind.FINISHED
        return _ended(agent, kind, reply.t, reply.question or reply.text)
    if state.profile.self_reported and agent.status is Status.DONE and not state.heartbeat:
        return _ended(agent, ItemKind.FINISHED, agent.since, agent.why)
    changes = state.work.changes[-1:]
    if changes and changes[0].t > state.prompted:
        return _ended(agent, ItemKind.FINISHED, changes[0].t, "")
    return None


def final_reply(agent: Agent) -> Reply | None:
    """Its last words, unless it has been prompted since."""
    reply = agent.state.last_reply
    return reply if reply and reply.t >= agent.state.prompted else None


def _ended(agent: Agent, kind: ItemKind, since: float, text: str) -> Item:
    digest = key_of(repr((agent.id, kind.value, _turn_of(agent))))
    return Item(f"{digest:015x}"[:12], agent, kind, since, brief(text))


def _turn_of(agent: Agent) -> object:
    """Tells one ending from the next without a time, if the record has anything else to go by."""
    state = agent.state
    if state.profile.self_reported:
        return round(state.since, 3)
    reply = (state.last_reply.at, state.last_reply.text) if state.last_reply else None
    return len(state.work.prompts), state.tool_calls, reply


def item_json(item: Item, choices: Iterable[str] | None = None) -> dict[str, Any]:
    """`choices` are what its host says that it offers, if the host was asked."""
    agent = item.agent
    return {
        "id": item.id,
        "agent": agent.id,
        "kind": item.kind,
        "text": item.text,
        "choices": list(likely_choices(agent) if choices is None else choices),
        "since": units.iso(item.since),
        "certain": item.certain,
        "stale": bool(agent.stale),
        "label": agent.label,
        "host": agent.host,
        "project": agent.project or None,
    }

"""An item of the inbox: a prompt, a question in prose, a failure or a result. An agent has at most one."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from deck.model.agent import Agent
from deck.model.events import Reply, key_of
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


class InboxItem(NamedTuple):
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


def items_of(root: Agent) -> Iterator[InboxItem]:
    """Any agent may ask. A subagent's result or failure goes to its parent, and so is no item."""
    for agent in root.walk():
        if agent.asks:
            yield prompt_item(agent)
        elif (agent is root or (agent.parent is root and root.placeholder)) and (item := _result_item(agent)):
            yield item


def prompt_item(agent: Agent) -> InboxItem:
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
    return InboxItem(prompt_id(agent), agent, kind, since, brief(text))


def _result_item(agent: Agent) -> InboxItem | None:
    state = agent.state
    if agent.placeholder or state.profile.internal:
        return None
    if agent.status in BROKEN:
        return _ended(agent, ItemKind.FAILED, agent.since, agent.why)
    if agent.is_hidden:
        return None
    if agent.status not in (Status.IDLE, Status.DONE) or state.status is Status.STOPPED:
        return None
    if reply := final_reply(agent):
        kind = ItemKind.ASKED if reply.question else ItemKind.FINISHED
        return _ended(agent, kind, reply.t, reply.question or reply.text)
    if state.profile.self_reported and agent.status is Status.DONE and not state.heartbeat:
        return _ended(agent, ItemKind.FINISHED, agent.since, agent.why)
    if (change := state.work.changes.last) and change.t > state.work.prompted:
        return _ended(agent, ItemKind.FINISHED, change.t, "")
    return None


def final_reply(agent: Agent) -> Reply | None:
    """Its last words, unless it has been prompted since."""
    reply = agent.state.last_reply
    # `State.prompted` misses a prompt that its engine records just after the start of the turn.
    return reply if reply and reply.t >= agent.state.work.prompted else None


def _ended(agent: Agent, kind: ItemKind, since: float, text: str) -> InboxItem:
    digest = key_of(repr((agent.id, kind.value, _turn_of(agent))))
    return InboxItem(f"{digest:015x}"[:12], agent, kind, since, brief(text))


def _turn_of(agent: Agent) -> object:
    """Tells one ending from the next without a time, if the record has anything else to go by."""
    state = agent.state
    if state.profile.self_reported:
        return round(state.since, 3)
    reply = (state.last_reply.at, state.last_reply.text) if state.last_reply else None
    return len(state.work.prompts), state.tool_calls, reply


def item_json(item: InboxItem, choices: Iterable[str] | None = None) -> dict[str, Any]:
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

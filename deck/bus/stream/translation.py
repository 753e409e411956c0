"""Agents and events of any engine, in the schema that self-reporters use."""

from typing import Any

from deck.model import events as e
from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.model.status import Status
from deck.model.tokens import Tokens

EventFields = dict[str, Any]

WORDS = {
    Status.PENDING: "running", Status.RUNNING: "running", Status.WAITING: "running", Status.BLOCKED: "paused",
    Status.IDLE: "done", Status.DONE: "done", Status.STOPPED: "done", Status.FAILED: "error",
    Status.DEAD: "error", Status.UNKNOWN: None,
}  # fmt: skip
_ENDINGS = {"done": "returned", "error": "error"}


def about(agent_id: str, agent: Agent | None) -> EventFields:
    """Every field of the contract, with what is known of the agent."""
    engine, _, native_id = agent_id.partition(":")
    session = agent and (agent.state.profile.seat or (None if engine == e.BUS else agent.root.native_id))
    return {
        "ts": None,
        "agent_id": native_id,
        "parent_id": agent.parent.native_id if agent and agent.parent else None,
        "type": None,
        "label": agent and agent.label,
        "model": (agent and agent.state.model) or None,
        "status": agent and WORDS[agent.status],
        "tool": None,
        "tokens": None,
        "host": agent and agent.host,
        "session": session,
        "engine": engine,
    }


def status_fields(status: Status, why: str, certain: bool) -> EventFields:
    word = WORDS[status]
    kind = _ENDINGS.get(word or "", "status")
    return {"type": kind, "status": word, "state": status, "why": why, "certain": certain}


def token_fields(tokens: Tokens) -> EventFields:
    usage = {name: count for name, count in tokens.as_json().items() if name != "unsplit"}
    return {"type": "token_tick", "tokens": tokens.total, "usage": usage}


def event_fields(event: e.Event, fleet: Fleet) -> EventFields | None:
    """None for bookkeeping, which shows in `about` instead."""
    match event:
        case e.ToolCall():
            call = {"tool": event.name, "subject": event.summary, "call_id": f"{event.key:x}"}
            return {"type": "tool_call", "status": "running", **call}
        case e.ToolResult():
            return {"type": "tool_result", "call_id": f"{event.key:x}", "failed": event.failed}
        case e.Response() if track := fleet.tracks.get(event.agent):
            return token_fields(track.state_at(event.t, fleet.price).tokens)
        case e.StatusChange() if not event.hearsay:
            return status_fields(event.status, event.why, event.certain)
        case e.Sent():
            to = _native(fleet, event.to, event.t)
            return {"type": "message", "to": to, **_mail(event), "why": event.error or None}
        case e.Delivery():
            return {"type": "delivery", "from": _native(fleet, event.sender, event.t), **_mail(event)}
        case e.Receipt():
            return {"type": "receipt", "message_id": f"{event.key:x}", "why": event.evidence}
        case e.Refusal():
            return {"type": "refusal", "by": event.by, "subject": event.what, "why": event.why}
        case e.Heartbeat():
            return {"type": "heartbeat", "interval": event.interval}
        case e.Reply():
            return {"type": "reply", "subject": event.text}
        case e.Note() | e.AdvisorSpan():
            return {"type": "note", "subject": event.text}
    return None


def _mail(event: e.Sent | e.Delivery) -> EventFields:
    return {"verb": event.verb, "subject": event.text, "message_id": f"{event.key:x}"}


def _native(fleet: Fleet, name: str, t: float) -> str | None:
    agent = fleet.resolve(name, t) if name else None
    return agent and agent.split(":", 1)[-1]

"""An agent in the JSON that scripts rely on. Fields are only ever added."""

from typing import Any

from deck.model.agent import Agent
from deck.present.review.work import work_json
from deck.present.units import iso


def _dollars(amount: float) -> float:
    """Rounded twice, so that the order in which a sum was added up never decides a tie."""
    return round(round(amount, 10), 8)


def agent_json(agent: Agent) -> dict[str, Any]:
    state, tool = agent.state, agent.tool
    return {
        "id": agent.id,
        "native_id": agent.native_id,
        "parent": agent.parent.id if agent.parent else None,
        "placeholder": agent.placeholder,
        "engine": agent.engine,
        "host": agent.host,
        "role": agent.role,
        "type": state.profile.type or None,
        "label": agent.label,
        "pinned": agent.preference.pinned,
        "hidden": agent.preference.hidden,
        "cwd": agent.cwd or None,
        "project": agent.project or None,
        "branch": agent.branch or None,
        "repository": agent.repository or None,
        "checkout": agent.checkout or None,
        "model": state.model or None,
        "status": agent.status,
        "why": agent.why,
        "certain": agent.certain,
        "stale": bool(agent.stale),
        "since": iso(agent.since),
        "tool": {"name": tool.name, "summary": tool.summary} if tool else None,
        "asks": agent.asks,
        "rate_limit": {"resets_at": iso(agent.rate_limit.resets_at)} if agent.rate_limit else None,
        "tool_calls": state.tool_calls,
        "refusals": state.refusals,
        "tokens": state.tokens.as_json(),
        "cost_usd": None if agent.cost is None else _dollars(agent.cost),
        "recorded_cost_usd": _dollars(state.recorded_cost),
        "context_tokens": state.context or None,
        "context_window": agent.context_window,
        "last_reply": state.last_reply.text if state.last_reply else None,
        "work": work_json(agent),
        "started_at": iso(agent.started),
        "updated_at": iso(state.updated),
    }

"""The kinds of scene event that each state one fact, to and from deck's own events."""

import re
from typing import Any, assert_never

from pydantic.alias_generators import to_camel

from deck.exchange.recording import InvalidFile
from deck.exchange.scene import work
from deck.exchange.scene.format import SceneEvent, SceneProfile, SceneRateLimit, SceneTokens
from deck.model import events as e
from deck.model.closing_question import closing_question
from deck.model.status import PromptKind, RateLimit, Status
from deck.model.text import PATH_LIMIT, SIGNAL_LIMIT, brief, reason
from deck.model.tokens import Modifiers, Tokens

_NUMBERED = re.compile(r"#[0-9a-f]{1,15}")
_NEEDS = {
    "agent.profile": "profile",
    "agent.link": "target",
    "agent.alias": "label",
    "agent.status": "status",
    "model.response": "tokens",
    "tool.call": "tool",
    "tool.result": "key",
    "signal.read": "key",
    "advisor.begin": "target",
    "advisor.end": "target",
    **work.NEEDS,
}


def key_from(name: str) -> int:
    """An export writes its keys as numbers, since they settle the order of facts that share a moment."""
    return int(name[1:], 16) if _NUMBERED.fullmatch(name) else e.key_of(name) if name else 0


def to_event(
    fact: SceneEvent, place: str, t: float, agent: str, *, target: str, sender: str, key: int, at: int
) -> e.Event:
    """`agent`, `target` and `sender` are the fact's names, as the fleet knows them."""
    if (needed := _NEEDS.get(fact.kind)) and not getattr(fact, needed):
        raise InvalidFile(f"{place}.{needed}: missing, and every {fact.kind} needs it")
    label, rank = brief(fact.label, SIGNAL_LIMIT), e.Rank[fact.rank.upper()]
    verb = brief(fact.verb) or e.Verb.MESSAGE
    match fact.kind:
        case "agent.profile":
            fields = (fact.profile or SceneProfile()).model_dump()
            fields["role"] = fields["role"] and e.Role(fields["role"])
            return e.Profile(t, agent, **fields)
        case "agent.label":
            return e.Label(t, agent, label, rank)
        case "agent.link":
            return e.Link(t, agent, target, rank, key_from(fact.within))
        case "agent.alias":
            return e.Alias(t, agent, fact.label)
        case "agent.reply":
            return e.Reply(t, agent, label, at, fact.maybe_last, closing_question(fact.body or fact.label))
        case "agent.status":
            status = Status(fact.status or "")
            return e.StatusChange(
                t, agent, status, reason(fact.label), fact.certain, fact.hearsay, routine=fact.routine,
                asks=PromptKind(fact.asks) if fact.asks else None, rate_limit=to_rate_limit(fact.rate_limit),
            )  # fmt: skip
        case "agent.restart":
            return e.Restart(t, agent)
        case "model.request":
            return e.Request(t, agent, fact.model)
        case "model.response":
            tokens = Tokens(**(fact.tokens or SceneTokens()).model_dump())
            words = fact.speed, fact.service_tier, fact.region
            return e.Response(
                t, agent, key, fact.model, tokens, fact.cache_write_hour, fact.provider, fact.aside,
                modifiers=Modifiers(*words) if any(words) else None, web_searches=fact.web_searches,
                recorded_cost=fact.recorded_cost_usd, context=fact.context_tokens or 0, copied=fact.copied,
            )  # fmt: skip
        case "tool.call":
            waits, within = e.Waits[fact.waits.upper()], key_from(fact.within)
            return e.ToolCall(
                t, agent, key, brief(fact.tool), label, at=at, digest=fact.digest, waits=waits,
                type=fact.step, within=within, kind=e.ToolKind(fact.tool_kind),
                path=brief(fact.path, PATH_LIMIT), copied=fact.copied,
            )  # fmt: skip
        case "tool.result":
            return e.ToolResult(t, agent, key, fact.failed, at, fact.digest)
        case "signal.sent":
            error, encrypted = reason(fact.error), fact.encrypted
            return e.Sent(t, agent, key, target, verb, label, sender=sender, error=error, encrypted=encrypted)
        case "signal.delivered":
            return e.Delivery(
                t, agent, key, sender, verb, label, at=at, wakes=fact.wakes, encrypted=fact.encrypted
            )
        case "signal.read":
            return e.Receipt(t, agent, key, label)
        case "refusal":
            return e.Refusal(t, agent, e.Refuser(fact.by), reason(fact.label), reason(fact.detail or ""), key)
        case "advisor.begin" | "advisor.end":
            return e.AdvisorSpan(t, agent, target, fact.kind == "advisor.begin", label)
        case "heartbeat":
            overdue_at = 0.0 if fact.overdue_ms is None else t + fact.overdue_ms / 1000
            return e.Heartbeat(t, agent, (fact.duration_ms or 0) / 1000, overdue_at)
        case "agent.thinking":
            return e.Thinking(t, agent, label, at)
        case "note":
            return e.Note(t, agent, label, at, fact.context_tokens)
    return work.to_event(fact, t, agent, key=key, call=key_from(fact.within), at=at)


def to_rate_limit(limit: SceneRateLimit | None) -> RateLimit | None:
    return RateLimit(float(limit.resets_at)) if limit else None


def from_rate_limit(limit: RateLimit | None) -> dict[str, Any] | None:
    return _part(SceneRateLimit, limit) if limit else None


def to_fact(event: e.Event) -> dict[str, Any]:
    """All but its time, and without the fields that hold their defaults."""
    kind, fields = _described(event)
    for name in ("key", "within"):
        if key := getattr(event, name, 0):
            fields[name] = f"#{key:x}"
    return {"kind": kind, "actor": event.agent, **stated(SceneEvent, fields)}


def stated(record: Any, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that differ from the record's defaults, under their names in the file."""
    known = record.__pydantic_fields__
    return {to_camel(name): value for name, value in fields.items() if value != known[name].default}


def _part(record: Any, source: Any) -> dict[str, Any]:
    return stated(record, {name: getattr(source, name) for name in record.__pydantic_fields__})


def _described(event: e.Event) -> tuple[str, dict[str, Any]]:
    match event:
        case e.Profile():
            return "agent.profile", {"profile": _part(SceneProfile, event)}
        case e.Label():
            return "agent.label", {"label": event.text, "rank": event.rank.name.lower()}
        case e.Link():
            return "agent.link", {"target": event.parent, "rank": event.rank.name.lower()}
        case e.Alias():
            return "agent.alias", {"label": event.name}
        case e.Reply():
            return "agent.reply", {"label": event.text, "maybe_last": event.maybe_last}
        case e.StatusChange():
            evidence = {"label": event.why, "certain": event.certain, "hearsay": event.hearsay}
            marks = {
                "asks": event.asks,
                "rate_limit": from_rate_limit(event.rate_limit),
                "routine": event.routine,
            }
            return "agent.status", {"status": event.status, **evidence, **marks}
        case e.Restart():
            return "agent.restart", {}
        case e.Request():
            return "model.request", {"model": event.model}
        case e.Response():
            return "model.response", _response_fields(event)
        case e.ToolCall():
            how = {"digest": event.digest, "waits": event.waits.name.lower(), "step": event.type}
            tool = {"tool": event.name or "?", "tool_kind": event.kind, "path": event.path}
            return "tool.call", {**tool, "label": event.summary, "copied": event.copied, **how}
        case e.ToolResult():
            return "tool.result", {"failed": event.failed, "digest": event.digest}
        case e.Sent():
            return "signal.sent", {"target": event.to or None, **_mail(event), "error": event.error}
        case e.Delivery():
            return "signal.delivered", {**_mail(event), "wakes": event.wakes}
        case e.Receipt():
            return "signal.read", {"label": event.evidence}
        case e.Refusal():
            return "refusal", {"by": event.by, "label": event.what, "detail": event.why}
        case e.AdvisorSpan():
            kind = "advisor.begin" if event.begins else "advisor.end"
            return kind, {"target": event.target, "label": event.text}
        case e.Heartbeat():
            overdue_ms = (event.overdue_at - event.t) * 1000 if event.overdue_at else None
            return "heartbeat", {"duration_ms": event.interval * 1000, "overdue_ms": overdue_ms}
        case e.Note():
            return "note", {"label": event.text, "context_tokens": event.context}
        case e.Thinking():
            return "agent.thinking", {"label": event.text}
        case e.FileChange() | e.Plan() | e.Commit() | e.PullRequest() | e.BackgroundShell():
            return work.described(event)
        case e.Statement():
            raise ValueError("a fleet counts the events in a statement, so no track holds one")
    assert_never(event)


def _response_fields(response: e.Response) -> dict[str, Any]:
    modifiers = response.modifiers or Modifiers()
    return {
        "model": response.model,
        "provider": response.provider,
        "tokens": _part(SceneTokens, response.tokens),
        "cache_write_hour": response.cache_write_1h,
        "aside": response.aside,
        "speed": modifiers.speed,
        "service_tier": modifiers.tier,
        "region": modifiers.region,
        "web_searches": response.web_searches,
        "recorded_cost_usd": response.recorded_cost,
        "context_tokens": response.context or None,
        "copied": response.copied,
    }


def _mail(event: e.Sent | e.Delivery) -> dict[str, Any]:
    return {"sender": event.sender, "verb": event.verb, "label": event.text, "encrypted": event.encrypted}

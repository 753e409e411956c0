"""Writes an excerpt of a fleet as a scene."""

import json
from collections.abc import Iterable, Iterator, Mapping
from math import floor
from typing import Any

from msgspec.structs import replace

from deck.exchange.excerpt import Excerpt
from deck.exchange.scene.facts import from_rate_limit, stated, to_fact
from deck.exchange.scene.format import VERSION, SceneAgent, SceneObservation
from deck.model import events as e
from deck.model.agent import Agent
from deck.model.observations import Observation
from deck.model.origin import LOCAL
from deck.model.status import ALIVE, WORKING
from deck.model.text import clean_block, clean_verbatim
from deck.present.redact import redact, redact_json, redact_name
from deck.present.units import iso, plural

LEFT_OUT = "(not exported)"

_TEXTS = ("text", "summary", "what", "why", "error", "evidence", "path", "moved_to", "subject")
_NAMES = (
    "name", "type", "cwd", "host", "seat", "model", "provider", "verb",
    "branch", "repository", "checkout", "remote", "url",
)  # fmt: skip


def scene_text(
    excerpt: Excerpt, clock: float, *, mock: bool, bodies: Mapping[e.Event, str] | None = None
) -> str:
    """One record a line. Without `bodies`, labels are redacted."""
    agents, seen_at = excerpt.agents, [seen.t for seen in excerpt.observations]
    times = [event.t for event in excerpt.events if event.t >= e.TIMELESS] or seen_at or [clock]
    under_way = any(agent.status in ALIVE or agent.state.status in WORKING for agent in agents)
    writer = _Writer(floor(min(times)), bodies)
    head = {
        "version": VERSION,
        "id": agents[0].id,
        "title": writer.shown(agents[0].label),
        "summary": f"{plural(len(agents), 'agent')}, exported by deck",
        "mock": mock,
        "startedAt": iso(writer.start),
        "durationMs": writer.offset(max(times + seen_at if under_way else times)),
        "clockMs": writer.offset(clock),
    }
    unseen = {event.agent for event in excerpt.events} - {agent.id for agent in agents}
    lists: dict[str, Iterable[dict[str, Any]]] = {
        "agents": [*map(writer.agent, agents), *({"id": name, "recorded": True} for name in sorted(unseen))],
        "events": writer.facts(excerpt.events),
        "observations": map(writer.observation, excerpt.observations),
    }
    parts = [f'  "{name}": {json.dumps(value)}' for name, value in head.items()]
    for name, records in lists.items():
        parts.append(
            f'  "{name}": [' + ",".join(f"\n    {json.dumps(record)}" for record in records) + "\n  ]"
        )
    return "{\n" + ",\n".join(parts) + "\n}\n"


class _Writer:
    def __init__(self, start: float, bodies: Mapping[e.Event, str] | None) -> None:
        self.start, self._bodies = start, bodies

    def shown(self, value: Any) -> Any:
        return redact_json(value) if self._bodies is None else value

    def offset(self, t: float) -> float:
        """The fewest digits that read back as exactly this moment."""
        exact = (t - self.start) * 1000
        rounded = (round(exact, digits) for digits in (None, 3, 4, 6))
        return next((ms for ms in rounded if self.start + ms / 1000 == t), exact)

    def agent(self, agent: Agent) -> dict[str, Any]:
        fields = {
            "id": agent.id,
            "label": agent.label,
            "role": agent.role,
            "parent": agent.parent.id if agent.parent else None,
            "host": "" if agent.host == LOCAL else agent.host,
        }
        return stated(SceneAgent, {**self.shown(fields), "recorded": True})

    def facts(self, events: list[e.Event]) -> Iterator[dict[str, Any]]:
        digests = {0: 0}  # renumbered, since a digest would confirm a guess at a body
        for event in events:
            body = self._bodies.get(event) if self._bodies else None
            when = {"t": self.offset(event.t)} if event.t >= e.TIMELESS else {"t": None, "order": event.t}
            if isinstance(event, e.ToolCall | e.ToolResult):
                event = replace(event, digest=digests.setdefault(event.digest, len(digests)))
            fact = to_fact(redact_event(event) if self._bodies is None else event)
            yield {**when, **fact, **({"body": _cleaned(event, body)} if body else {})}

    def observation(self, seen: Observation) -> dict[str, Any]:
        """Without its terminal, so that no replay can reach a real one."""
        fields = {name: getattr(seen, name) for name in SceneObservation.model_fields}
        fields |= {
            name: self.offset(fields[name]) if fields[name] else None for name in ("t", "started", "since")
        }
        fields["rate_limit"] = from_rate_limit(seen.rate_limit)
        return stated(SceneObservation, self.shown(fields))


def _cleaned(event: e.Event, body: str) -> str:
    """A diff keeps its tabs and its count of lines."""
    return (
        "\n".join(map(clean_verbatim, body.split("\n"))) if type(event) is e.FileChange else clean_block(body)
    )


def redact_event(event: e.Event) -> e.Event:
    """The label of a reply or a thought is the start of its body, so it is left out. The rest is masked."""
    if type(event) is e.Reply:
        return replace(event, text=LEFT_OUT, question="")
    if type(event) is e.Thinking:
        return replace(event, text=LEFT_OUT)
    if type(event) is e.Plan:
        return replace(event, items=tuple(replace(item, text=redact(item.text)) for item in event.items))
    if type(event) is e.Alias:  # its name is an id
        return event
    texts = {name: redact(text) for name in _TEXTS if (text := getattr(event, name, ""))}
    names = {name: redact_name(text) for name in _NAMES if (text := getattr(event, name, ""))}
    return replace(event, **texts, **names) if texts or names else event

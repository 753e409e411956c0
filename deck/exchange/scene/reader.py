"""Checks a scene, and turns it into a recording."""

import os
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from deck.exchange.recording import UNDATED, InvalidFile, Recording
from deck.exchange.scene.agent_names import AgentNames
from deck.exchange.scene.facts import key_from, to_event, to_rate_limit
from deck.exchange.scene.format import VERSION, Scene, SceneEvent, SceneObservation, SceneRecord, StoryKind
from deck.exchange.scene.story import ResolvedEvent, Story
from deck.model import events as e
from deck.model.observations import Asker, Observation, Presence
from deck.model.status import PromptKind
from deck.model.text import brief, reason

_STORY_KINDS = frozenset(get_args(StoryKind))
_LAST_MOMENT = 1e11  # dates past this cannot be written

R = TypeVar("R", bound=SceneRecord)


def read(path: str, document: dict[str, Any]) -> Recording:
    scene = _scene_of(document)
    start = scene.started_at.timestamp() if scene.started_at else UNDATED
    if not e.TIMELESS <= start < _LAST_MOMENT:
        raise InvalidFile("startedAt: bad time: it must lie between 1970 and 5000")
    reader = _SceneReader(scene, start)
    events = reader.play(document["events"])
    if all(agent.recorded for agent in scene.agents):  # so that offsets mean what they did in the real run
        start = min(
            (one.t for one in events if one.t >= e.TIMELESS and type(one) is not e.Alias), default=start
        )
    return Recording(
        path,
        brief(scene.title or scene.id or os.path.basename(path)),
        start,
        reader.time_at(scene.duration_ms),
        events,
        reason(scene.summary),
        scene.mock,
        closed=True,
        lag=max((scene.clock_ms or 0) - scene.duration_ms, 0) / 1000,
        observations=[reader.observed(seen, n) for n, seen in enumerate(scene.observations)],
        bodies=reader.bodies,
        hosts={
            name: agent.host for name, agent in reader.names.agents.items() if agent.host and agent.recorded
        },
    )


def _scene_of(document: dict[str, Any]) -> Scene:
    """Without its events. Each is checked as it is read, since all at once take kilobytes apiece."""
    if type(version := document.get("version")) is int and version > VERSION:
        raise InvalidFile(
            f"version: this deck reads scenes up to version {VERSION}, not {version}. Upgrade it"
        )
    has_events = isinstance(document.get("events"), list)
    scene = _validated(Scene, {**document, "events": []} if has_events else document)
    if not scene.agents:
        raise InvalidFile("agents: a scene needs at least one")
    return scene


def _validated(kind: type[R], record: Any, place: str = "") -> R:
    try:
        return kind.model_validate(record)
    except ValidationError as invalid:
        error, others = invalid.errors(include_url=False)[0], invalid.error_count() - 1
        place += "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
        cause = {"extra_forbidden": "unknown field", "missing": "missing"}.get(error["type"])
        if cause is None:
            what = "bad time" if place.endswith((".t", "Ms", "At")) else "bad value"
            cause = f"{what} {brief(repr(error['input']), 60)}: {error['msg']}"
        more = f" (and {others:,} more)" if others else ""
        raise InvalidFile(f"{brief(place.removeprefix('.'))}: {cause}{more}") from None


def _offset_of(record: Any) -> float:
    """Of an event that has not been checked yet."""
    t = record.get("t") if isinstance(record, dict) else None
    return t if isinstance(t, int | float) else 0


class _SceneReader:
    def __init__(self, scene: Scene, start: float) -> None:
        self.scene, self.start, self.names, self.bodies = scene, start, AgentNames(scene.agents), list[str]()
        self._events: list[e.Event] = []
        self._statuses: dict[tuple[str, float], e.StatusChange] = {}
        self._story = Story(self.names, self.time_at, self._emit)

    def time_at(self, ms: float) -> float:
        return self.start + ms / 1000

    def play(self, records: list[Any]) -> list[e.Event]:
        ids = set[str | int | None]()
        for position, record in sorted(enumerate(records), key=lambda pair: _offset_of(pair[1])):
            event = _validated(SceneEvent, record, place := f"events[{position}]")
            if event.id is not None and event.id in ids:
                raise InvalidFile(f"{place}.id: {brief(str(event.id))!r} is used twice")
            ids.add(event.id)
            self._take(event, place)
        self.names.refuse_cycles()
        self._events += self._statuses.values()
        end = self.time_at(self.scene.duration_ms)
        return [event for event in self._introductions() + self._events if event.t <= end]

    def observed(self, seen: SceneObservation, position: int) -> Observation:
        agent = self.names.party(seen.agent, f"observations[{position}].agent", recorded=":" in seen.agent)
        started, since = (0.0 if ms is None else self.time_at(ms) for ms in (seen.started, seen.since))
        return Observation(
            agent, Presence(seen.presence), reason(seen.why), certain=seen.certain, started=started,
            since=since, asker=Asker(seen.asker), prompt=reason(seen.prompt), moved_on=seen.moved_on,
            cwd=seen.cwd, branch=brief(seen.branch), t=self.time_at(seen.t), host=seen.host,
            prompts=seen.prompts, prompt_kind=PromptKind(seen.prompt_kind) if seen.prompt_kind else None,
            rate_limit=to_rate_limit(seen.rate_limit),
        )  # fmt: skip

    def _emit(self, event: e.Event) -> None:
        if type(event) is e.StatusChange and not self.names.agents[event.agent].recorded:
            self._statuses[event.agent, event.t] = event  # of two at one moment, the later in the file holds
        else:
            self._events.append(event)

    def _take(self, event: SceneEvent, place: str) -> None:
        names, duration = self.names, self.scene.duration_ms
        actor = names.party(event.actor, f"{place}.actor")
        recorded = actor in names.agents and names.agents[actor].recorded
        if event.t is None and (not recorded or event.kind in _STORY_KINDS):
            raise InvalidFile(f"{place}.t: bad time: expected milliseconds from the start")
        if event.t is not None and event.t > duration:
            raise InvalidFile(f"{place}.t: bad time: {event.t:.15g} is past durationMs, {duration:.15g}")
        recorded = recorded and event.kind not in _STORY_KINDS
        target = names.party(event.target, f"{place}.target", recorded=recorded) if event.target else ""
        own_name = "" if recorded else place if event.id is None else str(event.id)
        entry = ResolvedEvent(event, place, event.t or 0, actor, target, key_from(event.key or own_name))
        if event.kind in _STORY_KINDS:
            self._story.tell(entry)
        else:
            self._state(entry, recorded)

    def _state(self, entry: ResolvedEvent, recorded: bool) -> None:
        event, place, at = entry.event, entry.place, e.NOWHERE
        agent, t = (
            entry.agent(entry.actor, "actor"),
            event.order if event.t is None else self.time_at(event.t),
        )
        sender = self.names.party(event.sender, f"{place}.sender", recorded=recorded) if event.sender else ""
        if event.body:
            at = len(self.bodies)
            self.bodies.append(event.body)
        if event.kind == "model.response" and not event.model and not recorded:
            event.model = self.names.agents[agent].model
        self._emit(to_event(event, place, t, agent, target=entry.target, sender=sender, key=entry.key, at=at))
        if event.kind == "tool.call" and event.duration_ms is not None:
            self._emit(
                e.ToolResult(self.time_at(entry.ms + event.duration_ms), agent, entry.key, event.failed)
            )

    def _introductions(self) -> list[e.Event]:
        """An authored agent appears when it, or one below it, is first named."""
        names, first = self.names, dict[str, float]()
        for event in sorted(self._events, key=e.time_of):
            for name in (event.agent, getattr(event, "to", ""), getattr(event, "target", "")):
                while name in names.agents and name not in first:
                    first[name], name = event.t, names.parents.get(name, "")
        events: list[e.Event] = []
        for name, agent in names.agents.items():
            if agent.recorded:
                continue
            t, role = first.get(name, self.start), e.Role(agent.role) if agent.role else None
            events.append(
                e.Profile(
                    t, name, role=role, type=agent.type, cwd=agent.cwd, host=agent.host, seat=agent.seat,
                    context_window=agent.context_window, self_reported=True, model=agent.model,
                )
            )  # fmt: skip
            events.append(e.Label(t, name, brief(agent.label or agent.id)))
            if name in names.parents:
                events.append(e.Link(t, name, names.parents[name]))
        return events

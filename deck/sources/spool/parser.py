"""Turns bus events into statements. Each stands alone, since they come in any order and in any file."""

import os
from collections.abc import Iterator, Sequence
from math import inf, nextafter
from typing import ClassVar

import msgspec
from msgspec import field
from msgspec.json import Decoder

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief, reason
from deck.model.tokens import Tokens
from deck.sources.parser import Output, Parser
from deck.sources.records import parse_time
from deck.sources.spool.descriptions import Descriptions
from deck.sources.spool.schema import VERSION, BusEvent, Usage
from deck.sources.spool.ties import Ties

STATUSES = {
    "running": Status.RUNNING, "done": Status.DONE, "error": Status.FAILED, "paused": Status.BLOCKED,
    "waiting": Status.WAITING, "idle": Status.IDLE, "stopped": Status.STOPPED,
}  # fmt: skip
_WHY = {Status.BLOCKED: "it says that it waits on a human", Status.FAILED: "it reported an error"}
_NO_USAGE = Usage()
_bus_event = Decoder(BusEvent).decode


class SpoolFile(Parser):
    decoder: ClassVar[Decoder[msgspec.Raw]] = Decoder(msgspec.Raw)

    ties: Ties = field(default_factory=Ties)
    descriptions: Descriptions = field(default_factory=Descriptions)

    def feed(self, record: msgspec.Raw, at: int, out: Output) -> None:
        try:
            said = _bus_event(record)
        except msgspec.ValidationError:
            out.fault(_fault_of(record))
            return
        if said.v != VERSION or (seconds := parse_time(said.ts)) is None:
            out.fault(_fault_of(record))
            return
        t, agent = self.ties.time_of(said.agent_id, said.type, seconds), e.agent_id(e.BUS, said.agent_id)
        name = f"{os.path.basename(self.path)} {at}" if said.id in (None, "") else str(said.id)
        description = self.descriptions.changes_in(t, agent, said, out)
        events = (
            *description,
            *_events_of_type(t, agent, said, name, at),
            *_events_of_fields(t, agent, said),
        )
        out.emit(e.Statement(t, agent, _key(agent, said), events, bytes(record)))
        if said.type == "child_spawned" and said.child_id:
            out.events += _announcement(t, said)

    @classmethod
    def body(cls, records: Sequence[msgspec.Raw], event: e.Event) -> str:
        said = _bus_event(records[0])
        return "\n\n".join(filter(None, (said.subject, said.why)))


def _fault_of(record: msgspec.Raw) -> str:
    fields = msgspec.json.decode(record)
    newer = isinstance(fields, dict) and fields.get("v", VERSION) != VERSION
    return "written by a newer deck, skipped" if newer else "not a bus event with a time, skipped"


def _key(agent: str, said: BusEvent) -> int:
    if said.type == "receipt":  # a message is read once, however often that is said
        return e.key_of(f"{agent}\0receipt\0{said.message_id}")
    return 0 if said.id in (None, "") else e.key_of(f"{agent}\0{said.id}")


def _after(t: float) -> float:
    """Orders the events within one statement."""
    return nextafter(t, inf)


def _other(name: str) -> str:
    return name if name == e.HUMAN else e.ANY_ENGINE + name


def _announcement(t: float, said: BusEvent) -> Iterator[e.Event]:
    child = e.agent_id(e.BUS, said.child_id or "")
    yield e.Profile(t, child, self_reported=True)
    yield e.Link(t, child, e.agent_id(e.BUS, said.agent_id), e.Rank.GUESSED)
    if said.label:
        yield e.Label(t, child, brief(said.label), e.Rank.GUESSED)


def _events_of_type(t: float, agent: str, said: BusEvent, name: str, at: int) -> Iterator[e.Event]:
    """What the event's type says. `name` is the event's id, or else its place in the spool."""
    kind, subject = said.type, said.subject or ""
    if kind == "tool_call":
        if not said.call_id:  # no result will come, so each call ends the one before
            yield e.Request(t, agent)
        key, digest = e.key_of(f"{agent}\0{said.call_id or name}"), e.digest_of(subject.encode())
        tool, step = brief(said.tool or "tool"), said.step or "tool"
        yield e.ToolCall(
            _after(t), agent, key, tool, brief(subject, 400), at, digest if subject else 0, type=step
        )
    elif kind == "tool_result":
        yield e.ToolResult(_after(t), agent, e.key_of(f"{agent}\0{said.call_id}"), bool(said.failed), at)
    elif kind == "message":
        verb, text = brief(said.verb or e.Verb.MESSAGE, 40), brief(subject or said.why or "", SIGNAL_LIMIT)
        yield e.Sent(t, agent, _mail_key(said.message_id or name), _other(said.to or ""), verb, text)
        if subject and said.why:
            yield e.Note(t, agent, brief(f"{verb}: {said.why}", SIGNAL_LIMIT), at)
    elif kind == "receipt":
        key, verb = _mail_key(said.message_id or ""), brief(said.verb or e.Verb.MESSAGE, 40)
        yield e.Delivery(t, agent, key, "", verb, brief(subject, SIGNAL_LIMIT), at, wakes=False)
        yield e.Receipt(_after(t), agent, key, brief(said.why or "it reported reading it"))
    elif kind == "refusal":
        what = brief(f"{said.tool or ''} {subject}")
        yield e.Refusal(t, agent, said.by or e.Refuser.AGENT, what, reason(said.why or ""))
    elif kind == "child_spawned":
        yield e.Note(t, agent, brief(f"spawned {said.label or said.child_id or 'a child'}"), at)
    elif kind == "note" or _is_empty_heartbeat(said):
        yield e.Note(t, agent, brief(subject or said.why or kind), at)


def _is_empty_heartbeat(said: BusEvent) -> bool:
    if said.type == "token_tick":
        return not said.tokens and said.usage in (None, _NO_USAGE)
    return said.type == "heartbeat" and said.interval is None


def _mail_key(message_id: str) -> int:
    return e.key_of(f"{e.BUS}\0{message_id}")


def _events_of_fields(t: float, agent: str, said: BusEvent) -> Iterator[e.Event]:
    """What an event of any type may add."""
    names_model = said.type == "spawned" and said.model  # for the price of later totals that name none
    if said.tokens or said.usage or names_model:
        usage = said.usage or _NO_USAGE
        buckets = usage.input, usage.output, usage.cache_read, usage.cache_write
        total = Tokens(*buckets, unsplit=max((said.tokens or 0) - sum(buckets), 0))
        yield e.Response(t, agent, e.key_of(f"{agent}\0{said.run or ''}"), brief(said.model or ""), total)
    if status := _status_in(said):
        why = reason(said.why) if said.why else _WHY.get(status) or f"it says that it is {status}"
        routine = status is Status.RUNNING and said.type not in ("spawned", "status")
        if not (routine and said.type == "tool_call"):
            yield e.StatusChange(_after(_after(t)), agent, status, why, routine=routine)
    if said.interval is not None:
        yield e.Heartbeat(t, agent, said.interval)


def _status_in(said: BusEvent) -> Status | None:
    stated = STATUSES[said.status] if said.status else None
    if said.type == "error":
        return Status.STOPPED if stated is Status.STOPPED else Status.FAILED
    if said.type == "returned" and stated in (None, Status.RUNNING, Status.DONE):
        return Status.IDLE if said.interval else Status.DONE  # a job that will run again
    return stated or (Status.RUNNING if said.type == "spawned" else None)

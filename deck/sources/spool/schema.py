"""The bus event: what a self-reporter may say, and the checks that it passes on its way to the spool."""

import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta, Struct

from deck.model.events import Refuser, Role
from deck.model.problems import UserError
from deck.model.text import brief
from deck.sources.records import BROKEN, parse_time

VERSION = 1  # of the spool, in the `v` of each line
BODY_LIMIT = 4 << 20
BATCH_LIMIT = 10_000
EVENT_LIMIT = 64 << 10
DEPTH_LIMIT = 8
STAMP_STEP = 2e-6

Type = Literal[
    "spawned", "tool_call", "child_spawned", "returned", "error", "token_tick",
    "tool_result", "status", "heartbeat", "message", "receipt", "refusal", "note",
]  # fmt: skip
Word = Literal["running", "done", "error", "paused", "waiting", "idle", "stopped"]
Name = Annotated[str, Meta(max_length=256)]
Count = Annotated[int, Meta(ge=0, le=10**15)]


class Usage(Struct, forbid_unknown_fields=True, gc=False):
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0


class BusEvent(Struct, gc=False):
    """docs/bus.md says what each field means. Others are kept and passed on, but mean nothing to deck."""

    agent_id: Name
    type: Type
    v: int = VERSION
    ts: str | float | None = None
    id: Name | int | None = None
    parent_id: Name | None = None
    label: str | None = None
    model: Name | None = None
    status: Word | None = None
    tool: Name | None = None
    tokens: Count | None = None
    host: Name | None = None
    session: Name | None = None
    role: Role | None = None
    cwd: str | None = None
    why: str | None = None
    subject: str | None = None
    usage: Usage | None = None
    run: Name | None = None
    child_id: Name | None = None
    call_id: Name | None = None
    step: Literal["tool", "decision"] | None = None
    failed: bool | None = None
    interval: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    to: Name | None = None
    verb: Name | None = None
    message_id: Name | None = None
    by: Refuser | None = None


class _Batch(Struct, forbid_unknown_fields=True):
    events: list[msgspec.Raw]


_FIELDS = frozenset(BusEvent.__struct_fields__)
_NEEDS = {"tool_result": "call_id", "status": "status", "message": "to", "receipt": "message_id"}
_CHOICES: dict[str, Iterable[str]] = {
    "type": get_args(Type), "status": get_args(Word), "role": Role, "by": Refuser,
}  # fmt: skip
_TOO_DEEP = f"nested deeper than the limit of {DEPTH_LIMIT}"
_decode, _encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_skim = msgspec.json.Decoder(msgspec.Raw).decode
_wrapped = msgspec.json.Decoder(_Batch).decode


class BadEvent(UserError):
    def __init__(self, field: str | None, message: str) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.field = field


class TooLarge(UserError):
    """Past a limit of the whole batch."""


class Checked(NamedTuple):
    lines: list[bytes]  # for the spool
    taken: list[int]  # positions in the batch
    refused: dict[int, BadEvent]


class Stamper:
    """Times for events that come without one. They only rise, so such events keep their order."""

    def __init__(self) -> None:
        self._last = 0.0

    def __call__(self) -> str:
        now = time.time()
        self._last = max(now, self._last + STAMP_STEP) if self._last < now + 1 else now
        return _written(self._last)


stamp = Stamper()


def split(body: bytes) -> Sequence[bytes | msgspec.Raw]:
    """The events in one JSON object, an array of them, `{"events": [...]}`, or JSON lines."""
    if len(body) > BODY_LIMIT:
        raise TooLarge(f"larger than the limit of {BODY_LIMIT >> 20} MiB")
    body = body.removeprefix(b"\xef\xbb\xbf").strip()
    try:
        events: Sequence[bytes | msgspec.Raw] = _items(body if body[:1] == b"[" else b"[%b]" % body)
    except BROKEN as error:
        events = [line for line in body.splitlines() if line.strip()]
        is_array = body[:1] == b"[" and is_unfinished(body.partition(b"\n")[0])  # unlike "[INFO] starting"
        if is_array or not any(line[:1] == b"{" and b"}" in line for line in map(bytes, events)):
            raise _not_json(error) from None
    if len(events) == 1 and b'"events"' in body:
        with suppress(*BROKEN):
            events = _wrapped(events[0]).events
    if len(events) > BATCH_LIMIT:
        raise TooLarge(f"more events than the limit of {BATCH_LIMIT:,} a batch")
    return events


def is_json(text: bytes) -> bool:
    return _fault_in(text) is None


def is_unfinished(text: bytes) -> bool:
    """Whether it opens an array or an object that further lines could complete."""
    # The padding keeps a short word from passing for the start of `false`.
    return text.startswith((b"[", b"{")) and "truncated" in str(_fault_in(text + b"\n" * 5))


def _fault_in(text: bytes) -> Exception | None:
    try:
        _skim(text)
    except BROKEN as error:
        return error
    return None


def check_all(events: Iterable[bytes | msgspec.Raw], parent: str | None = None) -> Checked:
    checked = Checked([], [], {})
    for position, event in enumerate(events):
        try:
            checked.lines.append(check(adopted(_fields_of(event), parent)))
            checked.taken.append(position)
        except BadEvent as error:
            checked.refused[position] = error
    return checked


def adopted(fields: dict[str, Any], parent: str | None) -> dict[str, Any]:
    """With that parent, unless the event names one, or is the parent's own."""
    orphan = parent and not fields.get("parent_id") and fields.get("agent_id") != parent
    return {**fields, "parent_id": parent} if orphan else fields


def check(fields: dict[str, Any]) -> bytes:
    """The event's line in the spool. Raises BadEvent."""
    try:
        event = msgspec.convert(fields, BusEvent)
    except msgspec.ValidationError as error:
        if meant := _coerced(fields):
            return check(fields | meant)
        raise _explained(error) from None
    if not event.agent_id.strip() or not event.agent_id.isprintable():
        raise BadEvent("agent_id", "must be printable text, and not blank")
    for name, other in (("parent_id", event.parent_id), ("child_id", event.child_id)):
        if other and (other == event.agent_id or not other.isprintable()):
            raise BadEvent(name, "must be the printable id of another agent")
    if (needed := _NEEDS.get(event.type)) and not fields.get(needed):
        raise BadEvent(needed, f"is required when the type is {event.type}")
    if event.v != VERSION:
        raise BadEvent("v", f"this deck knows only version {VERSION}")
    for name in fields.keys() - _FIELDS:
        if _depth(fields[name]) >= DEPTH_LIMIT:
            raise BadEvent(brief(name, 60), _TOO_DEEP)
    stated = {name: value for name, value in fields.items() if value is not None}
    try:
        line = _encode({"v": VERSION, **stated, "ts": _time(event.ts)})
    except UnicodeEncodeError:
        raise BadEvent(None, "holds text that is not UTF-8") from None
    if len(line) > EVENT_LIMIT:
        longest = max(stated, key=lambda name: len(str(stated[name])))
        raise BadEvent(brief(longest, 60), f"takes the event past the limit of {EVENT_LIMIT >> 10} KiB")
    return line + b"\n"


def _coerced(fields: dict[str, Any]) -> dict[str, Any]:
    """Some languages write 5.0 for 5, or "" for a field that is not set."""
    tokens = fields.get("tokens")
    whole = {"tokens": int(tokens)} if type(tokens) is float and tokens.is_integer() else {}
    return whole | {name: None for name in ("status", "role", "by", "step") if fields.get(name) == ""}


def _fields_of(event: bytes | msgspec.Raw) -> dict[str, Any]:
    try:
        fields = _decode(event)
    except BROKEN as error:
        raise _not_json(error) from None
    if not isinstance(fields, dict):
        raise BadEvent(None, "an event is a JSON object")
    return fields


def _not_json(error: Exception) -> BadEvent:
    return BadEvent(None, _TOO_DEEP if isinstance(error, RecursionError) else f"not JSON: {error}")


def _explained(error: msgspec.ValidationError) -> BadEvent:
    message, _, where = str(error).rpartition(" - at `$.")
    if missing := re.fullmatch(r"Object missing required field `(\w+)`", str(error)):
        return BadEvent(missing[1], "is required")
    if (field := where.rstrip("`")) in _CHOICES:
        return BadEvent(field, f"must be one of {', '.join(_CHOICES[field])}")
    return BadEvent(brief(field, 60), brief(message[:1].lower() + message[1:]))


def _depth(value: object) -> int:
    """Counts no further than the limit."""
    level, depth = [value], 0
    while depth < DEPTH_LIMIT and (level := [one for one in level if isinstance(one, dict | list)]):
        level = [item for one in level for item in (one.values() if isinstance(one, dict) else one)]
        depth += 1
    return depth


def _time(ts: str | float | None) -> str:
    if ts is None or ts == "":
        return stamp()
    # No date in seconds is as large as any in milliseconds since 1973.
    seconds = parse_time(ts if isinstance(ts, str) or ts > 1e11 else ts * 1000)
    if seconds is None:
        raise BadEvent("ts", "must be an ISO 8601 time or seconds since 1970, and at most a day ahead")
    return ts if isinstance(ts, str) else _written(seconds)


def _written(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")[:-6] + "Z"

"""What the hook knows of one session. Kept between calls, so each reads only what is new."""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from deck import __version__
from deck.analysis.mining.repeats import Repeats
from deck.config.paths import cache_folder, write_cache
from deck.model import events as e
from deck.model.state import Pricer
from deck.sources.parser import Parser
from deck.sources.storage.tail import read_on

RECENT_CALLS = 400
RECENT_RESPONSES = 8  # the records of one response lie together
KEPT_FOR = 7 * 86_400.0


class TranscriptState(Struct, array_like=True):
    """One transcript."""

    cursor: bytes = b""
    size: int = -1
    started: float = 0.0
    prompted: float = 0.0
    calls: list[e.ToolCall | e.ToolResult] = field(default_factory=list)  # since it was last spoken to
    refused: set[int] = field(default_factory=set)  # the keys of those that a hook refused
    spawns: dict[int, float] = field(default_factory=dict)  # when it asked for each agent, by call
    responses: dict[int, e.Response] = field(default_factory=dict)
    tokens: int = 0  # of the responses before those
    cost: float = 0.0

    def take(self, event: e.Event) -> None:
        if getattr(event, "copied", False):  # a fork's budget is for its own work
            return
        if not self.started and event.t >= e.TIMELESS:
            self.started = event.t
        if type(event) is e.ToolCall or type(event) is e.ToolResult:
            self.calls.append(event)
            if type(event) is e.ToolCall and event.kind is e.ToolKind.SPAWN:
                self.spawns[event.key] = event.t
        elif type(event) is e.Refusal:
            self.spawns.pop(event.key, None)
            if event.by is e.Refuser.HOOK:
                self.refused.add(event.key)
        elif type(event) is e.Delivery and event.wakes:
            self.calls, self.refused = [], set()
            self.prompted = event.t if event.sender == e.HUMAN else self.prompted
        elif type(event) is e.Response:
            known = self.responses.get(event.key, event)
            self.responses[event.key] = max(event, known, key=lambda response: response.tokens.total)

    def spent(self, price: Pricer) -> tuple[int, float]:
        """Tokens and dollars so far. Responses that can no longer grow are added up and forgotten."""
        for key in list(self.responses)[:-RECENT_RESPONSES]:
            response = self.responses.pop(key)
            self.tokens += response.tokens.total
            self.cost += _least_cost(response, price)
        recent = self.responses.values()
        tokens, cost = sum(one.tokens.total for one in recent), sum(_least_cost(one, price) for one in recent)
        return self.tokens + tokens, self.cost + cost

    def repeats(self) -> Repeats:
        """A refused call never ran, so it does not break a loop."""
        repeats, calls = Repeats(), dict[int, e.ToolCall]()
        for event in self.calls:
            if type(event) is e.ToolCall:
                calls[event.key] = event
            elif type(event) is e.ToolResult and event.key in calls and event.key not in self.refused:
                repeats.take(calls.pop(event.key), event)
        return repeats

    def refusals_in_a_row(self) -> int:
        results = [event.key in self.refused for event in reversed(self.calls) if type(event) is e.ToolResult]
        return [*results, False].index(False)


class HookState(Struct):
    version: str = __version__
    priced: bool = False
    files: dict[str, TranscriptState] = field(default_factory=dict)

    @classmethod
    def load(cls, transcript: str, *, priced: bool) -> "HookState":
        with suppress(OSError, ValueError):
            saved = msgspec.msgpack.decode(_file_for(transcript).read_bytes(), type=cls)
            if (saved.version, saved.priced) == (__version__, priced):
                return saved
        for path in _file_for(transcript).parent.glob("*"):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - KEPT_FOR:
                    path.unlink()
        return cls(priced=priced)

    def save(self, transcript: str) -> None:
        with suppress(OSError):  # then the next call reads it all again
            write_cache(_file_for(transcript), msgspec.msgpack.encode(self))

    def read(self, path: str, parser: type[Parser], deadline: float) -> bool:
        """False if time ran out first. The next call goes on from there."""
        transcript = self.files.setdefault(path, TranscriptState())
        try:
            size = os.path.getsize(path)
        except FileNotFoundError:
            return True
        while transcript.size != size:
            if time.monotonic() > deadline:
                return False
            reading = read_on(path, parser, transcript.cursor or None)
            if reading.fresh:
                transcript = self.files[path] = TranscriptState()
            for event in reading.events:
                transcript.take(event)
            del transcript.calls[: -2 * RECENT_CALLS]
            transcript.cursor, transcript.size = reading.cursor, -1 if reading.more else size
        return True


def _least_cost(response: e.Response, price: Pricer) -> float:
    """A modifier with no known price must not hide the whole response from a budget."""
    return price(response) or price(replace(response, modifiers=None, web_searches=0)) or 0.0


def _file_for(transcript: str) -> Path:
    return cache_folder() / "hook" / f"{e.key_of(transcript):x}"

"""The first layer of the Recorder: order in time, keys, notes and bodies."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec import Struct, field

from deck.model import events as e
from deck.model.bodies import Edit, Patch
from deck.model.text import brief
from deck.sources.engine import Engine
from deck.sources.parser import Clock, Output
from deck.sources.records import parse_time

T = TypeVar("T")
Text = str | Callable[[], str]  # a function is called only if the text is needed
MOST_REMEMBERED = 256
SHORTEST_UNIQUE_ID = 16


class BaseRecorder(Struct, array_like=True, dict=True):
    agent: str
    clock: Clock = field(default_factory=Clock)
    started: float = 0.0

    def bind(self, engine: Engine, out: Output, at: int = e.NOWHERE) -> None:
        """Call it for each record. Events go to `out`, and point at `at` for their bodies."""
        self.engine, self.out, self.at = engine, out, at

    def time(self, stamp: object) -> None:
        """The time of a record that should have one. Events keep their order whatever the times say."""
        t = self.clock.read(stamp, self.out)
        if not self.started:
            self.started = t

    def advance(self, stamp: object) -> None:
        """As `time`, where a missing time is no fault."""
        self.clock.t = max(self.clock.t, parse_time(stamp) or 0.0)
        self.started = self.started or self.clock.t

    def key(self, id: str) -> int:
        """Proxies number calls from one, so a short id is unique only within its agent."""
        return e.key_of(id if len(id) >= SHORTEST_UNIQUE_ID else self.agent + id)

    def note(self, text: str, *, body: Text | None = None, context: int | None = None) -> None:
        """Worth a line in the ledger, but changes no status. `context` is as on a `Note`."""
        at = e.NOWHERE if body is None else self.at
        self._emit(e.Note(self.clock.tick(), self.agent, brief(text), at, context), body or "")

    @property
    def wants_bodies(self) -> bool:
        return self.out.bodies is not None

    def _emit(self, event: e.Event, text: Text, patches: Iterable[Patch] = ()) -> None:
        self.out.emit(event)
        if self.out.bodies is not None and getattr(event, "at", e.NOWHERE) != e.NOWHERE:
            patches = tuple(patches)
            self.out.bodies.append((event, Edit(text_of(text), patches) if patches else text_of(text)))


def remember(memory: dict[str, T], name: str, value: T, limit: int = MOST_REMEMBERED) -> None:
    """Forgets the oldest entry beyond a limit, so that a cursor stays small."""
    memory[name] = value
    if len(memory) > limit:
        del memory[next(iter(memory))]


def text_of(text: Text) -> str:
    return text if isinstance(text, str) else text()

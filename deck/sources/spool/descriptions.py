"""What a self-reporter says about itself. If every event says the same, it is kept once a minute."""

from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from deck.model import events as e
from deck.model.text import brief
from deck.sources.parser import Output
from deck.sources.recorder import remember
from deck.sources.spool.schema import BusEvent

HOLDS_FOR = 60.0
MOST_REMEMBERED = 1024

_NOTHING = e.key_of(repr((None,) * 7))


class _Known(Struct, array_like=True, gc=False):
    digest: int  # 0 once the description has changed: from then on each is kept, as its order matters
    events: tuple[e.Profile | e.Label | e.Link, ...]
    first: float
    kept: float  # when it was last kept
    said: float  # and when last said


class Descriptions(Struct, array_like=True):
    """Of the agents in one file."""

    known: dict[str, _Known] = field(default_factory=dict)

    def changes_in(self, t: float, agent: str, said: BusEvent, out: Output) -> tuple[e.Event, ...]:
        fields = said.role, said.cwd, said.host, said.session, said.model, said.label, said.parent_id
        digest, known = e.key_of(repr(fields)), self.known.get(agent)
        if known and t >= known.first:
            if digest == _NOTHING:
                return ()
            if digest == known.digest and t < known.kept + HOLDS_FOR and said.type != "child_spawned":
                known.said = max(known.said, t)
                return ()
        events = tuple(_description(t, agent, said))
        if known is None:
            if said.type != "child_spawned":
                remember(self.known, agent, _Known(digest, events, t, t, t), MOST_REMEMBERED)
        elif known.digest and digest != _NOTHING:
            if t <= known.said > known.kept:  # this came late, and what was left out comes after it
                out.events += [replace(event, t=known.said) for event in known.events]
            if digest != known.digest:
                known.digest, known.events = 0, ()
            elif said.type != "child_spawned":
                known.kept = known.said = max(known.said, t)
        return events


def _description(t: float, agent: str, said: BusEvent) -> Iterator[e.Profile | e.Label | e.Link]:
    yield e.Profile(
        t, agent, said.role, cwd=brief(said.cwd, 1000) if said.cwd else "",
        host=brief(said.host) if said.host else "", seat=brief(said.session) if said.session else "",
        self_reported=True, model=brief(said.model) if said.model else "",
    )  # fmt: skip
    if said.label and not (said.type == "child_spawned" and said.child_id):
        # Without a child's id, the contract does not say whose label that is.
        rank = e.Rank.GUESSED if said.type == "child_spawned" else e.Rank.STATED
        yield e.Label(t, agent, brief(said.label), rank)
    if said.parent_id:
        yield e.Link(t, agent, e.ANY_ENGINE + said.parent_id)

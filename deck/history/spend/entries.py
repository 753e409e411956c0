"""What the ledger takes from an origin. Every release must read this format, so only append to it."""

from collections.abc import Iterable
from functools import reduce

import msgspec
from msgspec import Struct, field
from xxhash import xxh3_64_digest

from deck.model import events as e
from deck.model.cost.tariffs import Model
from deck.model.location.places import merge_profiles, tells_place
from deck.model.packing.compression import compress, decompress

ALIAS = "="  # begins an alias, which is kept as a child of its agent. The rest is a digest: it may be a title


def tag_of(name: str) -> int:
    """A self-reporter may name its parent without the engine, so agents are found by the end of the name."""
    return int(name[1:]) if name.startswith(ALIAS) else e.key_of(name.rpartition(":")[2])


def alias_of(name: str) -> str:
    return f"{ALIAS}{tag_of(name)}"


class Workplace(Struct, frozen=True, array_like=True, gc=False):
    """As much of a `Profile` as tells an agent's project and host."""

    cwd: str = ""
    repository: str = ""
    checkout: str = ""
    remote: str = ""
    on_branch: bool = False
    host: str = ""  # where a self-reporter says it runs

    @classmethod
    def of(cls, profile: e.Profile) -> "Workplace":
        on_branch = profile.branch not in ("", e.NO_BRANCH)
        return cls(profile.cwd, profile.repository, profile.checkout, profile.remote, on_branch, profile.host)

    def as_profile(self, t: float, agent: str) -> e.Profile:
        return e.Profile(
            t, agent, cwd=self.cwd, repository=self.repository, checkout=self.checkout, remote=self.remote,
            branch="some" if self.on_branch else "", host=self.host,
        )  # fmt: skip


class Entry(Struct, array_like=True):
    responses: list[e.Response] = field(default_factory=list)
    # Self-reporters' running totals, each after the key of its statement.
    totals: list[tuple[int, e.Response]] = field(default_factory=list)
    places: dict[str, tuple[float, Workplace]] = field(default_factory=dict)  # by agent, with their times
    parents: dict[str, tuple[int, str]] = field(default_factory=dict)  # by agent, with their ranks

    def add(self, events: Iterable[e.Event]) -> list[e.Profile]:
        """Takes the responses and parents. Returns the profiles that `place` wants."""
        profiles = []
        for event in events:
            if type(event) is e.Response:
                self.responses.append(event)
            elif type(event) is e.Profile and (event.host or tells_place(event)):
                profiles.append(event)
            elif type(event) is e.Link and not event.recurring:
                if event.rank > self.parents.get(event.agent, (-1, ""))[0]:
                    self.parents[event.agent] = int(event.rank), event.parent
            elif type(event) is e.Alias:
                self.parents[alias_of(event.name)] = 0, event.agent
            elif type(event) is e.Statement:
                self.totals += [(event.key, part) for part in event.events if type(part) is e.Response]
                profiles += self.add(part for part in event.events if type(part) is not e.Response)
        return profiles

    def place(self, profiles: Iterable[e.Profile]) -> None:
        by_agent: dict[str, list[e.Profile]] = {}
        for profile in profiles:
            by_agent.setdefault(profile.agent, []).append(profile)
        for agent, own in by_agent.items():
            if known := self.places.get(agent):
                own.append(known[1].as_profile(known[0], agent))
            own.sort(key=e.time_of)
            self.places[agent] = own[-1].t, Workplace.of(reduce(merge_profiles, own))

    @property
    def claims(self) -> list[e.Response]:
        return self.responses + [total for _, total in self.totals]

    def models(self) -> set[Model]:
        return {(claim.provider, claim.model) for claim in self.claims}


_ENTRY = msgspec.msgpack.Decoder(Entry)


def pack_entry(entry: Entry) -> bytes:
    content = compress(e.pack(entry))
    return content + xxh3_64_digest(content)


def unpack_entry(packed: bytes) -> Entry | None:
    """None if it is damaged, which SQLite does not notice inside a blob."""
    content = packed[:-8]
    return _ENTRY.decode(decompress(content)) if xxh3_64_digest(content) == packed[-8:] else None

"""What the process table showed, and when. Liveness is observed, never recorded by an engine."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from enum import StrEnum
from itertools import groupby
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from deck.model.events import agent_id, pack, time_of
from deck.model.status import PromptKind, RateLimit

PROMPT_DELAY = 10.0  # a prompt appears within this of the call that it is about
SLACK = 2.0  # between the clocks and write delays of an engine's different files
MOST_OUTAGES = 100  # remembered for one host
MOST_BYTES = 64 << 20  # of one host's observations. Past it, the older half is dropped
_OVERHEAD = 500  # bytes that an observation takes beside its text, roughly
PERMISSION_CHOICES = ("allow", "always", "deny")


class Presence(StrEnum):
    """From the strongest evidence to the weakest."""

    BLOCKED = "blocked"  # alive, and showing a prompt
    BUSY = "busy"
    IDLE = "idle"
    ALIVE = "alive"  # and nothing more is known
    FOREIGN = "foreign"  # a process is named, but cannot be checked from here
    GONE = "gone"
    UNSEEN = "unseen"  # none was found, and for this engine that proves nothing
    UNWATCHED = "unwatched"  # ends a remembered prompt: from here on there is no observation


LIVING = frozenset({Presence.BLOCKED, Presence.BUSY, Presence.IDLE, Presence.ALIVE})
_WEAKNESS = {presence: rank for rank, presence in enumerate(Presence)}


class Asker(StrEnum):
    """Whose prompt a BLOCKED process shows."""

    ITSELF = "itself"
    ANY_CALL = "any call"  # an open call of the agent or of a descendant
    ANY_QUESTION = "any question"


class Terminal(Struct, frozen=True, omit_defaults=True):
    """Where a process's terminal is."""

    pid: int = 0
    started: float = 0.0  # tells the process from a later one with its pid
    tty: str = ""
    tmux_socket: str = ""
    tmux_pane: str = ""
    job: str = ""  # the engine's handle for a session that has no terminal
    tmux_program: str = ""  # the executable of that tmux server, if it is known


def in_same_pane(first: Terminal, other: Terminal | None) -> bool:
    """Whether `other` is the process that a pane began with, or one that it soon started there."""
    if other is None or not first.tty or (first.tty, first.tmux_pane) != (other.tty, other.tmux_pane):
        return False
    return -SLACK <= other.started - first.started < 600  # a later server's pane may look the same


class Observation(Struct, frozen=True, omit_defaults=True):
    """Holds for the agent and for every descendant that has no observation of its own."""

    agent: str  # an id, an alias, or `every_agent_of(engine)`
    presence: Presence
    why: str
    certain: bool = True
    started: float = 0.0  # when the process began
    since: float = 0.0  # when the engine says this began; 0 if it does not say
    asker: Asker = Asker.ITSELF
    prompt: str = ""  # what is asked, if the engine says
    moved_on: bool = False  # the process now serves another session, but may still run this one's children
    terminal: Terminal | None = None
    cwd: str = ""
    paths: tuple[str, ...] = ()  # transcripts or their folders, to be read first whatever their age
    adopted: bool = False  # the process has outlived the one that started it; set by the collector
    t: float = 0.0  # set by the fleet, as is `host`
    host: str = ""
    prompt_id: str = ""  # the engine's own id for the prompt, if it gives one
    choices: tuple[str, ...] = ()  # of the prompt, if known: `PERMISSION_CHOICES`, or its options' labels
    prompt_kind: PromptKind | None = None  # if the engine says. Otherwise the open call tells
    prompts: int = 0  # how many are waiting for an answer, if the engine says
    rate_limit: RateLimit | None = None  # the agent itself is waiting to retry a request
    branch: str = ""  # that is checked out in `cwd`; set by the collector


def every_agent_of(engine: str) -> str:
    """The name for what holds when an agent has no better observation."""
    return agent_id(engine, "*")


def strongest(observations: Sequence[Observation]) -> Observation | None:
    if len(observations) < 2:
        return observations[0] if observations else None
    return min(observations, key=lambda seen: (_WEAKNESS[seen.presence], -seen.t, seen.host))


def _size(observations: Iterable[Observation]) -> int:
    return sum(_OVERHEAD + len(pack(seen)) for seen in observations)


class Observations:
    """Each name's observations over time, by host."""

    def __init__(self) -> None:
        self._history: dict[str, dict[str, list[Observation]]] = {}
        self._current: dict[str, dict[str, Observation]] = {}
        self._outages: dict[str, list[float]] = {}  # by host: when it was lost, regained, lost, ...
        self._sharing_home: dict[str, set[str]] = {}  # by host: the others that have the same records
        self._bytes: Counter[str] = Counter()  # by host

    def __iter__(self) -> Iterator[Observation]:
        return (seen for hosts in self._history.values() for past in hosts.values() for seen in past)

    def __contains__(self, name: str) -> bool:
        return name in self._history

    def current(self, host: str) -> list[Observation]:
        return list(self._current.get(host, {}).values())

    def update(self, host: str, t: float, found: Iterable[Observation]) -> list[Observation]:
        """Take all that a host now sees; what it no longer sees is gone. Returns what was added."""
        before, now = self._current.get(host, {}), dict[str, Observation]()
        for seen in found:
            now[seen.agent] = strongest([now.get(seen.agent, seen), seen]) or seen
        changes = [seen for name, seen in now.items() if before.get(name) != seen]
        for name in before.keys() - now.keys():
            # A pid file that is cleared away no longer says since when.
            if before[name].presence in LIVING or (
                before[name].presence is Presence.GONE and before[name].since
            ):
                changes.append(Observation(name, Presence.GONE, "its process ended", before[name].certain))
            elif before[name].presence is Presence.FOREIGN:
                changes.append(Observation(name, Presence.UNSEEN, "no process names it any more"))
        self._current[host] = now
        return [self.add(replace(seen, t=t, host=host)) for seen in changes]

    def add(self, seen: Observation) -> Observation:
        """Returns it as it is kept."""
        past = self._history.setdefault(seen.agent, {}).setdefault(seen.host, [])
        # A clock that steps back must not put the newest observation behind an older one.
        past.append(replace(seen, t=past[-1].t) if past and past[-1].t > seen.t else seen)
        self._bytes[seen.host] += _size([seen])
        return past[-1]

    def prepend(self, host: str, remembered: Iterable[Observation]) -> list[Observation]:
        """Take what a host saw before its history here begins, grouped by name. Returns what was new."""
        added: list[Observation] = []
        for name, group in groupby(remembered, attrgetter("agent")):
            past = self._history.get(name, {}).get(host, [])
            earlier = [replace(seen, host=host) for seen in group if not past or seen.t < past[0].t]
            if earlier:
                self._history.setdefault(name, {})[host] = sorted(earlier, key=time_of) + past
                added += earlier
        self._bytes[host] += _size(added)
        return added

    def ended_before(self, t: float) -> list[str]:
        """The names whose last observation is older than t."""
        return [name for name, hosts in self._history.items() if all(p[-1].t < t for p in hosts.values())]

    def forget(self, name: str) -> list[Observation]:
        """Drop a name's history, unless a host still sees it. Returns what was dropped."""
        if any(name in current for current in self._current.values()):
            return []
        hosts = self._history.pop(name, {})
        for host, past in hosts.items():
            self._bytes[host] -= _size(past)
        return [seen for past in hosts.values() for seen in past]

    def trim(self, host: str) -> list[Observation]:
        """Keep a host under its limit, and all that it sees now. Returns what was dropped."""
        if self._bytes[host] <= MOST_BYTES:
            return []
        times = sorted(seen.t for seen in self if seen.host == host)
        median, dropped = times[len(times) // 2], list[Observation]()
        for name in [name for name, hosts in self._history.items() if host in hosts]:
            past = self._history[name][host]
            count = bisect_right(past, median, key=time_of)
            if name in self._current[host]:
                count = min(count, len(past) - 1)
            dropped += past[:count]
            del past[:count]
            if not past:
                del self._history[name][host]
            if not self._history[name]:
                del self._history[name]
        self._bytes[host] -= _size(dropped)
        return dropped

    def at(self, names: Iterable[str], t: float) -> Observation | None:
        """Any host's proof of life wins."""
        found = self._all_at(names, t)
        if self._outages and len(found) > 1:
            heard = [seen for seen in found if seen.presence in LIVING and not self.lost_since(seen.host, t)]
            found = heard or found
        return strongest(found)

    def engine_fallback(self, names: Iterable[str], t: float, host: str) -> Observation | None:
        """What `every_agent_of` says of an agent whose record is on `host`.

        That no process runs on one host proves nothing of another's agents. Where a home is shared, it takes
        every host that has the record.
        """
        found = self._all_at(names, t)
        if len(self._current) < 2:
            return strongest(found)
        sharing = self.hosts_sharing_home(host)
        found = [s for s in found if s.host == host or s.host in sharing or s.host not in self._current]
        seen = strongest(found)
        if seen and seen.presence is Presence.GONE and sharing:
            if any(self.lost_since(other, t) for other in sharing):
                return replace(seen, presence=Presence.UNSEEN, why="a host that may run it is out of reach")
            return max(found, key=lambda one: (_WEAKNESS[one.presence], not one.certain, one is seen))
        return seen

    def _all_at(self, names: Iterable[str], t: float) -> list[Observation]:
        return [
            past[count - 1]
            for name in names
            if name in self._history
            for past in self._history[name].values()
            if (count := bisect_right(past, t, key=time_of))
            and past[count - 1].presence is not Presence.UNWATCHED
        ]

    def hosts_sharing_home(self, host: str) -> Set[str]:
        return self._sharing_home.get(host, frozenset())

    def share(self, host: str, other: str) -> bool:
        """Note that two hosts have the same records. Returns whether that is news."""
        if host == other or other in self.hosts_sharing_home(host):
            return False
        self._sharing_home.setdefault(host, set()).add(other)
        self._sharing_home.setdefault(other, set()).add(host)
        return True

    def reach(self, host: str, t: float, *, reachable: bool) -> bool:
        """Note that from t on a host can, or cannot, be heard. Returns whether that is news."""
        turns = self._outages.get(host, [])
        if reachable == (len(turns) % 2 == 0):
            return False
        self._outages[host] = [*turns[-2 * MOST_OUTAGES - len(turns) % 2 :], max([t, *turns[-1:]])]
        return True

    def lost_since(self, host: str, t: float) -> float:
        """When the host was last heard, if it was out of reach at t. Otherwise 0."""
        turns = self._outages.get(host, ())
        count = bisect_right(turns, t)
        return turns[count - 1] if count % 2 else 0.0

    def outage_times(self) -> list[float]:
        return [t for turns in self._outages.values() for t in turns]

    def times(self, names: Iterable[str]) -> list[float]:
        return [seen.t for name in names for past in self._history.get(name, {}).values() for seen in past]

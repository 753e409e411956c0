"""Takes in events, summaries and observations in any order, and notes which families they outdate."""

import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import groupby
from math import inf
from typing import get_args

from msgspec.structs import force_setattr, replace

from deck.model import events as e
from deck.model.agent import Agent
from deck.model.families.family import Evidence
from deck.model.families.lineage import Lineage
from deck.model.limits import LimitReading, UsageLimits
from deck.model.observations import Observation, Observations
from deck.model.origin import LOCAL, Origin
from deck.model.preferences import Preference
from deck.model.problems import Problem
from deck.model.signals import Mail, Signals
from deck.model.state import Pricer, unpriced
from deck.model.store.aliases import Aliases, loose_names
from deck.model.store.claims import Claims
from deck.model.store.copies import Copies
from deck.model.store.ledger import Ledger, prompt_lines, summary_lines
from deck.model.store.multimap import discard_from
from deck.model.store.statements import Statements
from deck.model.store.summaries import Summaries
from deck.model.store.summary import Summary, SummaryGroup, SumPricer
from deck.model.store.tails import Tails
from deck.model.store.track import Track

_ABOUT_OTHERS = frozenset({*get_args(Mail), e.Alias, e.Profile})


class Reducer:
    """The half of a `Fleet` that changes it."""

    def __init__(self) -> None:
        self.revision = 0  # rises with every change
        self.origins: dict[Origin, list[e.Event]] = {}  # see `tails` for what a long one may lack
        self.tracks: dict[str, Track] = {}
        # A summary counts in place of its agent's track, so events that are still arriving never show.
        self.summaries = Summaries(is_lost=lambda host: bool(self.observations.lost_since(host, inf)))
        self._records: dict[str, Track | Summary] = {}
        self._first_keys: dict[Origin, int] = {}  # of each one's first response
        self._contested: set[str] | None = None
        self.models: set[tuple[str, str]] = set()  # (provider, model) of every response
        self.observations = Observations()
        self.limits = UsageLimits()
        # Each listener is called with the events that were added, and those that were removed.
        self.listeners: list[Callable[[list[e.Event], list[e.Event]], None]] = []
        # The same for self-reporters' statements, which still have their original JSON at that point.
        self.relays: list[Callable[[list[e.Statement], list[e.Statement]], None]] = []
        self._problems: dict[Origin, Sequence[Problem]] = {}
        self._origins_of: defaultdict[str, set[Origin]] = defaultdict(set)
        self._agents_in: dict[Origin, list[str]] = {}
        self._claims = Claims()
        self._copies = Copies(self.origins.__getitem__)
        self._statements = Statements()
        self._aliases = Aliases(self._records)
        self._evidence = Evidence(self._records, self._aliases, self.observations, self._host_of, unpriced)
        self._lineage = Lineage(self._evidence)
        self._signals = Signals(self._resolve, self._lineage.parents.get)
        self.tails = Tails(self.tracks, self._claims, self._signals.take_out_prompts)
        self._changed: set[str] = set()  # agents whose families must be built again
        self._written: set[str] = set()  # agents that only have other events, until the next frame
        self._ledger: Ledger | None = None
        self._unrecorded: set[str] = set()  # names that have lost their record since the last `_settle`

    def add(self, origin: Origin, events: Sequence[e.Event], *, fresh: bool = False) -> None:
        """Add to an origin's events or, if `fresh`, replace them."""
        removed = self._take_back(origin) if fresh else []
        kept = list(map(_without_json, events)) if origin.engine == e.BUS else events
        is_new = origin not in self.origins
        if events:
            self._enter(origin, kept)
        if events or removed:
            gained, lost = self._claims.change(kept, removed)
            if origin.engine == e.BUS:
                self._relay(gained, lost, kept, events)
                gained, lost = self._statements.open(gained, lost)
            else:
                lost = self._copies.leave(origin, lost) if removed else lost
                if events and is_new:
                    self._copies.enter(origin, origin.name, events[0])
                gained = self._copies.gained(origin, gained) if events else gained
            self._count(gained, lost)
        while events and self._is_due(origin):
            self._trim(origin)

    def trim_some(self) -> bool:
        """Trims a little of an origin that was held whole and need not be. False if there is none."""
        if origin := next(filter(self._is_due, self.origins), None):
            self._trim(origin)
            self.revision += 1
        return origin is not None

    def _take_back(self, origin: Origin) -> list[e.Event]:
        agents, events = self._agents_in.pop(origin, []), self.origins.pop(origin, [])
        for agent in agents:
            discard_from(self._origins_of, agent, origin)
        self._changed.update(agents)
        self._first_keys.pop(origin, None)
        self.tails.release(origin, agents)
        self.tails.let_go(len(events))
        return events

    def _enter(self, origin: Origin, events: Sequence[e.Event]) -> None:
        self.origins.setdefault(origin, []).extend(events)
        self.tails.held += len(events)
        self.tails.check(origin, events)
        if origin not in self._first_keys:
            self._contested = None
            if key := next((one.key for one in events if type(one) is e.Response and one.key), 0):
                self._first_keys[origin] = key
        for agent, own in groupby(events, e.agent_of):
            agent = sys.intern(agent)
            for event in own:  # each was unpacked with its own copy of the id
                force_setattr(event, "agent", agent)
            if origin not in self._origins_of[agent]:
                self._origins_of[agent].add(origin)
                self._changed.add(agent)
                self._agents_in.setdefault(origin, []).append(agent)

    def retract(self, origin: Origin) -> None:
        self.add(origin, (), fresh=True)
        self.report(origin, ())

    def summarise(self, host: str, number: int, group: SummaryGroup | None) -> None:
        """Take a host's group of summaries, in place of any with that number. None withdraws it."""
        summaries, before = self.summaries, self.summaries.groups.get((host, number))
        if before:
            summaries.remove(host, number)
        others = summaries.add(host, number, group) if group else ()
        if group:
            self.models.update([(s.provider, s.model) for one in group.summaries for s in one.sums])
        for summary in (summary for one in (before, group) if one for summary in one.summaries):
            self._choose_record(summary.agent)
        for other in others:
            self.share(host, other)
        self._contested = None
        self.revision += 1

    def report(self, origin: Origin, problems: Sequence[Problem]) -> None:
        """Replace an origin's problems."""
        if list(self._problems.pop(origin, ())) != list(problems):
            self.revision += 1
        if problems:
            self._problems[origin] = problems

    def observe(self, host: str, t: float, found: Iterable[Observation]) -> None:
        """Take everything that a host's process table shows at t."""
        added = self.observations.update(host, t, found)
        self._observed(added, self.observations.trim(host))

    def read_limits(self, host: str, readings: Sequence[LimitReading]) -> None:
        """Replace the host's readings of usage limits."""
        self.limits.take(host, readings)
        self.revision += 1

    def remember(self, host: str, remembered: Iterable[Observation]) -> None:
        """Take the prompts that an earlier deck saw on the host. Call it after `observe`."""
        self._observed(self.observations.prepend(host, remembered), self.observations.trim(host))

    def forget_observed(self, before: float) -> None:
        """Drop the sessions that ended before this and have no record here."""
        self._settle()
        self._forget(self.observations.ended_before(before))

    def reach(self, host: str, t: float, *, reachable: bool) -> None:
        """From t on, the host can or cannot be heard. While it cannot, its agents are stale."""
        if self.observations.reach(host, t, reachable=reachable):
            self._hosts_changed({host, *self.observations.hosts_sharing_home(host)})
            for seen in self.observations.current(host):
                self._changed |= self._lineage.affected_by(seen.agent)

    def share(self, host: str, other: str) -> None:
        """The two hosts have the same records, so either may run those agents."""
        if self.observations.share(host, other):
            self._hosts_changed({host, other})
            for origin in self.tails.trimmed():
                if origin.host in (host, other):
                    self.tails.need_whole(origin)

    def _hosts_changed(self, hosts: set[str]) -> None:
        for agent, origins in self._origins_of.items():
            if any(origin.host in hosts for origin in origins):
                self._changed.add(agent)
        for agent in self.summaries:
            if not hosts.isdisjoint(self.summaries.hosts_of(agent)):
                self.summaries.choose(agent)
                self._choose_record(agent)
        self.revision += 1

    def recall(self, seen: Observation) -> None:
        """Take an observation that already has its time and host, as from a scene."""
        self._observed([self.observations.add(seen)], [])

    def reprice(
        self,
        price: Pricer,
        models: Collection[str],
        *,
        window_of: Callable[[Agent], int | None] | None = None,
        price_sum: SumPricer = lambda some: None,
    ) -> None:
        """Use `price` from now on. It differs from the last one only for these models."""
        self._evidence.price = price
        self._evidence.window_of = window_of or self._evidence.window_of
        self._changed.update(self.summaries.reprice(price_sum, models))
        for track in self.tracks.values():
            if any(model in models for model in track.models):
                track.reprice(price_sum)
                self._check_head(track)
                self._changed.add(track.agent)
        self.revision += 1

    def prefer(self, preferences: Mapping[str, Preference]) -> None:
        """Use these names, pins and hidden marks from now on."""
        before, self._evidence.preferences = self._evidence.preferences, preferences
        for agent, _ in before.items() ^ preferences.items():
            if self._lineage.family_of(agent):
                self._changed.add(agent)
            self.revision += 1

    def _choose_record(self, agent: str) -> None:
        """The agent's summary or its track has come or gone."""
        before, after = self._records.get(agent), self.summaries.get(agent) or self.tracks.get(agent)
        self._changed.add(agent)
        if before is after:
            return
        if after is None:
            del self._records[agent]
            self._unrecorded.add(agent)
        else:
            self._records[agent] = after
        if before is None or after is None:
            self._agent_added_or_removed(agent)
        for record, is_lost in ((before, True), (after, False)):
            if type(record) is Summary:
                self._evidence.projects.put(agent, None if is_lost else record.state.profile)
                for alias in record.aliases:
                    self._count_alias(alias, is_lost=is_lost)
                if self._ledger:
                    marks = summary_lines(record)
                    self._ledger.change(*(((), marks) if is_lost else (marks, ())), tracked=False)

    def _count_alias(self, alias: e.Alias, *, is_lost: bool) -> None:
        (self._aliases.remove if is_lost else self._aliases.add)(alias)
        self._changed |= {alias.agent, *self._lineage.affected_by(alias.name)}
        self._signals.renamed(alias.name)
        if is_lost:
            self._unrecorded.add(alias.name)

    def _is_due(self, origin: Origin) -> bool:
        """Copies are compared event by event, and self-reporters' totals run on, so those stay whole."""
        return self.tails.is_due(origin, len(self.origins[origin])) and not (
            origin.engine == e.BUS
            or self._copies.has_copy(origin)
            or self.observations.hosts_sharing_home(origin.host)
        )

    def _trim(self, origin: Origin) -> None:
        for agent, dropped in self.tails.trim(origin, self.origins[origin], self._evidence.price).items():
            self._changed.add(agent)
            if self._ledger:
                self._ledger.change((), dropped)

    def _check_head(self, track: Track) -> None:
        if track.head and not track.head.is_exact:
            self.tails.need_whole(track.head.origin)

    def _relay(
        self, gained: list[e.Event], lost: list[e.Event], kept: Sequence[e.Event], said: Sequence[e.Event]
    ) -> None:
        if not self.relays:
            return
        position = {one: number for number, one in reversed(list(enumerate(kept)))}
        # Claims are settled last, so an event that came with its own retry has lost its place.
        gained = sorted(gained, key=lambda one: position.get(one, -1))
        whole = [said[position[one]] if one in position else one for one in gained]
        for relay in self.relays:
            relay(_statements(whole), _statements(lost))

    def _agent_added_or_removed(self, agent: str) -> None:
        self._aliases.engines.add(agent.partition(":")[0])
        self._signals.renamed(agent, *(names := loose_names(agent)))
        for name in filter(self._lineage.is_named, names):
            self._changed |= self._lineage.affected_by(name) - {name}

    def _count(self, gained: list[e.Event], lost: list[e.Event]) -> None:
        changes: defaultdict[str, tuple[list[e.Event], list[e.Event]]] = defaultdict(lambda: ([], []))
        for is_lost, events in ((True, lost), (False, gained)):
            for agent, own in groupby(events, e.agent_of):
                changes[agent][is_lost].extend(own)
            for event in [event for event in events if type(event) in _ABOUT_OTHERS]:
                if isinstance(event, Mail):
                    (self._signals.remove if is_lost else self._signals.add)(event)
                elif type(event) is e.Profile:
                    (self._evidence.projects.remove if is_lost else self._evidence.projects.add)(event)
                elif type(event) is e.Alias:
                    self._count_alias(event, is_lost=is_lost)
        self.models.update([(event.provider, event.model) for event in gained if type(event) is e.Response])
        for agent, (added, removed) in changes.items():
            if agent not in self.tracks:
                agent = sys.intern(agent)
                self.tracks[agent] = Track(agent)
                self._choose_record(agent)
            track = self.tracks[agent]
            before = track.link, track.first
            track.change(added, removed)
            self._check_head(track)
            if not track.events and not track.head:
                del self.tracks[agent]
                self._choose_record(agent)
            elif before == (track.link, track.first) and (family := self._lineage.family_of(agent)):
                family.note_write(agent, track.last)
                self._written.add(agent)
            else:
                self._changed.add(agent)
        self.revision += 1
        for listener in self.listeners:
            listener(gained, lost)

    def _observed(self, added: list[Observation], dropped: list[Observation]) -> None:
        if self._ledger:
            self._ledger.change(prompt_lines(added), prompt_lines(dropped), tracked=False)
        for name in {seen.agent for seen in added + dropped}:
            if name.endswith(":*"):
                self._changed.update(agent for agent in self._records if agent.startswith(name[:-1]))
            else:
                self._changed |= self._lineage.affected_by(name)
            self.revision += 1

    def _forget(self, names: Iterable[str]) -> None:
        for name in names:
            in_use = name in self._records or self._aliases.holders(name) or self._lineage.has_children(name)
            if not in_use and not name.endswith(":*"):
                self._observed([], self.observations.forget(name))

    def _settle(self) -> None:
        self._evidence.projects.settle()
        self._rebuild()
        if self._unrecorded:
            names, self._unrecorded = self._unrecorded, set()
            self._forget(names)
            self._rebuild()

    def _rebuild(self) -> None:
        if self._changed:
            changed, self._changed = self._changed, set()
            for agent in self._lineage.rebuild(changed):
                self._signals.renamed(agent)

    def _resolve(self, name: str, t: float) -> str | None:
        agent = self._aliases.resolve(name, t)
        return agent if agent == e.HUMAN or agent in self._records else None

    def _host_of(self, agent: str) -> str:
        if host := self.summaries.host_of(agent):
            return host
        hosts = [origin.host for origin in self._origins_of.get(agent, ())]
        return LOCAL if LOCAL in hosts else min(hosts, default="")


def _statements(events: list[e.Event]) -> list[e.Statement]:
    return [event for event in events if type(event) is e.Statement]


def _without_json(event: e.Event) -> e.Event:
    return replace(event, said=b"") if type(event) is e.Statement else event

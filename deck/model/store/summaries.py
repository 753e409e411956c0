"""The summaries that a fleet holds, from all hosts."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from deck.model.origin import LOCAL, Origin
from deck.model.problems import Problem
from deck.model.store.summary import Summary, SummaryGroup, SumPricer, priced


class _Holder(NamedTuple):
    host: str
    group: SummaryGroup
    summary: Summary


class Summaries:
    """Hosts that share a home send the same summaries. One of each agent counts."""

    def __init__(self, is_lost: Callable[[str], bool]) -> None:
        self.groups: dict[tuple[str, int], SummaryGroup] = {}  # by host and number
        self.inexact: set[str] = set()  # agents whose summaries are invalid, or cannot be priced
        self._holders: dict[str, list[_Holder]] = {}  # by agent, the one that counts first
        self._problems: dict[Origin, Sequence[Problem]] = {}
        self._price: SumPricer | None = None
        self._is_lost = is_lost

    def __contains__(self, agent: object) -> bool:
        return agent in self._holders

    def __iter__(self) -> Iterator[str]:
        return iter(self._holders)

    def __len__(self) -> int:
        return len(self._holders)

    def get(self, agent: str) -> Summary | None:
        return self._holders[agent][0].summary if agent in self._holders else None

    def host_of(self, agent: str) -> str:
        """Of the summary that counts. Empty if there is none."""
        return self._holders[agent][0].host if agent in self._holders else ""

    def hosts_of(self, agent: str) -> list[str]:
        return [holder.host for holder in self._holders.get(agent, ())]

    def origins_of(self, agent: str) -> list[Origin]:
        host, group, summary = self._holders[agent][0]
        return [Origin(host, group.origins[n].engine, group.origins[n].name) for n in summary.origins]

    def problems(self) -> Mapping[Origin, Sequence[Problem]]:
        return self._problems

    def add(self, host: str, number: int, group: SummaryGroup) -> set[str]:
        """Returns the other hosts that have summarised any of these agents."""
        self.groups[host, number], others = group, set[str]()
        for summary in group.summaries:
            self._reprice(summary)
            earlier = self._holders.get(summary.agent, ())
            # Of one host's, the newest counts.
            self._holders[summary.agent] = [_Holder(host, group, summary), *earlier]
            if earlier:
                others.update(holder.host for holder in earlier if holder.host != host)
                self.choose(summary.agent)
            if group.is_inexact:
                self.inexact.add(summary.agent)
        for origin in group.origins:
            if origin.problems:
                self._problems[Origin(host, origin.engine, origin.name)] = origin.problems
        return others

    def remove(self, host: str, number: int) -> None:
        group = self.groups.pop((host, number))
        for agent in {summary.agent for summary in group.summaries}:
            self._holders[agent] = [holder for holder in self._holders[agent] if holder.group is not group]
            if not self._holders[agent]:
                del self._holders[agent]
                self.inexact.discard(agent)
        for origin in group.origins:
            if self._problems.get(key := Origin(host, origin.engine, origin.name)) is origin.problems:
                del self._problems[key]

    def choose(self, agent: str) -> None:
        """Prefers a host that can be asked for more, and then this machine."""
        if len(holders := self._holders[agent]) > 1:
            holders.sort(key=lambda holder: (self._is_lost(holder.host), holder.host != LOCAL, holder.host))

    def reprice(self, price: SumPricer, models: Collection[str]) -> list[str]:
        """Returns the agents that use one of the models."""
        self._price, changed = price, []
        for holders in self._holders.values() if models else ():
            for _, _, summary in holders:
                if any(some.model in models for some in summary.sums):
                    self._reprice(summary)
                    changed.append(summary.agent)
        return changed

    def _reprice(self, summary: Summary) -> None:
        if self._price and summary.sums:
            summary.state, exact = priced(summary.state, summary.sums, self._price)
            if not exact:
                self.inexact.add(summary.agent)

    def contested(
        self,
        origins_of: Mapping[str, Iterable[Origin]],
        first_keys: Mapping[Origin, int],
        is_claimed: Callable[[int], bool],
    ) -> set[str]:
        """The agents of the groups that share an agent or a response with something else on another host.

        The arguments describe the events that the fleet holds. A fork begins with a response of its
        original's, so first responses are enough to look for.
        """
        probes: defaultdict[str, set[int]] = defaultdict(set)
        for origin, key in first_keys.items():
            probes[origin.host].add(key)
        counted = [(host, group) for (host, _), group in self.groups.items() if self._counts(group)]
        for host, group in counted:
            probes[host].update(group.first_keys)
        foreign = {host: set[int]().union(*(v for k, v in probes.items() if k != host)) for host in probes}
        found = set[str]()
        for host, group in counted:
            agents = [summary.agent for summary in group.summaries]
            holders = [origin.host for agent in agents for origin in origins_of.get(agent, ())]
            if (
                any(holder != host for holder in holders)
                or any(map(self._hosts_disagree, agents))
                or not foreign[host].isdisjoint(array("Q", group.keys))
                or (not holders and any(map(is_claimed, group.first_keys)))
            ):
                found.update(agents)
        return found

    def _counts(self, group: SummaryGroup) -> bool:
        return any(self._holders[summary.agent][0].group is group for summary in group.summaries)

    def _hosts_disagree(self, agent: str) -> bool:
        first, *others = self._holders[agent]
        return any(
            other.host != first.host
            and (other.group.events, other.group.keys, other.summary.state.tokens)
            != (first.group.events, first.group.keys, first.summary.state.tokens)
            for other in others
        )

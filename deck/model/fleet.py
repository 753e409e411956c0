"""All events from all origins, and the frame at any moment."""

from collections.abc import Collection, Iterable, Sequence
from math import inf

from deck.model import events as e
from deck.model.agent import Agent
from deck.model.frame import Frame
from deck.model.origin import Origin
from deck.model.problems import Problem
from deck.model.reducer import Reducer
from deck.model.signals import Signal
from deck.model.status import Status
from deck.model.store.aliases import loose_names
from deck.model.store.ledger import Ledger, prompt_lines, summary_lines


class Fleet(Reducer):
    """`Reducer` has the methods that change it, and these read it."""

    def live(self, now: float) -> Frame:
        return self.frame_at(inf, now)

    def frame_at(self, t: float, clock: float | None = None) -> Frame:
        """Pure. Only families that changed, or that were under way at t, are judged again."""
        now = t if clock is None else clock
        self._settle()
        self._written.clear()
        families = self._lineage.families
        judged = [one.at(t, now) for one in families.values() if one.first <= t and one.known_from <= t]
        missing = (
            [root for root, one in families.items() if one.first <= t < one.known_from] if t < inf else []
        )

        def get(agent: str) -> Agent | None:
            family = self._lineage.family_of(agent)
            return family.at(t, now).agents.get(agent) if family and family.known_from <= t else None

        valid_until = min([family.valid_until for family in judged], default=inf)
        return Frame(t, now, [family.root for family in judged if family.root], get, valid_until, missing)

    def prepare(self, now: float) -> None:
        """Judge what has changed now, so that no one frame has all of history to fold."""
        changed, self._written = self._changed | self._written, set()
        self._settle()
        for family in set(filter(None, map(self._lineage.family_of, changed))):
            family.at(inf, now)

    def has_events(self, agent: str) -> bool:
        """False if the fleet has only a summary, or only the tail, of any of the agent's family."""
        self._settle()
        family = self._lineage.family_of(agent)
        return family is None or family.known_from == -inf

    @property
    def has_all_events(self) -> bool:
        return not self.summaries and not self.tails.trimmed()

    def is_summarised(self, agent: str) -> bool:
        """Whether the fleet has only a summary of any of the agent's family."""
        if not self.summaries or self.has_events(agent):
            return False
        return any(member in self.summaries for member in self.family_of(agent))

    def family_of(self, agent: str) -> Collection[str]:
        self._settle()
        family = self._lineage.family_of(agent)
        return family.members if family else (agent,)

    def inexact(self) -> set[str]:
        """The agents whose summaries may not give what their events would. Ask for their events."""
        if self._contested is None:
            hosts = {host for host, _ in self.summaries.groups}
            is_alone = not hosts or len(hosts.union([origin.host for origin in self.origins])) == 1
            self._contested = (
                set()
                if is_alone
                else self.summaries.contested(self._origins_of, self._first_keys, self._claims.has_response)
            )
        return self._contested | self.summaries.inexact

    def price(self, response: e.Response) -> float | None:
        return self._evidence.price(response)

    def events_of(self, agent: str, start: float = -inf, end: float = inf) -> list[e.Event]:
        """The agent's events with start < t <= end, in order. See `has_events` for what it may lack."""
        return self.tracks[agent].events.between(start, end) if agent in self.tracks else []

    def refusals_of(self, agent: str, end: float) -> list[e.Refusal]:
        return [one for one in self.tracks[agent].refusals if one.t <= end] if agent in self.tracks else []

    def blocked_with(self, agent: str, t: float) -> set[str]:
        """Who in the agent's family needed a human at t."""
        self._settle()
        family = self._lineage.family_of(agent)
        agents = family.judge(t, t).agents if family else {}
        return {name for name, one in agents.items() if one.status is Status.BLOCKED}

    @property
    def signal_revision(self) -> int:
        self._settle()
        return self._signals.revision

    @property
    def ledger(self) -> Ledger:
        """The ledger of all agents. It is built on first use, since most reports never need it."""
        if self._ledger is None:
            self._ledger = Ledger(self.tracks)
            self._ledger.change(prompt_lines(self.observations), (), tracked=False)
            for agent in self.tracks:
                self._ledger.change(self.events_of(agent), ())
            for summary in filter(None, map(self.summaries.get, self.summaries)):
                self._ledger.change(summary_lines(summary), (), tracked=False)
            self.listeners.append(self._ledger.change)
        return self._ledger

    def known_origins(self) -> set[Origin]:
        """The origins that have events or problems."""
        return self.origins.keys() | self._problems.keys()

    def length_of(self, origin: Origin) -> int:
        """How many events the origin has had, whether or not they are still held."""
        return len(self.origins.get(origin, ())) + self.tails.dropped(origin)

    def origins_of(self, agent: str) -> list[Origin]:
        if agent in self.summaries:
            return self.summaries.origins_of(agent)
        return sorted(self._origins_of.get(agent, ()))

    def agents_in(self, origin: Origin) -> Sequence[str]:
        return self._agents_in.get(origin, ())

    def origin_of(self, event: e.Event) -> Origin | None:
        """The origin that the event's `at` points into. For an unmarked event, the agent's longest."""
        digest = event.origin if isinstance(event, e.Located) else 0
        return max(
            self.origins_of(event.agent),
            key=lambda origin: (e.origin_digest(origin.name) == digest, self.length_of(origin)),
            default=None,
        )

    def signals(self) -> list[Signal]:
        self._settle()
        return self._signals.all()

    def signals_of(self, agent: Agent) -> list[Signal]:
        self._settle()
        children = [child.id for child in agent.children]  # whose results need not name their parent
        return self._signals.of(agent.id, [*self._aliases.names(agent.id), *loose_names(agent.id), *children])

    def resolve(self, name: str, t: float) -> str | None:
        """The id of the agent that a name stood for at t, if the fleet knows one."""
        self._settle()
        return self._resolve(name, t)

    def problems(self) -> list[tuple[str, Problem]]:
        """Every problem, with the host that it is on."""
        self._settle()
        found = [(origin.host, p) for origin, problems in sorted(self._all_problems()) for p in problems]
        for root in sorted(self._lineage.cycles):
            host, _, path = self.origins_of(root)[0]
            found.append((host, Problem(path, f"{root} is its own ancestor, so it is shown as a root")))
        return found

    def problems_of(self, origin: Origin) -> Sequence[Problem]:
        return self._problems.get(origin, ())

    def count_problems(self) -> int:
        """Counts the problems that are not minor."""
        serious = sum(not problem.minor for _, found in self._all_problems() for problem in found)
        return serious + len(self._lineage.cycles)

    def _all_problems(self) -> Iterable[tuple[Origin, Sequence[Problem]]]:
        return {**self.summaries.problems(), **self._problems}.items()

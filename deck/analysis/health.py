"""How the fleet is doing, in a few numbers."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from deck.model.agent import Agent
from deck.model.frame import Frame
from deck.model.status import BROKEN, GLYPHS, WORKING, Status
from deck.model.tokens import NO_TOKENS, Tokens
from deck.present import units
from deck.present.inbox import Inbox
from deck.present.inbox_items import TO_REVIEW


@dataclass
class Health:
    """Of the agents in a frame. A placeholder is only a name, and is not counted."""

    links: Mapping[str, str]  # each host that deck listens to, and why it is down, or "" if it is up
    counts: Counter[tuple[str, str, Status]] = field(default_factory=Counter)  # by host, engine and status
    tokens: Tokens = NO_TOKENS
    cost: float = 0.0
    unpriced_tokens: int = 0
    to_answer: int = 0  # the inbox's prompts, which include those that do not block their agent
    to_review: int = 0

    @classmethod
    def of(cls, frame: Frame, links: Mapping[str, str], inbox: Inbox) -> "Health":
        agents = [a for root in frame.roots for a in root.walk() if not a.placeholder or _is_known(a.status)]
        counts = Counter((agent.host, agent.engine, _status(agent)) for agent in agents)
        tokens = sum((agent.state.tokens for agent in agents), NO_TOKENS)
        return cls(
            links,
            counts,
            tokens,
            frame.totals.cost,
            frame.totals.unpriced_tokens,
            to_answer=len(inbox.needs_you),
            to_review=len(inbox.to_review),
        )

    @property
    def statuses(self) -> Counter[Status]:
        return sum(self._by_host().values(), Counter())

    @property
    def down(self) -> list[str]:
        return [host for host, why in self.links.items() if why]

    def as_json(self) -> dict[str, Any]:
        statuses, by_host = self.statuses, self._by_host()
        hosts = [
            {
                "name": host,
                **_rollup(by_host[host]),
                "up": self._up(host),
                "why": self.links.get(host) or None,
            }
            for host in sorted(by_host.keys() | self.links.keys())
        ]
        return {
            **_rollup(statuses),
            "to_answer": self.to_answer,
            "to_review": self.to_review,
            "statuses": {status.value: statuses[status] for status in Status},
            "tokens": self.tokens.as_json(),
            "total_tokens": self.tokens.total,
            "cost_usd": None if self.unpriced_tokens else round(self.cost, 8),
            "priced_usd": round(self.cost, 8),
            "unpriced_tokens": self.unpriced_tokens,
            "hosts": hosts,
        }

    def line(self) -> str:
        """Only glyphs and numbers, so nothing in it can be a status bar's markup."""
        counts = _rollup(self.statuses)
        parts = [
            (GLYPHS[Status.BLOCKED], self.to_answer),
            (TO_REVIEW, self.to_review),
            (GLYPHS[Status.RUNNING], counts["active"] - counts["needs_you"]),
            (GLYPHS[Status.FAILED], counts["failed"]),
            ("!", len(self.down)),
        ]
        shown = [f"{glyph}{number}" for glyph, number in parts if number] or [GLYPHS[Status.IDLE]]
        return " ".join([*shown, units.dollars(self.cost, self.unpriced_tokens)])

    def _up(self, host: str) -> bool | None:
        """None for a host that only self-reporters name."""
        return not self.links[host] if host in self.links else None

    def _by_host(self) -> defaultdict[str, Counter[Status]]:
        by_host: defaultdict[str, Counter[Status]] = defaultdict(Counter)
        for (host, _, status), number in self.counts.items():
            by_host[host][status] += number
        return by_host


def _status(agent: Agent) -> Status:
    """Work on a host that is out of reach may have ended. A question is still worth a look."""
    return Status.UNKNOWN if agent.stale and agent.status in WORKING - {Status.BLOCKED} else agent.status


def _is_known(status: Status) -> bool:
    """Whether a placeholder has this status only on real evidence."""
    return status not in (Status.UNKNOWN, Status.WAITING)


def _rollup(statuses: Counter[Status]) -> dict[str, int]:
    return {
        "agents": statuses.total(),
        "active": sum(statuses[status] for status in WORKING),
        "needs_you": statuses[Status.BLOCKED],
        "failed": sum(statuses[status] for status in BROKEN),
    }

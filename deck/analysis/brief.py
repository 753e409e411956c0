"""The check-in: what is stuck on you, failed, went silent, was refused or finished, and the spend."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from math import inf
from typing import Any, NamedTuple

from deck.model import events as e
from deck.model.agent import Agent, Totals
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.status import WORKING, Status
from deck.present import units
from deck.present.inbox import Inbox
from deck.present.inbox_items import final_reply, prompt_item
from deck.present.labels import doing
from deck.present.outline import place_of
from deck.present.redact import redact, redact_brief, redact_json
from deck.present.review.work import changes_in_words, work_of

MOST_SHOWN = 20  # of each section, in Markdown

HEADINGS = {
    "needs_you": "Stuck on you", "failed": "Failed", "silent": "Went silent", "refused": "Refused",
    "finished": "Finished", "stopped": "Stopped", "working": "Still working",
}  # fmt: skip
WITH_RESULTS = ("failed", "finished", "stopped")  # these sections give each agent's answer and changes

_MARKUP = re.compile(r"[\\`*\[\]<>|#&~$]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\.")


class BriefItem(NamedTuple):
    agent: Agent
    t: float
    why: str


@dataclass
class Brief:
    start: float
    end: float
    down: Mapping[str, str]  # hosts that could not be read, and why
    inbox: Inbox
    sections: dict[str, list[BriefItem]] = field(default_factory=lambda: {name: [] for name in HEADINGS})
    projects: defaultdict[str, Totals] = field(default_factory=lambda: defaultdict(Totals))  # their spend

    @classmethod
    def of(cls, fleet: Fleet, frame: Frame, start: float, links: Mapping[str, str], inbox: Inbox) -> "Brief":
        """Only what happened from `start` on counts, bar whoever is still stuck or at work."""
        made = cls(start, frame.clock, {host: why for host, why in links.items() if why}, inbox)
        for root in frame.roots:
            for agent in root.walk():
                events = fleet.events_of(agent.id, start, frame.t)
                for section, t, why in _news_of(agent, agent is root, events, start):
                    made.sections[section].append(BriefItem(agent, t, why))
                made._count(fleet, place_of(root) or "no project", events)
        for name, items in made.sections.items():
            items.sort(key=lambda item: (item.t if name == "needs_you" else -item.t, item.agent.id))
        return made

    def _count(self, fleet: Fleet, project: str, events: list[e.Event]) -> None:
        for event in events:
            if type(event) is e.Response and (tokens := event.tokens.total):
                spend, cost = self.projects[project], fleet.price(event)
                spend.tokens += tokens
                spend.cost += cost or 0
                spend.unpriced_tokens += tokens if cost is None else 0

    @property
    def spend(self) -> Totals:
        total = Totals()
        for spend in self.projects.values():
            total.add(spend)
        return total

    def as_json(self) -> dict[str, Any]:
        sections = {
            name: [self._item_json(name, item) for item in items] for name, items in self.sections.items()
        }
        projects = [{"project": name, **_spend_json(spend)} for name, spend in self._costliest_first()]
        return {
            "since": units.iso(self.start), "until": units.iso(self.end), **redact_json(sections),
            "to_answer": len(self.inbox.needs_you), "to_review": len(self.inbox.to_review),
            "spend": {**_spend_json(self.spend), "projects": redact_json(projects)},
            "hosts_down": {host: redact(why) for host, why in self.down.items()},
        }  # fmt: skip

    def _item_json(self, section: str, item: BriefItem) -> dict[str, Any]:
        agent = item.agent
        fields = {"agent": agent.id, "label": agent.label, "why": item.why, "at": units.iso(item.t)}
        if section not in WITH_RESULTS:
            return fields
        reply = final_reply(agent)
        return {
            **fields,
            "unseen": self._is_unseen(agent),
            "answer": reply.text if reply else None,
            "question": reply.question or None if reply else None,
            "changes": _changes_of(agent) or None,
        }

    def _is_unseen(self, agent: Agent) -> bool:
        item = self.inbox.item_of(agent.id)
        return item is not None and not self.inbox.marks.is_seen(item)

    def markdown(self) -> str:
        since = f"{_moment(self.start)} to" if self.start > -inf else "everything up to"
        counts = [
            f"{len(items):,} {HEADINGS[name].lower()}" for name, items in self.sections.items() if items
        ]
        blocks = [f"# Brief: {since} {_moment(self.end)}", f"{', '.join(counts) or 'Nothing happened'}."]
        if self.inbox.items:
            to_answer, to_review = len(self.inbox.needs_you), len(self.inbox.to_review)
            blocks.append(f"In your inbox: {to_answer:,} to answer, {to_review:,} to review.")
        blocks += [f"**{_plain(host)} could not be read:** {_plain(why)}" for host, why in self.down.items()]
        for name, items in self.sections.items():
            if items:
                lines = [line for item in items[:MOST_SHOWN] for line in self._lines(name, item)]
                lines += [f"- and {len(items) - MOST_SHOWN:,} more"] if len(items) > MOST_SHOWN else []
                blocks += [f"## {HEADINGS[name]}", "\n".join(lines)]
        if self.projects:
            rows = [f"| {_plain(name)} | {_spend_cells(spend)} |" for name, spend in self._costliest_first()]
            table = ["| Project | Tokens | Cost |", "|---|--:|--:|", *rows]
            blocks += ["## Spend", "\n".join([*table, f"| **Total** | {_spend_cells(self.spend)} |"])]
        return "\n\n".join(blocks)

    def _costliest_first(self) -> list[tuple[str, Totals]]:
        return sorted(self.projects.items(), key=lambda pair: (-pair[1].cost, -pair[1].tokens, pair[0]))

    def _lines(self, section: str, item: BriefItem) -> Iterator[str]:
        yield self._line(item)
        if section in WITH_RESULTS:
            reply = final_reply(item.agent)
            question = reply.question if reply else ""
            if reply and reply.text != question:
                yield f"  - Said: {_plain(reply.text)}"
            if question:
                yield f"  - Asked (inferred): {_plain(question)}"
            if changes := _changes_of(item.agent):
                yield f"  - Changed: {_plain(changes)}"
            if self._is_unseen(item.agent):
                yield "  - Not seen yet"

    def _line(self, item: BriefItem) -> str:
        agent = item.agent
        facts = [_plain(place_of(agent)), f"{units.age(self.end - item.t)} ago" if item.t else ""]
        within = f" in {_plain(agent.root.label)}" if agent.parent else ""
        details = f" ({', '.join(filter(None, facts))})" if any(facts) else ""
        return f"- **{_plain(agent.label)}**{within}{details}" + (f": {_plain(item.why)}" if item.why else "")


def _news_of(
    agent: Agent, is_root: bool, events: list[e.Event], start: float
) -> Iterator[tuple[str, float, str]]:
    status, recent = agent.status, agent.since >= start
    why = agent.why if agent.certain else f"{agent.why} (inferred)"
    failures = [event for event in events if type(event) is e.StatusChange and event.status is Status.FAILED]
    if status is Status.BLOCKED:
        yield "needs_you", agent.since, f"{redact(doing(agent))}: {why}" if agent.tool else why
    elif agent.asks:
        asks = prompt_item(agent)
        yield "needs_you", asks.since, f"{asks.kind}, while it is {status}: {asks.text}"
    elif status is Status.FAILED:
        if recent or failures:
            yield "failed", failures[-1].t if failures else agent.since, why
    elif status in (Status.DEAD, Status.UNKNOWN):
        if not agent.placeholder and (recent or agent.state.heartbeat):
            yield "silent", agent.since, why
    elif is_root and status in WORKING and agent.stale:
        yield "silent", agent.stale, f"its host is out of reach. It was {status}"
    elif is_root and status in WORKING:
        yield "working", agent.subtree.updated, doing(agent)
    elif (
        is_root and agent.subtree.updated >= start and not (agent.placeholder or agent.state.profile.internal)
    ):
        subagents = agent.subtree.agents - 1
        if Status.STOPPED in (status, agent.state.status):
            yield "stopped", agent.subtree.updated, why
        elif agent.state.status is not Status.FAILED:
            detail = f"with {units.plural(subagents, 'subagent')}" if subagents else ""
            yield "finished", agent.subtree.updated, detail
    if failures and status is not Status.FAILED:
        times = units.plural(len(failures), "time")
        yield "failed", failures[-1].t, f"{failures[-1].why} (failed {times}, and is now {status})"
    for event in events:
        if type(event) is e.Refusal:
            parts = f"by {event.by}", redact(event.what), event.why
            yield "refused", event.t, ": ".join(filter(None, parts))


def _changes_of(agent: Agent) -> str:
    return changes_in_words(work_of(agent, subtree=True))


def _plain(text: str) -> str:
    """Outside text, masked, as Markdown that shows just that text."""
    return _MARKUP.sub(r"\\\g<0>", redact_brief(text, 300))


def _moment(t: float) -> str:
    return datetime.fromtimestamp(max(t, 0)).strftime("%Y-%m-%d %H:%M")


def _spend_cells(spend: Totals) -> str:
    return f"{units.count(spend.tokens)} | {units.dollars(spend.cost, spend.unpriced_tokens)}"


def _spend_json(spend: Totals) -> dict[str, Any]:
    return {"tokens": spend.tokens, "cost_usd": None if spend.unpriced_tokens else round(spend.cost, 8)}

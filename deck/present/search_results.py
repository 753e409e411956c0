"""The findings of all hosts, put together."""

from collections.abc import Iterable
from typing import Any

from deck.model.origin import LOCAL
from deck.model.search import Findings, Match
from deck.present.units import iso, plural


class SearchResults:
    def __init__(self, hosts: Iterable[str]) -> None:
        self.matches: dict[str, Match] = {}  # by agent. Hosts that share a home find the same agents
        self.waiting: dict[str, tuple[int, int]] = dict.fromkeys(hosts, (0, 0))  # with their progress
        self.gaps: list[str] = []  # what was not searched, and why
        self.limited = False
        self._provisional: set[str] = set()

    def take(self, host: str, findings: Findings) -> None:
        self.waiting[host] = findings.done, findings.total
        for match in findings.matches:
            match.host, known = host, self.matches.get(match.agent)
            is_firm = known is not None and match.agent not in self._provisional
            if is_firm and known and (findings.provisional or host not in (known.host, LOCAL)):
                continue
            self.matches[match.agent] = match
            (self._provisional.add if findings.provisional else self._provisional.discard)(match.agent)
        self.limited |= findings.limited
        place = "" if host == LOCAL else f"{host}:"
        self.gaps += [f"{place}{one.path}: {one.message}" for one in findings.problems]

    def finish(self, host: str, failure: str = "") -> None:
        del self.waiting[host]
        for agent in [one for one in self._provisional if self.matches[one].host == host]:
            self._provisional.remove(agent)
            del self.matches[agent]
        if failure:
            self.gaps.append(f"{'this machine' if host == LOCAL else host} was not searched: {failure}")

    def keep(self, matches: list[Match], most: int | None) -> None:
        self.limited |= most is not None and len(matches) > most
        self.matches = {match.agent: match for match in matches[:most]}

    @property
    def ranked(self) -> list[Match]:
        return sorted(self.matches.values(), key=lambda match: match.rank)

    @property
    def why_incomplete(self) -> list[str]:
        count = len(self.matches)
        limit = f"more than {plural(count, 'agent')} {'matches' if count == 1 else 'match'}"
        return [*dict.fromkeys(self.gaps), *[limit] * self.limited]


def results_json(results: SearchResults) -> dict[str, Any]:
    ranked = results.ranked
    return {
        "complete": not results.why_incomplete,
        "incomplete_because": results.why_incomplete,
        "hits": [
            {"agent": match.agent, "kind": hit.kind, "at": iso(hit.t), "snippet": hit.snippet}
            for match in ranked
            for hit in match.hits
        ],
        "agents": [
            {
                "id": match.agent,
                "label": match.label,
                "host": match.host,
                "project": match.project or None,
                "branch": match.branch or None,
                "parent": match.parent or None,
                "updated": iso(match.updated),
            }
            for match in ranked
        ],
    }


def around_match(snippet: str, start: int, room: int) -> str:
    """Drops enough of its opening that a match at `start` shows within so many cells."""
    lead = max(room // 4, 4)
    if start <= lead or (snippet.isascii() and len(snippet) <= room):
        return snippet
    lead = lead if snippet[1:start].isascii() else lead // 2  # such characters may be two cells wide
    cut = space + 1 if (space := snippet.find(" ", start - lead, start)) >= 0 else start - lead
    return f"…{snippet[cut:]}"

"""The work of an agent or of its subtree, summed for a screen or a report."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

from deck.model import events as e
from deck.model.agent import Agent
from deck.model.status import ALIVE
from deck.model.work import FileTotal, file_totals
from deck.present.units import plural


class WorkSummary(NamedTuple):
    files: list[FileTotal]
    commits: list[e.Commit]
    pull_requests: list[str]
    shells: list[e.BackgroundShell]  # with no recorded end, in a session that is still alive


def members(agent: Agent, *, subtree: bool) -> list[Agent]:
    return list(agent.walk()) if subtree else [agent]


def work_of(agent: Agent, *, subtree: bool = False) -> WorkSummary:
    agents = members(agent, subtree=subtree)
    works = [one.state.work for one in agents]
    return WorkSummary(
        files_of(agents, agent.cwd),
        sorted((commit for work in works for commit in work.commits), key=e.time_of),
        list(dict.fromkeys(url for work in works for url in work.pull_requests)),
        [shell for work in works for shell in work.shells] if agent.root.status in ALIVE else [],
    )


def files_of(
    agents: Sequence[Agent], cwd: str, *, since: float = -inf, until: float = inf
) -> list[FileTotal]:
    """What these agents changed with since < t <= until."""
    changes = [
        (change, folder)
        for agent in agents
        for folder in [agent.cwd or cwd]
        for change in agent.state.work.changes
        if since < change.t <= until
    ]
    return file_totals(sorted(changes, key=lambda pair: pair[0].t), cwd)


def changes_in_words(work: WorkSummary) -> str:
    """Such as `3 files +44 −7, 1 commit, PR #7`. A sum that lacks some counts ends in `+?`."""
    parts = []
    if work.files:
        added, removed = [file.added for file in work.files], [file.removed for file in work.files]
        counts = f"+{sum(filter(None, added)):,} −{sum(filter(None, removed)):,}"
        parts.append(f"{plural(len(work.files), 'file')} {counts}{' +?' if None in added + removed else ''}")
    if work.commits:
        parts.append(plural(len(work.commits), "commit"))
    parts += [f"PR #{url.rstrip('/').rpartition('/')[2]}" for url in work.pull_requests]
    return ", ".join(parts)


def work_json(agent: Agent) -> dict[str, Any]:
    work = agent.state.work
    files = work.files(agent.cwd) if work.changes else []
    return {
        "files": [{"path": file.path, "added": file.added, "removed": file.removed} for file in files],
        "plan": {"done": work.plan_done, "total": len(work.plan)} if work.plan else None,
        "commits": [{"sha": commit.sha, "subject": commit.subject} for commit in work.commits],
        "pull_requests": work.pull_requests,
    }

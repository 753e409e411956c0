"""Which changes between live frames are worth interrupting the user for."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from deck.model.agent import Agent
from deck.model.frame import Frame
from deck.model.status import BROKEN, WORKING, Status
from deck.present import units

NEEDS_YOU, FAILED, FINISHED, ALERT = "needs-you", "failed", "finished", "alert"
LIMIT_RESET = "limit-reset"
SETTLING = 0.4  # seconds for which a change must hold. An engine's files disagree for a moment


class Notice(NamedTuple):
    occasion: str
    agent: Agent
    text: str


class _LastSeen(NamedTuple):
    status: Status
    call: int  # the key of the call that it is blocked on
    working_since: float
    heard: bool  # its host was reporting as things happened


class Notices:
    """`host_of` gives the host that reports an agent."""

    def __init__(self, long_job: float, host_of: Callable[[Agent], str]) -> None:
        self._long_job, self._host_of = long_job, host_of
        self._roots: dict[str, Agent] = {}
        self._known: dict[str, _LastSeen] = {}
        self._listening: Mapping[str, float] = {}
        self._pending: dict[
            str, tuple[float, str, float]
        ] = {}  # by agent: when due, the occasion, time worked

    @property
    def due_at(self) -> float | None:
        return min((due for due, _, _ in self._pending.values()), default=None)

    def look(self, frame: Frame, listening: Mapping[str, float]) -> None:
        """`listening` says since when each host has been caught up. What any other reports is old news."""
        before, self._roots = self._roots, {root.id: root for root in frame.roots}
        if listening != self._listening:
            before, self._listening = {}, listening
        for root in frame.roots:
            if before.get(root.id) is not root:  # a family that has not changed is the same object
                for agent in root.walk():
                    self._compare(agent, frame.clock)

    def _compare(self, agent: Agent, now: float) -> None:
        status, was = agent.status, self._known.get(agent.id)
        since = None if agent.stale else self._listening.get(self._host_of(agent))
        began = was.working_since if was and was.working_since else 0.0
        working = (began or agent.state.prompted or agent.since or now) if status in WORKING else 0.0
        call = agent.tool.key if agent.tool and status is Status.BLOCKED else 0
        call = call or (was.call if was and was.status is status else 0)
        self._known[agent.id] = _LastSeen(status, call, working, since is not None)
        if since is None or not (was.heard if was else max(agent.since, agent.state.updated) > since):
            return
        if status is Status.BLOCKED:
            if not was or was.status is not status or (was.call and was.call != call):
                self._pending[agent.id] = now + SETTLING, NEEDS_YOU, 0.0
        elif agent.state.profile.internal or (was and was.status is status):
            return
        elif status in BROKEN:
            # What ended long ago may be judged anew, which is no news.
            if not was or was.status in WORKING or (was.status not in BROKEN and agent.since > since):
                self._pending[agent.id] = now + SETTLING, FAILED, 0.0
        elif status in (Status.DONE, Status.IDLE) and began and not agent.parent:
            worked = max(agent.since, agent.subtree.updated) - began
            if worked >= self._long_job and agent.state.status is not Status.STOPPED:
                self._pending[agent.id] = now + SETTLING, FINISHED, worked

    def take_due(self, frame: Frame) -> list[Notice]:
        """Those that still hold. A family that fails together is one notice."""
        due = {name: held for name, held in self._pending.items() if held[0] <= frame.clock}
        notices = []
        for name, (_, occasion, worked) in due.items():
            del self._pending[name]
            agent = frame.get(name)
            if agent is None or agent.stale:
                continue
            if occasion == NEEDS_YOU and agent.status is Status.BLOCKED:
                asked = f"{agent.tool.name} {agent.tool.summary}".strip() if agent.tool else agent.why
                notices.append(Notice(occasion, agent, f"needs you: {asked}"))
            elif occasion == FAILED and agent.status in BROKEN:
                if not (agent.parent and agent.parent.status in BROKEN and agent.parent.id in due):
                    verb = "failed" if agent.status is Status.FAILED else "died"
                    notices.append(Notice(occasion, agent, f"{verb}: {agent.why}"))
            elif occasion == FINISHED and agent.status in (Status.DONE, Status.IDLE):
                notices.append(Notice(occasion, agent, f"finished after {units.duration(worked)}"))
        return notices

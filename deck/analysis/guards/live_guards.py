"""The guards as the screen and the server run them: with dismissals, learning and the alert command."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf

from deck.analysis.guards.alert_command import announce
from deck.analysis.guards.alert_sets import dismissals
from deck.analysis.guards.alerts import Alert
from deck.analysis.guards.guards import Guards
from deck.analysis.mining.profiles import LEARN_EVERY, RunProfiles
from deck.config.file import Config
from deck.config.interpreter import module_argv
from deck.config.sections.guards import Section
from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.problems import UserError

UPDATE_TIME_LIMIT = 0.005  # seconds that one update may hold up the loop
FRESH = 600.0  # an older alert about a run that has ended is history, not news
SETTLING = 3.0  # files arrive one by one, so an alert may stand only until the next is read
LEARN_FIRST_AFTER = 60.0  # by then the collector has done the urgent reading
REREAD_EVERY = 5.0  # dismissals, which another deck may have made

# -P keeps the working folder off the import path.
_LEARN = module_argv("deck", "mine", "--learn")


class LiveGuards:
    """Call `update` when the fleet has changed or the clock has reached `wake_at`, and keep `run` going.

    With `real` off, as for a mock fleet, nothing is learned, stored or announced.
    """

    def __init__(self, fleet: Fleet, config: Config, *, real: bool = True) -> None:
        self._section, self._real = config.get(Section), real
        self._profiles = RunProfiles.load() if real and self._section.learn else RunProfiles()
        self.guards = Guards(fleet, self._section, self._profiles)
        self.alerts: list[Alert] = []  # oldest first, without the dismissed
        self.revision = 0  # rises when `alerts` changes
        self.problem = ""  # the last failure of the alert command
        self._dismissed, self._read_at = frozenset[str](), -inf
        self._known: set[str] = set()
        self._settling: dict[str, float] = {}  # when each new alert becomes news
        self._news: asyncio.Queue[list[tuple[Alert, Agent]]] = asyncio.Queue()

    @property
    def wake_at(self) -> float:
        return min(self.guards.wake_at, min(self._settling.values(), default=inf))

    def update(self, frame: Frame) -> list[Alert]:
        """Returns the alerts that are news."""
        changed = self.guards.update(frame, UPDATE_TIME_LIMIT)
        if self._real and self.guards.alerts and (changed or frame.clock > self._read_at + REREAD_EVERY):
            dismissed, self._read_at = dismissals().ids(), frame.clock
            changed, self._dismissed = changed or dismissed != self._dismissed, dismissed
        if changed:
            self._show()
            fresh = (alert.id for alert in self.alerts if alert.id not in self._known)
            self._settling = {alert: self._settling.get(alert, frame.clock + SETTLING) for alert in fresh}
        settled = {alert for alert, t in self._settling.items() if t <= frame.clock}
        self._known |= settled
        self._settling = {alert: t for alert, t in self._settling.items() if alert not in settled}
        unseen = ((alert, frame.get(alert.agent)) for alert in self.alerts if settled and alert.id in settled)
        news = [
            (alert, agent)
            for alert, agent in unseen
            if agent and (agent.subtree.working or alert.t > frame.clock - FRESH)
        ]
        if news and self._real and self._section.on_alert:
            self._news.put_nowait(news)
        return [alert for alert, _ in news]

    def is_dismissed(self, alert: Alert) -> bool:
        return alert.id in self._dismissed

    def dismiss(self, alert: Alert, *, undo: bool = False) -> None:
        """Raises UserError if it cannot be stored."""
        if self._real:
            (dismissals().remove if undo else dismissals().add)(alert.id)
        self._dismissed = self._dismissed - {alert.id} if undo else self._dismissed | {alert.id}
        self._show()

    async def run(self, changed: Callable[[], None]) -> None:
        """Until cancelled. `changed` asks for an `update`."""
        if self._real:
            await asyncio.gather(self._announce(changed), self._learn(changed))

    def _show(self) -> None:
        self.alerts = [alert for alert in self.guards.alerts if alert.id not in self._dismissed]
        self.revision += 1

    async def _announce(self, changed: Callable[[], None]) -> None:
        while True:
            news = await self._news.get()
            try:
                await asyncio.to_thread(announce, self._section.on_alert, news)
            except UserError as error:
                self.problem = str(error)
                changed()

    async def _learn(self, changed: Callable[[], None]) -> None:
        """A child process reads history, so that this one never holds it."""
        await asyncio.sleep(LEARN_FIRST_AFTER)
        revision = None
        while self._section.learn:
            idle, revision = revision == self.guards.fleet.revision, self.guards.fleet.revision
            if not idle and RunProfiles.load().stale(time.time()):
                await _learn_in_child()
            if (profiles := RunProfiles.load()).learned != self._profiles.learned:
                self._profiles = profiles
                self.guards.use(profiles)
                changed()
            await asyncio.sleep(LEARN_EVERY)


async def _learn_in_child() -> None:
    quiet = asyncio.subprocess.DEVNULL
    with suppress(OSError):  # the limits then stay as they are
        child = await asyncio.create_subprocess_exec(*_LEARN, stdin=quiet, stdout=quiet, stderr=quiet)
        try:
            os.setpriority(os.PRIO_PROCESS, child.pid, 19)
            await child.wait()
        finally:
            if child.returncode is None:
                child.terminate()

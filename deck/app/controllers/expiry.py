"""Says, the first time that a host reports it, that an engine is about to delete sessions."""

import asyncio
from contextlib import suppress

from deck.analysis.guards.alert_sets import AlertSet
from deck.app.controller import Controller
from deck.collector.archiver import EXPIRY
from deck.collector.collector import OWN
from deck.model.events import key_of
from deck.model.origin import LOCAL, Origin
from deck.model.problems import Problem, UserError
from deck.widgets.kit.line import Span
from deck.widgets.state import DeckState


class Expiry(Controller):
    """Later runs leave it among the minor problems."""

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._known: set[tuple[str, str]] = set()  # hosts, each with an engine's root

    def before_frame(self) -> None:
        state = self.state
        for host in state.hosts.connections if state.hosts else ():
            for problem in state.fleet.problems_of(Origin(host, OWN, EXPIRY)):
                if (host, problem.path) not in self._known:
                    self._known.add((host, problem.path))
                    self.run_worker(self._say_once(host, problem))

    async def _say_once(self, host: str, problem: Problem) -> None:
        is_first, state = True, self.state
        with suppress(UserError):  # then the next run says it again
            is_first = await asyncio.to_thread(
                AlertSet("warned").add, f"{key_of(f'{host} {problem.path}'):x}"
            )
        if is_first:
            summary = problem.message.partition(", as")[0] + ("" if host == LOCAL else f" on {host}")
            state.say(f"{summary}. {state.key_for('problems')} says how to keep them")
            texts = ("sessions expire soon", "sessions expire", "expiry")
            state.badges["expiry"] = [*([Span(f"! {text}", "warning", "problems")] for text in texts), []]
            state.changed()

"""Opens the list of usage limits, and says when a limit that stopped an agent has reset."""

from math import inf

from deck.analysis.limits import Resets, reset_words
from deck.analysis.notices import LIMIT_RESET, Notice
from deck.app.controller import Controller
from deck.app.controllers.notifications import Notifications
from deck.model.frame import Frame
from deck.widgets.actions import bindings
from deck.widgets.panels.limits import LimitList
from deck.widgets.state import DeckState


class Limits(Controller):
    BINDINGS = bindings("limits")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._list, self._resets = LimitList(state), Resets()
        self._looked_at: Frame | None = None

    def action_limits(self) -> None:
        self.main.toggle_overlay(self._list)

    def before_frame(self) -> None:
        state, now = self.state, self.state.now()
        if self.main.overlay is not self._list:
            state.events_wanted.pop("limits", None)
        if state.present is not self._looked_at or now >= self._resets.due_at:
            self._looked_at = state.present
            for agents in self._resets.update(state.present, now):
                state.say(f"{agents[0].label} {reset_words(agents)}")
                for notifications in self.main.query(Notifications):
                    notifications.tell(Notice(LIMIT_RESET, agents[0], reset_words(agents)))
        if self._resets.due_at < inf:
            state.schedule.wake_by(self._resets.due_at)

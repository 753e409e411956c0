"""What an agent does to others: messages, spawns and advice."""

from typing import Any

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.parser import TICK
from deck.sources.recorder.calls import CallRecorder
from deck.sources.recorder.open_call import OpenCall


class SignalRecorder(CallRecorder):
    def send(
        self, to: str, text: str, *, verb: str = e.Verb.MESSAGE, key: int = 0, error: str = "",
        encrypted: bool = False, call: OpenCall | None = None,
    ) -> None:  # fmt: skip
        """A signal that a `call` sent bears the call's time, since it may arrive before the call returns."""
        t, shown = call.t + TICK / 2 if call else self.clock.tick(), brief(text, SIGNAL_LIMIT)
        key, error = key or e.key_of(shown), brief(error, SIGNAL_LIMIT)
        self.out.emit(e.Sent(t, self.agent, key, to, verb, shown, error=error, encrypted=encrypted))

    def spawned(
        self, call: OpenCall | None, child: str, *, alias: str = "", label: str = "",
        role: e.Role | None = None, type: str = "",
    ) -> None:  # fmt: skip
        """A record has shown which agent a call made. The child dates from the call."""
        t = call.t + TICK / 4 if call else self.clock.tick()
        self.out.emit(e.Link(t, child, self.agent))
        if alias:
            self.out.emit(e.Alias(call.t if call else t, child, alias))
        if role or type:
            self.out.emit(e.Profile(t, child, role, brief(type)))
        if label:
            self.out.emit(e.Label(t, child, brief(label)))
        if call:
            call.child = child

    def child_ended(self, child: str, status: Status, why: str) -> None:
        """An ending in the child's own record outranks it."""
        self.out.emit(e.StatusChange(self.clock.tick(), child, status, brief(why), hearsay=True))

    def child_reported(self, child: str, text: str, *, key: int, to: str = "") -> None:
        """A child sent its result, and only this record says so. By default it goes to the child's parent."""
        self.out.emit(e.Sent(self.clock.tick(), child, key, to, e.Verb.RESULT, brief(text, SIGNAL_LIMIT)))

    def child_returned(self, child: str, text: str, *, key: int, **how: Any) -> None:
        """A call brought back its child's result. `how` is as for `deliver`."""
        self.child_reported(child, text, key=key, to=self.agent)
        self.deliver(text, sender=child, verb=e.Verb.RESULT, key=key, wakes=False, **how)

    def advising(self, target: str, *, begins: bool, text: str = "") -> None:
        self.out.emit(e.AdvisorSpan(self.clock.tick(), self.agent, target, begins, brief(text)))

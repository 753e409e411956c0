"""Shows text that deck typed to an agent as a signal. Only the agent's own record proves it was read."""

from dataclasses import dataclass

from deck.model.events import HUMAN, Delivery, Sent, Verb, key_of
from deck.model.fleet import Fleet
from deck.model.origin import Origin
from deck.model.text import SIGNAL_LIMIT, brief

TYPED = "typed"  # the engine of its origins
LONGEST_WAIT = 3600.0  # seconds. The same words recorded any later are another prompt
SLACK = 1.0  # seconds by which a host's corrected clock may still be behind


@dataclass
class _SentText:
    origin: Origin
    agent: str
    text: str
    t: float

    def sent(self, key: int, t: float) -> Sent:
        return Sent(t, self.agent, key, self.agent, Verb.PROMPT, self.text, HUMAN)


class SentTextTracker:
    """Most engines key a prompt by an id that they make up, so a signal takes its key from their record."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._count = fleet, 0
        self._unmatched: list[_SentText] = []
        self._matched: set[tuple[int, float]] = set()  # the key and time of each record that one has taken
        self._revision = -1

    def add(self, host: str, agent: str, text: str, t: float) -> None:
        """`t` is from before it was typed."""
        self._count += 1
        typed = _SentText(Origin(host, TYPED, f"text {self._count}"), agent, brief(text, SIGNAL_LIMIT), t)
        self._unmatched.append(typed)
        self._fleet.add(typed.origin, [typed.sent(key_of(f"{TYPED} {self._count}"), t)])
        self.match()

    def match(self) -> bool:
        """Returns whether the fleet changed."""
        if not self._unmatched or self._revision == self._fleet.revision:
            return False
        before = self._fleet.revision
        self._unmatched = [typed for typed in self._unmatched if not self._settle(typed)]
        self._revision = self._fleet.revision
        return self._revision != before

    def _settle(self, typed: _SentText) -> bool:
        ours = {key_of(f"{TYPED} {number + 1}") for number in range(self._count)}
        records = [
            event
            for event in self._fleet.events_of(typed.agent, typed.t - SLACK, typed.t + LONGEST_WAIT)
            if isinstance(event, Sent | Delivery) and event.sender == HUMAN
            if event.text.split() == typed.text.split()
            if event.key not in ours and (event.key, event.t) not in self._matched
        ]
        if not records:
            return False
        first = records[0]
        if isinstance(first, Sent):  # the engine noted it in its queue, and one account is enough
            self._fleet.retract(typed.origin)
            self._matched.add((first.key, first.t))
            return True
        sent = typed.sent(first.key, min(typed.t, first.t))
        self._fleet.add(typed.origin, [sent], fresh=True)
        self._matched |= {(first.key, first.t), (sent.key, sent.t)}
        return True

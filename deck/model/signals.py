"""Pairs what senders sent with what recipients' own records show. Sending is never proof."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from deck.model.events import (
    HUMAN,
    TIMELESS,
    Delivery,
    Event,
    Receipt,
    Sent,
    Verb,
    in_order,
    key_of,
    pack,
    time_of,
)
from deck.model.store.multimap import discard_from

Mail = Sent | Delivery | Receipt
Resolver = Callable[[str, float], str | None]

SAME_RECORD_SLACK = 0.5  # seconds by which one record may list a delivery before its sending
CLOCK_SLACK = 300.0  # seconds by which the clocks of a sender and a recipient may differ
LONGEST_GUESS = 86_400.0  # seconds for which the same words may be taken for a signal to an unknown name


class Signal(Struct, gc=False):
    sender: str | None  # an agent's id, HUMAN, or None when no record names it
    to: str | None
    verb: str
    text: str
    sent_at: float | None = None
    delivered_at: float | None = None
    read_at: float | None = None
    evidence: str = ""  # of the reading
    error: str = ""
    encrypted: bool = False

    @property
    def t(self) -> float:
        return self.sent_at if self.sent_at is not None else self.delivered_at or 0.0

    def as_of(self, t: float) -> "Signal":
        if self.delivered_at is not None and self.delivered_at > t:
            return replace(self, delivered_at=None, read_at=None, evidence="")
        if self.read_at is not None and self.read_at > t:
            return replace(self, read_at=None, evidence="")
        return self


def _in_order(signals: Iterable[Signal]) -> list[Signal]:
    """Ties go by content, so that the order of arrival never shows."""
    ordered: list[Signal] = []
    for _, together in groupby(sorted(signals, key=time_of), time_of):
        ordered += sorted(tied, key=pack) if len(tied := list(together)) > 1 else tied
    return ordered


def _names_in(event: Mail) -> set[str]:
    if isinstance(event, Receipt):
        return set()
    return {event.agent, event.sender, event.to if isinstance(event, Sent) else ""} - {"", HUMAN}


class Signals:
    """Pairing is lazy and by key, so only the signals that changed are paired again."""

    def __init__(self, resolve: Resolver, parent_of: Callable[[str], str | None]) -> None:
        self._resolve, self._parent_of = resolve, parent_of
        self.revision = 0
        self._mail: defaultdict[int, list[Mail]] = defaultdict(list)
        self._keys_by_name: defaultdict[str, set[int]] = defaultdict(set)
        self._paired: dict[int, list[Signal]] = {}
        self._kin_keys: set[int] = set()  # paired by who is related, which any new link may change
        self._all: list[Signal] | None = None
        self._of: dict[tuple[str, ...], list[Signal]] = {}  # until anything changes

    def add(self, event: Mail) -> None:
        self._mail[event.key].append(event)
        for name in _names_in(event):
            self._keys_by_name[name].add(event.key)
        self._forget(event.key)

    def remove(self, event: Mail) -> None:
        discard_from(self._mail, event.key, event)
        rest = self._mail.get(event.key, ())
        for name in _names_in(event):
            if not any(name in _names_in(other) for other in rest):
                discard_from(self._keys_by_name, name, event.key)
        self._forget(event.key)

    def take_out_prompts(self, events: list[Event]) -> list[Event]:
        """Forgets the prompts that were read, of one agent's events. Later ones pair as they would have."""
        mail = [event for event in events if isinstance(event, Mail)]
        given, taken = set(map(id, mail)), list[Event]()
        for key in {event.key for event in mail}:
            for prompt in _read_prompts(self._mail[key], mail[0].agent):
                if given.issuperset(map(id, prompt)):
                    taken += prompt
                    for event in prompt:
                        self.remove(event)
        return taken

    def renamed(self, *names: str) -> None:
        """The names resolve differently now, or their agents have other parents."""
        for key in self._kin_keys.union(*filter(None, map(self._keys_by_name.get, names))):
            self._forget(key)

    def all(self) -> list[Signal]:
        """Oldest first, as they finally stand. `Signal.as_of` hides what came after a moment."""
        if self._all is None:
            self._all = _in_order(signal for key in self._mail for signal in self._of_key(key))
        return self._all

    def of(self, agent: str, names: Iterable[str]) -> list[Signal]:
        """Those from or to the agent, among the mail that mentions any of the names."""
        if (asked := (agent, *names)) not in self._of:
            keys = {key for name in asked[1:] for key in self._keys_by_name.get(name, ())}
            found = _in_order(s for key in keys for s in self._of_key(key) if agent in (s.sender, s.to))
            self._of[asked] = found
        return self._of[asked]

    def _forget(self, key: int) -> None:
        self._paired.pop(key, None)
        self._kin_keys.discard(key)
        self._all, self.revision = None, self.revision + 1
        self._of.clear()

    def _of_key(self, key: int) -> list[Signal]:
        if key not in self._paired:
            self._paired[key] = self._pair(self._mail.get(key, []))
        return self._paired[key]

    def _pair(self, mail: list[Mail]) -> list[Signal]:
        ordered = in_order(mail)
        signals: list[Signal] = []
        undelivered: defaultdict[str | None, deque[Signal]] = defaultdict(deque)
        unread: defaultdict[str, deque[Signal]] = defaultdict(deque)
        for event in ordered:
            if isinstance(event, Sent):
                signals.append(signal := self._from_sender(event))
                # An unknown name may yet be anyone's, but every spawn names its agent once there is one.
                if not event.error and (signal.to or event.verb != Verb.SPAWN):
                    undelivered[signal.to if event.to else None].append(signal)
        for event in ordered:
            if isinstance(event, Delivery):
                sender = self._sender_named_by(event)
                mine, anyones = undelivered[event.agent], undelivered[None]
                found = _take(mine, sender, event.t, partial(_is_in_time, event)) or _take(
                    anyones, sender, event.t, partial(self._may_be_meant, event, sender)
                )
                if found is None:
                    signals.append(found := Signal(sender, event.agent, event.verb, event.text))
                # Two clocks may disagree, but nothing arrives before it leaves.
                found.to, found.delivered_at = event.agent, max(event.t, found.sent_at or 0)
                found.text, found.encrypted = found.text or event.text, found.encrypted or event.encrypted
                unread[event.agent].append(found)
            elif isinstance(event, Receipt) and unread[event.agent]:
                found = unread[event.agent].popleft()
                found.read_at, found.evidence = max(event.t, found.delivered_at or 0), event.evidence
            elif isinstance(event, Receipt) and (found := _take(undelivered[HUMAN], event.agent, event.t)):
                # A human keeps no record, so the sender's holds the receipt.
                found.delivered_at = found.read_at = max(event.t, found.sent_at or 0)
                found.evidence = event.evidence
            elif isinstance(event, Receipt) and signals and signals[-1].verb == Verb.ANSWER:
                # An answer does not enter the context as a message does, so it has no delivery.
                found = signals[-1]
                found.delivered_at = found.read_at = max(event.t, found.sent_at or 0)
                found.evidence = event.evidence
        # A spawn that made no agent is a failed call, not a signal.
        return [signal for signal in signals if signal.to or signal.verb != Verb.SPAWN]

    def _may_be_meant(self, delivery: Delivery, sender: str | None, signal: Signal) -> bool:
        """Whether a signal with no known recipient may be this one. The same words alone do not show it."""
        if not _is_keyed_by_text(delivery.key, signal):
            return True
        is_late = signal.t >= TIMELESS and delivery.t > signal.t + LONGEST_GUESS
        if is_late or not _is_in_time(delivery, signal) or signal.sender is None:
            return False
        if sender == signal.sender:
            return True
        self._kin_keys.add(delivery.key)
        return self._root_of(signal.sender) == self._root_of(delivery.agent)

    def _root_of(self, agent: str) -> str:
        seen = set()
        while agent not in seen and (parent := self._parent_of(agent)):
            seen.add(agent)
            agent = parent
        return agent

    def _from_sender(self, sent: Sent) -> Signal:
        sender = self._resolve(sent.sender or sent.agent, sent.t)
        to = self._resolve(sent.to, sent.t) if sent.to else self._parent_of(sent.agent)
        return Signal(sender, to, sent.verb, sent.text, sent.t, error=sent.error, encrypted=sent.encrypted)

    def _sender_named_by(self, delivery: Delivery) -> str | None:
        if delivery.sender:
            return self._resolve(delivery.sender, delivery.t)
        return self._parent_of(delivery.agent) if delivery.verb == Verb.SPAWN else None


def _read_prompts(mail: list[Mail], agent: str) -> list[list[Mail]]:
    """Of the mail with one key: each run of the agent's after which nothing is left undelivered or unread."""
    if not all(isinstance(one, Receipt) or _is_prompt(one) for one in mail):
        return []
    runs: list[list[Mail]] = [[]]
    undelivered = unread = 0
    for event in in_order([one for one in mail if one.agent == agent]):
        runs[-1].append(event)
        if isinstance(event, Sent):
            undelivered += 1
        elif isinstance(event, Delivery):
            undelivered, unread = max(undelivered - 1, 0), unread + 1
        elif unread:
            unread -= 1
            if not undelivered and not unread:
                runs.append([])
    return runs[:-1]


def _is_prompt(event: Sent | Delivery) -> bool:
    is_own = isinstance(event, Delivery) or (event.to == event.agent and not event.error)
    return event.sender == HUMAN and event.verb == Verb.PROMPT and is_own


def _is_keyed_by_text(key: int, signal: Signal) -> bool:
    """Any other key is an id that both ends recorded."""
    return key == key_of(signal.text)


def _is_in_time(delivery: Delivery, signal: Signal) -> bool:
    is_early = TIMELESS <= delivery.t < signal.t - CLOCK_SLACK
    return not (is_early and _is_keyed_by_text(delivery.key, signal))


def _take(
    queue: deque[Signal], sender: str | None, t: float, fits: Callable[[Signal], bool] | None = None
) -> Signal | None:
    for position, signal in enumerate(queue):
        # Both ends of a prompt are on one clock, so an earlier one with the same words proves nothing.
        if signal.sender == HUMAN and signal.t > t + SAME_RECORD_SLACK and t >= TIMELESS:
            return None
        if (sender is None or signal.sender in (sender, None)) and (fits is None or fits(signal)):
            del queue[position]
            return signal
    return None

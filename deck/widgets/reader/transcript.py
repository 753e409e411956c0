"""One agent's events as the entries of a transcript. A call's result and changes belong to its entry."""

from collections.abc import Iterable, Iterator
from itertools import islice

from textual.cache import LRUCache

from deck.model import events as e
from deck.model.status import BROKEN
from deck.model.store.sorted_events import SortedEvents
from deck.widgets.state import SAME_MOMENT, DeckState

FARTHEST = 1000  # events from a call to its result. One that lies further off is an entry of its own


def _call_key(event: e.Event) -> int:
    """Of the call that the event is an outcome of, or 0."""
    if isinstance(event, e.ToolResult | e.Refusal):
        return event.key
    return event.call if type(event) is e.FileChange else 0


def has_text(event: e.Event) -> bool:
    if type(event) is e.StatusChange:
        return not event.hearsay
    if type(event) is e.Delivery:
        return event.wakes or event.verb != e.Verb.RESULT  # else its call's result shows the same text
    return isinstance(
        event, e.Reply | e.Thinking | e.ToolCall | e.ToolResult | e.FileChange | e.Refusal | e.Note
    )


def is_failure(event: e.Event) -> bool:
    if type(event) is e.StatusChange:
        return event.status in BROKEN
    return type(event) is e.Refusal or (type(event) is e.ToolResult and event.failed)


class Transcript:
    def __init__(self, state: DeckState, agent_id: str, *, words_only: bool = False) -> None:
        self._state, self.agent_id = state, agent_id
        self.words_only = words_only  # only prompts and replies
        self._outcomes: LRUCache[tuple[e.ToolCall, int], list[e.Event]] = LRUCache(600)

    @property
    def _events(self) -> SortedEvents | None:
        track = self._state.fleet.tracks.get(self.agent_id)
        return track.events if track else None

    def events_from(self, t: float) -> Iterable[e.Event]:
        if (events := self._events) is None:
            return ()
        return events.walk(events.count_before(t), events.count_until(self._state.frame.t))

    def events_before(self, t: float) -> Iterable[e.Event]:
        """Latest first."""
        if (events := self._events) is None:
            return ()
        return events.walk_back(min(events.count_before(t), events.count_until(self._state.frame.t)))

    def is_entry(self, event: e.Event) -> bool:
        if not has_text(event):
            return False
        if self.words_only:
            is_command = type(event) is e.Note and event.text.startswith("/")
            return is_command or isinstance(event, e.Delivery | e.Reply)
        return self.entry_of(event) is event

    def entry_of(self, event: e.Event) -> e.Event:
        """The call that it is shown under, or else itself."""
        if key := _call_key(event):
            for earlier in islice(self.events_before(event.t), FARTHEST):
                if type(earlier) is e.ToolCall and earlier.key == key:
                    return earlier if event in self.outcomes(earlier) else event
        return event

    def outcomes(self, call: e.Event) -> list[e.Event]:
        """Calls run side by side, and return in any order."""
        if type(call) is not e.ToolCall or (events := self._events) is None:
            return []
        key = call, events.count_until(self._state.frame.t)
        if key not in self._outcomes:
            self._outcomes[key] = list(self._find_outcomes(call))
        return self._outcomes[key]

    def _find_outcomes(self, call: e.ToolCall) -> Iterator[e.Event]:
        ended, in_background = None, False
        for event in islice(self.events_from(call.t), FARTHEST):
            if ended is not None and not in_background:
                if event.t > ended + SAME_MOMENT:
                    break
                in_background = type(event) is e.BackgroundShell and event.running  # it may yet fail
            if event.t > call.t and call.key and _call_key(event) == call.key:
                ended = event.t if type(event) is e.ToolResult else ended
                yield event

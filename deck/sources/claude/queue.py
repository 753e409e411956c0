"""The session's queue of input. Older releases record a prompt that was typed in mid-turn only here."""

from msgspec import Struct, field
from msgspec.structs import replace

from deck.model import events as e
from deck.sources.recorder import MOST_REMEMBERED, Recorder, Unread, text_key

NOT_A_PROMPT = 0


class InputQueue(Struct, array_like=True):
    waiting: list[Unread | None] = field(default_factory=list)  # None for a notice or a command
    absorbed: list[int] = field(default_factory=list)  # keys of prompts delivered from here in this turn

    def add(self, agent: Recorder, text: str) -> None:
        entry = None
        if text and not text.startswith(("<", "/")):
            key = text_key(text := text.strip())
            agent.queued(text, key=key)
            agent.deliver(text, sender=e.HUMAN, verb=e.Verb.PROMPT, key=key, hold=True)
            entry = agent.unread.pop()
        self.waiting.append(entry)
        del self.waiting[:-MOST_REMEMBERED]

    def take(self, agent: Recorder, operation: str, text: str) -> None:
        """A `remove` that names nothing gives the oldest entry to the turn that is under way."""
        if text:
            self._drop(text_key(text.strip()) if not text.startswith(("<", "/")) else NOT_A_PROMPT)
        elif operation == "popAll":
            self.waiting.clear()
        elif self.waiting and (entry := self.waiting.pop(0)) and operation == "remove" and agent.in_turn:
            # Its body is found by reading up to the record that it points at, which must be this one.
            entry.held = entry.held and replace(entry.held, at=agent.at)
            agent.unread.append(entry)
            agent.release(entry)
            self.absorbed = [*self.absorbed[-MOST_REMEMBERED:], entry.key]

    def repeats(self, text: str) -> bool:
        """Whether a prompt that an attachment holds was already delivered from the queue."""
        if (key := text_key(text.strip())) not in self.absorbed:
            return False
        self.absorbed.remove(key)
        return True

    def turn_began(self, text: str) -> None:
        """A prompt can overtake a notice, so its entry may still be here."""
        self.absorbed.clear()
        if self.waiting:
            self._drop(text_key(text.strip()))

    def _drop(self, key: int) -> None:
        keys = [entry.key if entry else NOT_A_PROMPT for entry in self.waiting]
        if key in keys:
            del self.waiting[keys.index(key)]

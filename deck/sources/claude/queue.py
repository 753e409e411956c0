"""The session's queue of input. Older releases record a prompt that was typed in mid-turn only here."""

from msgspec import Struct, field
from msgspec.structs import replace

from deck.model import events as e
from deck.sources.recorder import MOST_REMEMBERED, Recorder, Unread, text_key

_NOT_PROMPTS = ("<", "/", '{"task_id"')  # notices in both forms, and commands


class InputQueue(Struct, array_like=True):
    """Only prompts are followed. They are taken before notices, which can also leave without a record."""

    waiting: list[Unread] = field(default_factory=list)
    absorbed: list[int] = field(default_factory=list)  # keys of prompts delivered from here in this turn
    dequeued: bool = False  # since the last turn began

    def add(self, agent: Recorder, text: str) -> None:
        if text and not text.startswith(_NOT_PROMPTS):
            key = text_key(text := text.strip())
            agent.queued(text, key=key)
            agent.deliver(text, sender=e.HUMAN, verb=e.Verb.PROMPT, key=key, hold=True, wakes=False)
            self.waiting.append(agent.unread.pop())
            del self.waiting[:-MOST_REMEMBERED]

    def take(self, agent: Recorder, operation: str, text: str) -> None:
        """A `remove` that names nothing gives the oldest prompt to the turn that is under way."""
        self.dequeued = self.dequeued or operation == "dequeue"
        if text:
            self._drop(text)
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
        self.absorbed.clear()
        if self.dequeued:
            self._drop(text)
        else:  # the queue was empty, so what is here was lost with an earlier process
            self.waiting.clear()
        self.dequeued = False

    def _drop(self, text: str) -> None:
        key = text_key(text.strip())
        if entry := next((entry for entry in self.waiting if entry.key == key), None):
            self.waiting.remove(entry)

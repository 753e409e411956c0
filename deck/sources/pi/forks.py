"""The copy of its original that a fork opens with."""

from deck.model.events import Rank
from deck.sources.content.forks import as_copies
from deck.sources.content.titles import title_of
from deck.sources.parser import Output
from deck.sources.pi.conversation import Conversation
from deck.sources.pi.records import Entry, blocks_of, text_of
from deck.sources.pi.usage import entry_key
from deck.sources.recorder import Recorder
from deck.sources.records import ANYTHING, decode


def borrow_title(fork: Conversation, entry: Entry) -> bool:
    """A copied prompt titles the fork until it has one of its own. Returns whether this was one."""
    if entry.message is None or entry.message.role != "user":
        return False
    fork.label(title_of(text_of(entry.message.content)).text, Rank.GUESSED)
    return True


def claim_copied(fork: Conversation, entry: Entry) -> bool:
    """Claims the entry's spend and calls, at its own time. Returns whether it had any."""
    original, out = Recorder(fork.agent), Output({})
    original.bind(fork.engine, out, fork.at)
    original.advance(entry.timestamp)
    if entry.type == "service_tier_change":
        fork.meter.tier_changed(entry)
    elif entry.message is None:
        fork.meter.read(original, entry, fork.model)
    elif entry.message.role == "assistant":
        fork.model = entry.message.model or fork.model
        fork.meter.read(original, entry, fork.model)
        for block in blocks_of(entry.message.content):
            if block.type == "toolCall":
                key, arguments = entry_key(original, entry, block.id), decode(block.arguments, ANYTHING)
                original.call(block.id, block.name, arguments, raw=block.arguments, key=key)
    fork.out.events += as_copies(out.events, fork.agent)
    return bool(out.events)

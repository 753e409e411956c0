"""The history of prompts, which alone says in what folder a conversation was opened."""

import os
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct
from msgspec.json import Decoder

from deck.model.events import key_of
from deck.sources.antigravity.names import antigravity_id
from deck.sources.parser import Output
from deck.sources.recorder import recorder_for
from deck.sources.records import decode, modified_ns, names_in, parse_time
from deck.sources.source import Listing, Reading


class Entry(Struct, rename="camel"):
    conversation_id: str
    workspace: str
    timestamp: float | None = None


_ENTRY = Decoder(Entry)


def workspace_listings(path: str) -> Iterator[Listing]:
    """An origin for each conversation that has a log, so that a new prompt brings no other into scope."""
    entries = _entries(path, modified_ns(path))
    for id in entries.keys() & names_in(os.path.join(os.path.dirname(path), "brain")):
        entry = entries[id]
        yield Listing(f"{path}#{id}", parse_time(entry.timestamp) or 0.0, str(key_of(entry.workspace)))


def read_workspace(path: str, conversation: str) -> Reading:
    entry = _entries(path, modified_ns(path)).get(conversation)
    if entry is None:
        raise FileNotFoundError(path)
    recorder_for(antigravity_id(conversation), out := Output({})).located(entry.workspace)
    return Reading(out.events, b"", fresh=True)


@lru_cache(maxsize=4)
def _entries(path: str, modified: int) -> dict[str, Entry]:
    """The last of each conversation."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return {}
    with open(path, "rb") as file:
        return {entry.conversation_id: entry for line in file if (entry := decode(line, _ENTRY))}

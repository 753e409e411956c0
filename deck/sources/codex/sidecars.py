"""What Codex keeps beside its rollouts: threads' titles, and prompts that wait their turn."""

import os
from collections.abc import Iterator
from contextlib import closing
from sqlite3 import Connection
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from deck.model import events as e
from deck.sources.codex.records import codex_id, prompt_key
from deck.sources.parser import Output
from deck.sources.recorder import recorder_for
from deck.sources.records import decode, dig, json_in, parse_time, string
from deck.sources.source import Listing, Reading, SourceError
from deck.sources.storage.compression import open_content
from deck.sources.storage.database import CachedQuery, Database, tables_in

TITLES, QUEUE = "session_index.jsonl", "queue_1.sqlite"


class Title(Struct, frozen=True, gc=False):
    id: str
    thread_name: str
    updated_at: str = ""


_TITLE = Decoder(Title)


class Titles:
    """Each title is an origin of its own. As one, the file would draw every old thread into scope."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._stamp: tuple[int, int] | None = None
        self._titles: dict[str, Title] = {}
        self._unlisted: set[str] = set()

    def listings(self, *, only_changed: bool) -> Iterator[Listing]:
        try:
            self._refresh()
        except FileNotFoundError:
            return
        except (OSError, SourceError):
            yield Listing(self._path, float("inf"), "unreadable")  # reading it tells the user why
            return
        changed, self._unlisted = self._unlisted, set()
        for thread in changed & self._titles.keys() if only_changed else list(self._titles):
            title = self._titles[thread]
            stamp = str(e.key_of(title.thread_name))
            yield Listing(f"{self._path}#{thread}", parse_time(title.updated_at) or 0.0, stamp)

    def read(self, part: str) -> Reading:
        self._refresh()
        if part not in self._titles:
            raise FileNotFoundError(part)
        # With no time, the title of a deleted thread does not make an agent.
        recorder = recorder_for(codex_id(part), out := Output({}))
        recorder.label(self._titles[part].thread_name, e.Rank.CHOSEN)
        return Reading(out.events, b"-", fresh=True)

    def names(self) -> dict[str, str]:
        """By thread."""
        self._refresh()
        return {thread: title.thread_name for thread, title in self._titles.items()}

    def _refresh(self) -> None:
        status = os.stat(self._path)
        if (stamp := (status.st_size, status.st_mtime_ns)) != self._stamp:
            with open_content(self._path) as (file, _):
                titles = {title.id: title for line in file if (title := decode(line, _TITLE))}
            self._unlisted.update(thread for thread in titles if titles[thread] != self._titles.get(thread))
            self._stamp, self._titles = stamp, titles


class Queue:
    """A row of `codex queue` is deleted when it is delivered, and the rollout then tells the rest."""

    def __init__(self, path: str) -> None:
        self._path, self._database = path, Database(path, ["queued_items"])
        self._query = CachedQuery[list[Any] | None](self._database, _queued, missing=None)

    def listings(self, *, only_changed: bool) -> Iterator[Listing]:
        try:
            stamp = str(e.key_of(repr(self._rows())))
        except FileNotFoundError:
            return
        except SourceError:
            stamp = "unreadable"  # reading it tells the user why
        yield Listing(self._path, self._database.modified, stamp)

    def _rows(self) -> list[Any]:
        with closing(self._database):
            if (rows := self._query.result()) is None:
                raise FileNotFoundError(self._path)
        return rows

    def read(self, part: str) -> Reading:
        out = Output({})
        for row_id, thread, payload, created in self._rows():
            prompt = dig(json_in(string(payload)), "UserInput")
            if parse_time(created) and isinstance(parts := dig(prompt, "content"), list):
                recorder = recorder_for(codex_id(str(thread)), out)
                recorder.time(created)
                text = " ".join(string(dig(part, "text")) for part in parts)
                recorder.queued(text, key=prompt_key(dig(prompt, "client_id") or row_id))
        return Reading(out.events, b"-", fresh=True)


def _queued(connection: Connection) -> list[Any]:
    if "queued_items" not in tables_in(connection):
        return []
    query = "SELECT id, thread_id, payload_json, created_at_ms FROM queued_items ORDER BY created_at_ms, id"
    return connection.execute(query).fetchall()

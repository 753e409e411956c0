import os
from collections.abc import Iterator, Mapping

from deck.config.file import Config
from deck.model.problems import Problem
from deck.sources.codex.engine import CODEX
from deck.sources.codex.live.holders import LOCKS
from deck.sources.codex.live.liveness import CodexLiveness
from deck.sources.codex.records import RECORD, meta_in, thread_named_by
from deck.sources.codex.rollout import Rollout
from deck.sources.codex.sidecars import QUEUE, TITLES, Queue, Titles
from deck.sources.files import FileSource, opening_lines
from deck.sources.parser import Parser
from deck.sources.records import decode
from deck.sources.source import Listing, Reading

_FOLDERS = CODEX.transcript_folders
_PACKED = ".zst"


class CodexSource(FileSource):
    description = CODEX
    split_files = (TITLES,)
    liveness: CodexLiveness

    def __init__(self, environment: Mapping[str, str], config: Config) -> None:
        super().__init__(environment, config)
        self._homes: dict[str, str] = {}  # each root's real path, by either of its names
        self._sidecars: dict[str, Titles | Queue] = {}  # by path
        for root in self.roots:
            self._add_home(root)

    def add_root(self, root: str) -> bool:
        if added := super().add_root(root):
            self._add_home(root)
        return added

    def _add_home(self, root: str) -> None:
        real = os.path.realpath(root)
        self._homes[root] = self._homes[real] = real
        titles, queue = os.path.join(real, TITLES), os.path.join(real, QUEUE)
        self._sidecars |= {titles: Titles(titles), queue: Queue(queue)}

    def watched(self) -> list[str]:
        return [*self.roots, *self.transcript_folders(), *(os.path.join(root, LOCKS) for root in self.roots)]

    def watches_below(self, folder: str) -> bool:
        return folder not in self.roots  # a home also holds packages and work trees

    def parser_for(self, path: str) -> type[Parser] | None:
        is_rollout = path.endswith((".jsonl", ".jsonl.zst")) and not path.endswith((TITLES, "/history.jsonl"))
        return Rollout if is_rollout else None

    def recognises(self, path: str) -> bool:
        if not self.parser_for(path):
            return False
        first = decode(opening_lines(path, 1)[0], RECORD)
        enveloped = first is not None and first.type == "session_meta" and meta_in(first) is not None
        return enveloped or bool(thread_named_by(path))

    def scan(self, problems: list[Problem]) -> Iterator[Listing]:
        yield from (listing for listing in super().scan(problems) if not _is_superseded(listing.origin))
        for sidecar in self._sidecars.values():
            yield from sidecar.listings(only_changed=False)

    def touched(self, path: str) -> Iterator[Listing]:
        folder, name = os.path.split(path)
        home = self._homes.get(folder)
        if path in self._homes:
            return
        if home and name not in _FOLDERS:
            sidecar = self._sidecars.get(os.path.join(home, name.removesuffix("-wal")))
            yield from sidecar.listings(only_changed=True) if sidecar else ()
            return
        yield from self.within(path)
        if path.endswith(".jsonl") and os.path.exists(path + _PACKED):
            # One of the pair has just taken the other's place, and the loser must be read to be retracted.
            plain = os.path.realpath(path)
            yield Listing(plain + _PACKED if os.path.exists(plain) else plain, 0, "superseded")
            yield from self.within(path + _PACKED)

    def within(self, path: str) -> Iterator[Listing]:
        for place in [os.path.join(path, folder) for folder in _FOLDERS] if path in self._homes else [path]:
            for listing in super().touched(place):
                if not _is_superseded(listing.origin):
                    for home in self.liveness.homes.values():
                        home.noticed(listing)
                    yield listing

    def read_other(self, origin: str, cursor: bytes | None) -> Reading | None:
        if _is_superseded(origin):
            raise FileNotFoundError(origin)
        sidecar = self._sidecars.get(self.path_of(origin))
        return sidecar.read(self.part_of(origin)) if sidecar else None


def _is_superseded(path: str) -> bool:
    """Codex unpacks a rollout to append to it, so a plain file is the newer of the two."""
    return path.endswith(_PACKED) and os.path.exists(path.removesuffix(_PACKED))

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from deck.model.problems import Problem
from deck.sources.cline.children import DATABASE, SESSION_ROWS, Children
from deck.sources.cline.engine import CLINE
from deck.sources.cline.manifest import ManifestFile
from deck.sources.cline.messages import MessagesFile
from deck.sources.cline.records import MESSAGES, manifest_in
from deck.sources.files import FileSource
from deck.sources.footprint import paths_in
from deck.sources.parser import Parser
from deck.sources.session_rows import SessionRows
from deck.sources.source import Listing, Reading, SourceError
from deck.sources.storage.database import ByPath, main_file_of

_DATABASE_FOLDERS = ("$CLINE_DB_DATA_DIR", "$CLINE_DATA_DIR/db", "$CLINE_DIR/data/db", "~/.cline/data/db")


class ClineSource(FileSource):
    """An origin is a messages file, a manifest, or a family's rows in the database."""

    description = CLINE
    split_files = (DATABASE,)

    @cached_property
    def _children(self) -> ByPath[Children]:
        return ByPath(Children)

    def parser_for(self, path: str) -> type[Parser] | None:
        if path.endswith(MESSAGES):
            return MessagesFile
        return ManifestFile if path == manifest_in(os.path.dirname(path)) else None

    def recognises(self, path: str) -> bool:
        return path.endswith(MESSAGES)

    def watched(self) -> list[str]:
        return [*self.roots, *map(os.path.dirname, self._database_paths())]

    def touched(self, path: str) -> Iterator[Listing]:
        yield from super().touched(path)
        if os.path.basename(main := main_file_of(path)) == DATABASE:
            with suppress(SourceError):  # a scan reports it
                yield from self._children[os.path.realpath(main)].listings()

    def session_rows(self, origin: str) -> SessionRows | None:
        root = self.part_of(origin)
        return SessionRows(self.path_of(origin), root, SESSION_ROWS) if root else None

    def read_other(self, origin: str, cursor: bytes | None) -> Reading | None:
        root = self.part_of(origin)
        return self._children[self.path_of(origin)].read(root) if root else None

    def _database_paths(self) -> list[str]:
        beside_roots = [os.path.join(os.path.dirname(root), "db") for root in self.roots]
        folders = [*paths_in(_DATABASE_FOLDERS, self.home, self.environment), *beside_roots]
        return list(dict.fromkeys(os.path.join(os.path.realpath(folder), DATABASE) for folder in folders))

    def scan_others(self, problems: list[Problem]) -> Iterator[Listing]:
        for path in self._database_paths():
            try:
                yield from self._children[path].listings()
            except SourceError as error:
                problems.append(Problem(path, str(error)))

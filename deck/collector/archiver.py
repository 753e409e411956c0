"""Keeps the archive up to date while a collector runs, or else warns of what engines will soon delete."""

import subprocess
import time
from collections.abc import Sequence

from deck.collector.collector import Collector
from deck.config.interpreter import module_argv
from deck.config.sections.history import Section
from deck.model.problems import Problem
from deck.model.text import brief
from deck.sources.source import Listed
from deck.sources.storage.archive import archive_folder

EVERY = 600.0  # seconds
EXPIRY = "expiry"  # what the collector calls the warnings, among its own problems

# A child does the copying, so that no large transcript holds up what is live.
_KEEP = module_argv("deck", "keep", "--background")


class Archiver:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._child: subprocess.Popen[bytes] | None = None
        self._due = 0.0

    def swept(self, listed: Sequence[Listed]) -> None:
        """Call it when every origin has been listed."""
        if self._child or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + EVERY
        if not any(source.config.get(Section).keep for source in self._collector.sources.values()):
            self._warn(listed)
            return
        if self._collector.scope.targets:  # a command about one session, which the copying would outlive
            return
        quiet = subprocess.DEVNULL
        try:
            self._child = subprocess.Popen(_KEEP, stdin=quiet, stdout=quiet, stderr=subprocess.PIPE)
        except OSError as error:
            self._report(f"`deck keep` cannot be started: {error.strerror}")

    def tick(self) -> None:
        if self._child and self._child.poll() is not None:
            said = self._child.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
            failure = said.removeprefix("deck: ") or f"`deck keep` ended with status {self._child.returncode}"
            self._report(brief(failure, 400) if self._child.returncode else "")
            self._child = None

    def _report(self, failure: str) -> None:
        self._collector.set_problems("archive", [Problem(str(archive_folder()), failure)] if failure else [])

    def _warn(self, listed: Sequence[Listed]) -> None:
        from deck.history.archive.expiry import expiring

        sources = self._collector.sources
        found = expiring(sources, listed, time.time())
        warnings = [
            Problem(one.root, one.message(sources[one.engine], keeps=False), minor=True) for one in found
        ]
        self._collector.set_problems(EXPIRY, warnings)

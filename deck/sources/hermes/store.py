"""One Hermes home, or one profile in it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from deck.model.problems import Problem
from deck.sources.hermes import cron, history
from deck.sources.hermes.records import Execution, select
from deck.sources.hermes.session import record_session
from deck.sources.parser import Output
from deck.sources.records import modified_ns, stamp_of
from deck.sources.source import NEWER_FORMAT, Listing, Reading, SourceError
from deck.sources.storage.database import SOUND_ID, CachedQuery, Database, columns_of, read_kept, tables_in

STATE = "state.db"

_CHANGING = (
    "ended_at", "end_reason", "title", "model", "cwd", "message_count", "input_tokens", "output_tokens",
)  # fmt: skip


class Ledger(NamedTuple):
    executions: list[Execution]
    under_way: list[Execution]
    skipped: list[str]


class Store:
    def __init__(self, folder: str, state: str = STATE) -> None:
        self.folder, self.cron = folder, os.path.join(folder, "cron")
        self.state_path = os.path.join(folder, state)
        self.jobs_path = os.path.join(self.cron, cron.JOBS)
        self.beat_path = os.path.join(self.cron, cron.BEAT)
        self._state = Database(self.state_path, ("sessions", "messages", "session_model_usage"))
        self._ledger = Database(os.path.join(self.cron, cron.EXECUTIONS), ("executions",))
        self._sessions: dict[str, Listing] = {}
        self._runs = Ledger([], [], [])  # as last read
        self._listing_query = CachedQuery(self._state, self._list, missing=self._sessions)
        self._runs_query = CachedQuery(self._ledger, self._read_ledger, missing=self._runs)

    def rest(self) -> None:
        self._state.close()
        self._ledger.close()

    def is_hermes(self) -> bool:
        with suppress(FileNotFoundError, SourceError):
            return "end_reason" in self._state.read(lambda connection: columns_of(connection, "sessions"))
        return False

    # Sessions

    def sessions(self, *, changed_only: bool = False) -> list[Listing]:
        before, self._sessions = self._sessions, self._listing_query.result()
        if not changed_only:
            return list(self._sessions.values())
        if before is self._sessions:
            return []
        deleted = [before[name]._replace(stamp="deleted") for name in before.keys() - self._sessions.keys()]
        return [
            *deleted,
            *(listing for name, listing in self._sessions.items() if before.get(name) != listing),
        ]

    def _list(self, connection: sqlite3.Connection) -> dict[str, Listing]:
        present = columns_of(connection, "sessions")
        if not present and set(tables_in(connection)) - {"schema_version"}:
            raise SourceError(NEWER_FORMAT)
        fields = [name for name in _CHANGING if name in present]
        if "session_model_usage" in tables_in(connection):
            fields.append("(SELECT sum(api_call_count) FROM session_model_usage WHERE session_id = s.id)")
        latest = "SELECT max(timestamp) FROM messages WHERE session_id = s.id"
        query = f"SELECT id, started_at, ({latest}), {', '.join(fields)} FROM sessions AS s WHERE {SOUND_ID}"
        return {
            row[0]: Listing(
                f"{self.state_path}#{row[0]}",
                max((t for t in row[1:4] if isinstance(t, float)), default=0.0),
                repr(row[1:]),
            )
            for row in (connection.execute(query) if present else ())
        }

    def read_session(self, name: str, *, bodies: bool) -> Reading:
        found, load = None, partial(history.load, name=name)
        with suppress(FileNotFoundError):
            found = self._state.read(load)
        found = found or read_kept(f"{self.state_path}#{name}", load)
        if found is None:
            raise FileNotFoundError(name)
        problems = [Problem(f"{self.state_path}#{name}", fault) for fault in found.skipped]
        record_session(found, out := Output({}, bodies=bodies))
        return Reading(out.events, b"", fresh=True, problems=problems, bodies=out.bodies or [])

    # The scheduler

    def schedule(self) -> Iterator[Listing]:
        """Two origins: the jobs with their ledger, and the ticker."""
        # A commit may show only after its file's last change, so the runs under way are in the stamp too.
        ledger, under_way = self._ledger.path, [run.claimed_at for run in self.runs_under_way()]
        for files in (
            (self.jobs_path, ledger, f"{ledger}-wal"),
            (self.beat_path, os.path.join(self.cron, cron.SUCCESS)),
        ):
            if os.path.exists(origin := files[0]):
                stamp = repr([under_way, *map(stamp_of, files)])
                yield Listing(origin, max(map(modified_ns, files)) / 1e9, stamp)

    def runs_under_way(self) -> list[Execution]:
        with suppress(SourceError):  # reading the jobs reports it
            self._runs = self._runs_query.result()
        return self._runs.under_way

    @staticmethod
    def _read_ledger(connection: sqlite3.Connection) -> Ledger:
        skipped: list[str] = []
        runs = select(connection, Execution, "executions", skipped=skipped)
        return Ledger(runs, [run for run in runs if run.under_way], skipped)

    def read_jobs(self) -> Reading:
        problems: list[Problem] = []
        jobs = cron.read_jobs(self.jobs_path, problems)
        try:
            self._runs = self._runs_query.result()
            problems += [Problem(self._ledger.path, fault) for fault in self._runs.skipped]
        except SourceError as error:
            problems.append(Problem(self._ledger.path, str(error)))
        events = cron.job_events(jobs, self._runs.executions, os.stat(self.jobs_path).st_mtime)
        return Reading(events, b"", fresh=True, problems=problems)

    def read_ticker(self) -> Reading:
        above, name = os.path.split(self.folder)
        profile = name if os.path.basename(above) == "profiles" else ""
        return Reading(cron.ticker_events(self.cron, profile), b"", fresh=True)

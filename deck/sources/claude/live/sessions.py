"""A process's pid file, which says what session it has open, and whether that is busy."""

import os
from collections.abc import Iterable

from msgspec import Struct
from msgspec.json import Decoder

from deck.sources.records import read_document


class PidFile(Struct, rename="camel"):
    pid: int
    session_id: str
    cwd: str = ""
    started_at: float = 0
    proc_start: str | int | None = None
    pid_domain: str | None = None
    status: str | None = None
    waiting_for: str | None = None
    status_updated_at: float | None = None
    prompted_at: float | None = None
    session_since: float | None = None
    job_id: str | None = None
    # After `←` the file still names the session, but the terminal can show any background one.
    parked_job_id: str | None = None


PID_FILE = Decoder(PidFile)


def session_of(roots: Iterable[str], pid: int) -> PidFile | None:
    files = (read_document(os.path.join(root, "sessions", f"{pid}.json"), PID_FILE) for root in roots)
    return next(filter(None, files), None)

"""Reads one process's pid file at this moment, to tell which session it shows."""

import os
from collections.abc import Iterable

from msgspec import Struct
from msgspec.json import Decoder

from deck.sources.records import read_document


class Session(Struct, rename="camel"):
    session_id: str = ""
    status: str | None = None
    # After `←` the file still names the session, but the terminal can show any background one.
    parked_job_id: str | None = None


_SESSION = Decoder(Session)


def session_of(roots: Iterable[str], pid: int) -> Session | None:
    files = (read_document(os.path.join(root, "sessions", f"{pid}.json"), _SESSION) for root in roots)
    return next(filter(None, files), None)

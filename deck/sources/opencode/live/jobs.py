"""Stops one session in OpenCode 2's service, which goes on running a turn after its terminal has closed."""

import time
from http.client import HTTPException
from typing import cast
from urllib.parse import quote

from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.sources.live.processes import SystemProcesses
from deck.sources.live.protocols import LiveSource
from deck.sources.live.terminal import Target
from deck.sources.opencode.store_source import StoreSource
from deck.sources.records import dig
from deck.sources.source import SourceError

TIMEOUT = 5.0


def stop_job(source: LiveSource, target: Target) -> None:
    from deck.sources.opencode.live.service import published_services

    service = next(published_services(cast(StoreSource, source), SystemProcesses()), None)
    if service is None:
        raise UserError("its service cannot be found, or the config tells deck not to contact it")
    session, deadline = target.terminal.job, time.monotonic() + TIMEOUT
    try:
        if dig(service.exchange("/api/info"), "pid") != service.process.pid:
            raise UserError("another program has its service's address")
        service.exchange(f"/api/session/{quote(session, safe='')}/interrupt", {})
        while session in (dig(service.exchange("/api/session/active"), "data") or ()):
            if time.monotonic() > deadline:
                raise Unconfirmed("its service still runs its turn")
            time.sleep(0.1)
    except SourceError as error:
        raise UserError(f"its service {error}") from None
    except (OSError, HTTPException) as error:
        raise Unconfirmed(f"its service did not answer ({type(error).__name__})") from None

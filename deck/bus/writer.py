"""Stores posted events. Requests that come while the disk is busy share its next sync."""

import asyncio
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from deck.model.problems import UserError
from deck.sources.spool import schema, store

Stored = tuple[schema.Checked, Path | None]


class Writer:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[tuple[bytes, Future[Stored]]] = deque()

    async def store(self, body: bytes) -> Stored:
        """Returns once the body's good events are on disk. Raises UserError."""
        answer = Future[Stored]()
        self._waiting.append((body, answer))
        self._thread.submit(self._store_group)
        return await asyncio.wrap_future(answer)

    def _store_group(self) -> None:
        group: dict[Future[Stored], schema.Checked] = {}
        size = 0
        while self._waiting and size < schema.BODY_LIMIT:
            body, answer = self._waiting.popleft()
            size += len(body)
            if answer.set_running_or_notify_cancel():
                try:
                    group[answer] = _checked(body)
                except Exception as error:
                    answer.set_exception(error)
        lines = [line for checked in group.values() for line in checked.lines]
        try:
            path = store.append(lines) if lines else None
        except Exception as error:
            for answer in group:
                answer.set_exception(error)
        else:
            for answer, checked in group.items():
                answer.set_result((checked, path))


def _checked(body: bytes) -> schema.Checked:
    if not body.strip():
        raise UserError("the body is empty. Send an event, an array of them, or JSON lines")
    return schema.check_all(schema.split(body))

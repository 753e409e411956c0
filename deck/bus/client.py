"""Reports a Python program's agents to deck. It never raises into the program, and never makes it wait.

with Reporter().agent("Nightly triage") as agent, agent.tool("fetch", "open tickets"):
    ...
"""

import atexit
import logging
import os
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from deck.bus.delivery import PARENT_VARIABLE, Deliver, deliverer
from deck.sources.spool.schema import check, stamp

MOST_QUEUED = 100_000
MOST_AT_ONCE = 500
TEXT_LIMIT = 4000
EXIT_PATIENCE = 1.0  # seconds without progress
RETRY_DELAYS = (0.1, 0.5, 2.0, 5.0)

log = logging.getLogger("deck.bus")
log.addHandler(logging.NullHandler())


class Reporter:
    """Queues events for a thread, which writes them to the spool or posts them to `url`."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.dropped = 0  # events that were bad, did not fit the queue, or could not be delivered
        self._url, self._token = url, token
        self._begin()

    def _begin(self) -> None:
        self._pid, self._changed, self._sending = os.getpid(), threading.Condition(), False
        self._queue: deque[dict[str, Any]] = deque()
        self._failing = False

    def agent(
        self,
        label: str,
        *,
        id: str | None = None,
        parent: str | None = None,
        model: str | None = None,
        **fields: Any,
    ) -> AbstractContextManager["Agent"]:
        """An agent that runs for the block. An exception marks it as failed, and is raised as usual."""
        agent = Agent(self, id or uuid.uuid4().hex, model)
        return agent._running(
            {"label": label, "parent_id": parent or os.environ.get(PARENT_VARIABLE), **fields}
        )

    def emit(self, **fields: Any) -> None:
        """Any bus event. It gets an id, so that sending it again is harmless."""
        if self._pid != os.getpid():  # a fork lacks the thread, and its parent sends what was queued
            self._begin()
        with self._changed:
            if len(self._queue) >= MOST_QUEUED:
                self.dropped += 1
                return
            self._queue.append({"ts": stamp(), **fields})
            if not self._sending:
                self._sending = True
                _busy.add(self)
                try:
                    threading.Thread(target=self._send_all, name="deck reporter", daemon=True).start()
                except RuntimeError:  # no thread is to be had; the next event tries again
                    self._sending = False

    def flush(self, timeout: float = 5.0) -> bool:
        """Wait until nothing is queued. False if the time ran out."""
        with self._changed:
            self._changed.notify_all()
            return self._pid != os.getpid() or self._changed.wait_for(lambda: not self._queue, timeout)

    def _finish(self) -> None:
        """At exit: wait for as long as events are getting through, and no longer."""
        with self._changed:
            while self._queue and not self._failing and self._changed.wait(EXIT_PATIENCE):
                pass

    def _send_all(self) -> None:
        while True:
            with self._changed:
                self._changed.notify_all()
                if not self._queue and not self._changed.wait(0.01) and not self._queue:
                    self._sending = False
                    _busy.discard(self)
                    return
                batch = [self._queue[n] for n in range(min(len(self._queue), MOST_AT_ONCE))]
            sent = self._send(batch)
            with self._changed:
                self.dropped += len(batch) - sent
                for _ in batch:
                    self._queue.popleft()

    def _send(self, batch: list[dict[str, Any]]) -> int:
        lines = []
        for fields in batch:
            try:
                lines.append(check({**_tidy(fields), "id": fields.get("id") or uuid.uuid4().hex[:16]}))
            except Exception as error:
                log.warning("an event was dropped: %s", error)
        try:
            if lines:
                self._deliver_with_retries(deliverer(self._url, self._token), lines)
        except Exception as error:
            log.warning("%d events were dropped: %s", len(lines), error)
            return 0
        return len(lines)

    def _deliver_with_retries(self, deliver: Deliver, lines: list[bytes]) -> None:
        for delay in (*RETRY_DELAYS, None):
            try:
                deliver(lines)
                self._failing = False
                return
            except Exception:
                with self._changed:
                    self._failing = True
                    self._changed.notify_all()
                if delay is None:
                    raise
                time.sleep(delay)


class Agent:
    def __init__(self, reporter: Reporter, id: str, model: str | None) -> None:
        self.id, self._reporter, self._model = id, reporter, model
        self._run = uuid.uuid4().hex[:16]  # an id that is used again starts a new count of tokens
        self._usage = dict.fromkeys(("input", "output", "cache_read", "cache_write"), 0)
        self._counting = threading.Lock()

    def emit(self, type: str, **fields: Any) -> None:
        self._reporter.emit(**{"agent_id": self.id, "type": type, **fields})

    def subagent(self, label: str, **fields: Any) -> AbstractContextManager["Agent"]:
        return self._reporter.agent(label, **{"parent": self.id, **fields})

    def tool(self, name: str, subject: str = "") -> AbstractContextManager[None]:
        return self._step("tool", name, subject)

    def decision(self, name: str, subject: str = "") -> AbstractContextManager[None]:
        return self._step("decision", name, subject)

    @contextmanager
    def paused(self, why: str) -> Iterator[None]:
        """It needs a human for the block."""
        self.emit("status", status="paused", why=why)
        try:
            yield
        finally:
            self.emit("status", status="running")

    def spend(self, input: int = 0, output: int = 0, cache_read: int = 0, cache_write: int = 0) -> None:
        """Add one model response's tokens. `input` is what was not cached."""
        with self._counting, suppress(TypeError, ValueError, OverflowError):
            added = zip(self._usage.items(), (input, output, cache_read, cache_write), strict=True)
            usage = self._usage = {name: had + max(int(more or 0), 0) for (name, had), more in added}
            self.emit("token_tick", tokens=sum(usage.values()), usage=usage, model=self._model, run=self._run)

    def heartbeat(self, interval: float) -> None:
        """Promise another event within this many seconds."""
        self.emit("heartbeat", interval=interval)

    def send(self, to: str, subject: str, *, verb: str | None = None, why: str | None = None) -> str:
        """Note a message to another agent. Returns the id to give to its `receipt`."""
        message_id = uuid.uuid4().hex
        self.emit("message", to=to, subject=subject, verb=verb, why=why, message_id=message_id)
        return message_id

    def receipt(self, message_id: str) -> None:
        self.emit("receipt", message_id=message_id)

    def refuse(self, subject: str, why: str, by: str = "agent") -> None:
        self.emit("refusal", subject=subject, why=why, by=by)

    @contextmanager
    def _running(self, fields: dict[str, Any]) -> Iterator["Agent"]:
        self._reporter.emit(**{"model": self._model, **fields, "agent_id": self.id, "type": "spawned"})
        try:
            yield self
        except BaseException as error:
            if isinstance(error, SystemExit) and not error.code:
                self.emit("returned")
            elif isinstance(error, Exception | SystemExit):
                self.emit("error", why=_describe(error))
            else:
                self.emit("returned", status="stopped", why=_describe(error))
            raise
        self.emit("returned")

    @contextmanager
    def _step(self, step: str, name: str, subject: str) -> Iterator[None]:
        call_id = uuid.uuid4().hex[:16]
        self.emit("tool_call", tool=name, subject=subject, step=step, call_id=call_id)
        try:
            yield
        except BaseException as error:
            self.emit("tool_result", tool=name, call_id=call_id, failed=True, why=_describe(error))
            raise
        self.emit("tool_result", tool=name, call_id=call_id)


def _describe(error: BaseException) -> str:
    with suppress(Exception):
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    return type(error).__name__


def _tidy(fields: dict[str, Any]) -> dict[str, Any]:
    """Prose is cut and mended, so that an ending is not lost over its reason."""
    prose = (name for name in ("label", "subject", "why") if fields.get(name) is not None)
    return fields | {name: _cut(str(fields[name])).encode(errors="replace").decode() for name in prose}


def _cut(text: str) -> str:
    """The mark tells the masker that the last word may be half a credential."""
    return text if len(text) <= TEXT_LIMIT else text[: TEXT_LIMIT - 1] + "…"


_busy: set[Reporter] = set()


@atexit.register
def _finish_all() -> None:
    for reporter in [one for one in list(_busy) if one._pid == os.getpid()]:
        reporter._finish()

"""The routes. Every one asks for the token."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from math import inf
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST

from deck.bus.http import SOCKET_PATHS, authorised, reply
from deck.bus.hub import Hub
from deck.bus.listeners import Listeners
from deck.bus.metrics import Metrics
from deck.model.problems import UserError
from deck.present.json_version import SCHEMA
from deck.sources.spool import schema, store

StoredBatch = tuple[schema.Checked, Path | None]


class Routes:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._writer = hub, SpoolWriter()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=schema.BODY_LIMIT)
        listeners = Listeners(self._hub)
        app.add_routes([
            web.post("/event", self._event), web.post("/events", self._event),
            web.get("/health", self._health), web.get("/agents", self._agents),
            web.get("/metrics", self._metrics), *(web.get(path, listeners.serve) for path in SOCKET_PATHS),
        ])  # fmt: skip
        app.on_shutdown.append(listeners.stop)
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not authorised(request):
            refusal = reply(401, error="send the header `Authorization: Bearer TOKEN`. See `deck token`")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        try:
            return await handler(request)
        except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
            return reply(error.status, error="use POST /event, or GET /health, /agents or /metrics")

    async def _event(self, request: web.Request) -> web.Response:
        try:
            if (request.content_length or 0) > schema.BODY_LIMIT:
                raise web.HTTPRequestEntityTooLarge(schema.BODY_LIMIT, 0)
            body = await request.read()
            checked, path = await self._writer.store(body)
        except web.HTTPRequestEntityTooLarge:
            return _outcome(413, f"larger than the limit of {schema.BODY_LIMIT >> 20} MiB")
        except (web.RequestPayloadError, ConnectionError):
            return _outcome(400, "the body was cut short, or is not in the encoding that it names")
        except UserError as error:
            return _outcome({schema.TooLarge: 413, store.SpoolError: 507}.get(type(error), 400), str(error))
        if path:
            self._hub.live.spooled(path)
        self._hub.traffic.accepted += len(checked.taken)
        self._hub.traffic.rejected += len(checked.refused)
        rejected = [{"index": n, "field": bad.field, "error": str(bad)} for n, bad in checked.refused.items()]
        first = next(map(str, checked.refused.values()), None)
        return _outcome(400 if rejected else 200, first, checked.taken, rejected)

    async def _health(self, request: web.Request) -> web.Response:
        await self._hub.live.loaded()
        return reply(200, **self._hub.health().as_json(), complete=self._hub.live.complete)

    async def _agents(self, request: web.Request) -> web.Response:
        await self._hub.live.loaded()
        body = b'{"schema":%d,%b}' % (SCHEMA, self._hub.agents())
        return web.Response(body=body, content_type="application/json")

    async def _metrics(self, request: web.Request) -> web.Response:
        await self._hub.live.loaded()
        windows = self._hub.live.fleet.limits.windows(time.time(), known_at=inf)
        body = Metrics(self._hub.health(), self._hub.traffic, windows).text()
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})


def _outcome(
    status: int, error: str | None, taken: Sequence[int] = (), rejected: Sequence[object] = ()
) -> web.Response:
    return reply(status, error=error, accepted=len(taken), rejected=rejected, taken=taken)


class SpoolWriter:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._waiting: deque[tuple[bytes, Future[StoredBatch]]] = deque()

    async def store(self, body: bytes) -> StoredBatch:
        """Returns once the body's good events are on disk. Raises UserError."""
        answer = Future[StoredBatch]()
        self._waiting.append((body, answer))
        self._thread.submit(self._store_group)
        return await asyncio.wrap_future(answer)

    def _store_group(self) -> None:
        group: dict[Future[StoredBatch], schema.Checked] = {}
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

"""The HTTP and WebSocket routes. Every one asks for the token."""

import asyncio
import hmac
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST

from deck.bus.hub import Hub
from deck.bus.metrics import Metrics
from deck.bus.token import load_token
from deck.model.contract import SCHEMA
from deck.model.problems import UserError
from deck.sources.spool import schema, store

MOST_LISTENERS = 500
STALL = 10.0  # seconds for which a listener may take nothing
CLOSE_PATIENCE = 1.0
TOKEN_CHECK_EVERY = 2.0


class Routes:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._writer = hub, ThreadPoolExecutor(1)
        self._stopping = asyncio.Event()

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=schema.BODY_LIMIT)
        app.add_routes([
            web.post("/event", self._event), web.get("/health", self._health),
            web.get("/agents", self._agents), web.get("/metrics", self._metrics), web.get("/", self._listen),
        ])  # fmt: skip
        app.on_shutdown.append(self._stop)
        return app

    async def _stop(self, app: web.Application) -> None:
        self._stopping.set()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _authorised(request):
            refusal = _reply(401, error="send the header `Authorization: Bearer TOKEN`. See `deck token`")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        try:
            return await handler(request)
        except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
            return _reply(error.status, error="use POST /event, or GET /health, /agents or /metrics")

    async def _event(self, request: web.Request) -> web.Response:
        try:
            if (request.content_length or 0) > schema.BODY_LIMIT:
                raise web.HTTPRequestEntityTooLarge(schema.BODY_LIMIT, 0)
            body = await request.read()
            checked, path = await asyncio.get_running_loop().run_in_executor(self._writer, _store, body)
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
        return _reply(200, **self._hub.health().as_json(), complete=self._hub.live.complete)

    async def _agents(self, request: web.Request) -> web.Response:
        await self._hub.live.loaded()
        body = b'{"schema":%d,%b}' % (SCHEMA, self._hub.agents())
        return web.Response(body=body, content_type="application/json")

    async def _metrics(self, request: web.Request) -> web.Response:
        await self._hub.live.loaded()
        body = Metrics(self._hub.health(), self._hub.traffic).text()
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _listen(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(compress=False, max_msg_size=1 << 16, timeout=CLOSE_PATIENCE)
        traffic, transport = self._hub.traffic, request.transport
        if not socket.can_prepare(request) or transport is None:
            return _reply(426, error="this is the WebSocket. Over HTTP, try /health")
        if traffic.listeners >= MOST_LISTENERS:
            return _reply(503, error=f"at the limit of {MOST_LISTENERS} listeners")
        traffic.listeners += 1
        try:
            await self._hub.live.loaded()
            await socket.prepare(request)
            code, why = await self._converse(request, socket)
            with suppress(TimeoutError):
                await asyncio.wait_for(socket.close(code=code, message=why.encode()), CLOSE_PATIENCE)
        finally:
            traffic.listeners -= 1
            transport.abort()  # closing would wait for a stalled listener to take what is buffered
        return socket

    async def _converse(self, request: web.Request, socket: web.WebSocketResponse) -> tuple[int, str]:
        """Returns why it ended."""
        parts = self._send(socket, request.query.get("cursor")), _ignore(socket), self._permit(request)
        tasks = list(map(asyncio.create_task, parts))
        try:
            return await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _send(self, socket: web.WebSocketResponse, cursor: str | None) -> tuple[int, str]:
        hub, feed = self._hub, self._hub.feed

        async def send(message: bytes) -> None:
            async with asyncio.timeout(STALL):
                await socket.send_frame(message, WSMsgType.TEXT)

        try:
            if (position := feed.position(cursor or "")) is None:
                hub.publish()  # so that no event is both in the snapshot and after it
                position = feed.end
                await send(feed.message(position, "snapshot", hub.agents()))
            async for message in feed.after(position):
                await send(message)
        except TimeoutError:
            pass
        except ConnectionError:
            return WSCloseCode.OK, ""
        hub.traffic.dropped += 1
        return WSCloseCode.TRY_AGAIN_LATER, "too slow: connect again with the last cursor"

    async def _permit(self, request: web.Request) -> tuple[int, str]:
        while _authorised(request):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), TOKEN_CHECK_EVERY)
                return WSCloseCode.GOING_AWAY, "the server is stopping"
        return WSCloseCode.POLICY_VIOLATION, "the token has been replaced"


async def _ignore(socket: web.WebSocketResponse) -> tuple[int, str]:
    """Reading is what answers pings, and notices a listener's end."""
    async for _ in socket:
        pass
    return WSCloseCode.OK, ""


def _authorised(request: web.Request) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        # A browser cannot set a header on a WebSocket.
        given = request.query.get("token", "") if request.path == "/" else ""
    try:
        return hmac.compare_digest(given.strip().encode(errors="replace"), load_token().encode())
    except UserError:
        return False


def _store(body: bytes) -> tuple[schema.Checked, Path | None]:
    if not body.strip():
        raise UserError("the body is empty. Send an event, an array of them, or JSON lines")
    checked = schema.check_all(schema.split(body))
    return checked, store.append(checked.lines) if checked.lines else None


def _outcome(
    status: int, error: str | None, taken: Sequence[int] = (), rejected: Sequence[object] = ()
) -> web.Response:
    return _reply(status, error=error, accepted=len(taken), rejected=rejected, taken=taken)


def _reply(status: int, **fields: Any) -> web.Response:
    body = msgspec.json.encode({"schema": SCHEMA, **fields})
    return web.Response(status=status, body=body + b"\n", content_type="application/json")

"""The WebSocket: a snapshot, and then the feed, for as long as the listener keeps up."""

import asyncio
from contextlib import suppress

from aiohttp import WSCloseCode, web
from aiohttp.abc import AbstractStreamWriter

from deck.bus.http import authorised, reply
from deck.bus.hub import Hub

MOST_LISTENERS = 500
STALL = 10.0  # seconds for which a listener may take nothing
CLOSE_PATIENCE = 1.0
TOKEN_CHECK_EVERY = 2.0


class Listeners:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._stopping = hub, asyncio.Event()

    async def stop(self, app: web.Application) -> None:
        self._stopping.set()

    async def serve(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(compress=False, max_msg_size=1 << 16, timeout=CLOSE_PATIENCE)
        traffic, transport = self._hub.traffic, request.transport
        if not socket.can_prepare(request) or transport is None:
            return reply(426, error="this is the WebSocket. Over HTTP, try /health")
        if traffic.listeners >= MOST_LISTENERS:
            return reply(503, error=f"at the limit of {MOST_LISTENERS} listeners")
        traffic.listeners += 1
        try:
            await self._hub.live.loaded()
            writer = await socket.prepare(request)
            code, why = await self._stream(request, socket, writer)
            with suppress(TimeoutError):
                await asyncio.wait_for(socket.close(code=code, message=why.encode()), CLOSE_PATIENCE)
        finally:
            traffic.listeners -= 1
            transport.abort()  # closing would wait for a stalled listener to take what is buffered
        return socket

    async def _stream(
        self, request: web.Request, socket: web.WebSocketResponse, writer: AbstractStreamWriter
    ) -> tuple[int, str]:
        """Returns why it ended."""
        parts = self._send(request, writer), _ignore(socket), self._watch_token(request)
        tasks = list(map(asyncio.create_task, parts))
        try:
            return await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _send(self, request: web.Request, writer: AbstractStreamWriter) -> tuple[int, str]:
        hub, feed = self._hub, self._hub.feed

        async def send(frames: bytes) -> None:
            async with asyncio.timeout(STALL):
                await writer.write(frames)

        try:
            if (position := feed.position(request.query.get("cursor", ""))) is None:
                hub.publish()  # so that no event is both in the snapshot and after it
                position = feed.end
                await send(feed.snapshot(hub.agents()))
            async for frames in feed.after(position, batched=request.query.get("batch") in ("1", "true")):
                await send(frames)
        except TimeoutError:
            pass
        except ConnectionError:
            return WSCloseCode.OK, ""
        hub.traffic.dropped += 1
        return WSCloseCode.TRY_AGAIN_LATER, "too slow: connect again with the last cursor"

    async def _watch_token(self, request: web.Request) -> tuple[int, str]:
        while authorised(request):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), TOKEN_CHECK_EVERY)
                return WSCloseCode.GOING_AWAY, "the server is stopping"
        return WSCloseCode.POLICY_VIOLATION, "the token has been replaced"


async def _ignore(socket: web.WebSocketResponse) -> tuple[int, str]:
    """Reading is what answers pings, and notices a listener's end."""
    async for _ in socket:
        pass
    return WSCloseCode.OK, ""

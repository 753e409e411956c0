"""Posts JSON to the user's webhook, in order, without ever holding up the server."""

import asyncio
import html
from collections.abc import Callable
from typing import Any

import aiohttp

from deck.config.urls import server_of, web_address
from deck.present.json_version import SCHEMA
from deck.present.redact import redact_brief, redact_json

MOST_QUEUED = 1000
TIMEOUT = 10.0
DELAYS = (0.0, 1.0, 5.0)  # before each try


class Webhook:
    def __init__(self, url: str, say: Callable[[str], None]) -> None:
        self._url, self._say = web_address(url).geturl(), say
        self._queue: asyncio.Queue[dict[str, Any]] = asyncio.Queue(MOST_QUEUED)
        self._dropped = 0

    def post(self, kind: str, text: str, **fields: Any) -> None:
        if self._queue.full():
            self._queue.get_nowait()
            self._dropped += 1
        # Chat services read <...> and @name in `text` as links and mentions.
        inert = html.escape(redact_brief(text, 500), quote=False).replace("@", "@\u200b")
        self._queue.put_nowait({"schema": SCHEMA, "type": kind, "text": inert, **redact_json(fields)})

    async def run(self) -> None:
        """Until cancelled."""
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT)) as session:
            while True:
                if failure := await self._deliver(session, await self._queue.get()):
                    self._say(f"the webhook at {server_of(self._url)} missed a post: {failure}")
                if self._dropped:
                    self._say(f"the webhook is too slow, so its oldest {self._dropped:,} posts were dropped")
                    self._dropped = 0

    async def _deliver(self, session: aiohttp.ClientSession, body: dict[str, Any]) -> str:
        """Returns why it failed."""
        for delay in DELAYS:
            await asyncio.sleep(delay)
            try:
                async with session.post(self._url, json=body, allow_redirects=False) as response:
                    failure = "" if response.status < 300 else f"it answered {response.status}"
                    if response.status < 500 and response.status != 429:
                        break
            except (aiohttp.ClientError, OSError) as error:
                failure = getattr(error, "strerror", None) or type(error).__name__
        return failure

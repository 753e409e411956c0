"""A brief connection to Codex's daemon. A client that stayed would keep its threads loaded."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from itertools import count
from typing import Any, TypeVar

import aiohttp

from deck import __version__
from deck.sources.records import dig, json_in, string
from deck.sources.source import SourceError

T = TypeVar("T")

TIMEOUT = 2.0
REPLAY = 0.5  # seconds within which a thread's pending requests follow its resuming


class Daemon:
    """Use it in a `with` block. Its methods raise SourceError."""

    def __init__(self, socket: str, *, experimental: bool = False) -> None:
        self._capabilities = {"experimentalApi": experimental}
        self._socket, self._numbers = socket, count()
        self._runner, self._opened = asyncio.Runner(), AsyncExitStack()
        self._link: aiohttp.ClientWebSocketResponse
        self.heard: list[Any] = []  # every message so far

    def __enter__(self) -> "Daemon":
        try:
            self._run(self._connect())
            client = {"name": "deck", "version": __version__}
            self.call("initialize", clientInfo=client, capabilities=self._capabilities)
            self.send(method="initialized")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._opened.aclose())

    def send(self, **message: object) -> None:
        self._run(self._link.send_json(message))

    def call(self, method: str, **params: object) -> Any:
        """The result, or None if the daemon refuses."""
        self.send(id=(number := next(self._numbers)), method=method, params=params)
        answer = self.wait_for(lambda heard: dig(heard, "id") == number and not dig(heard, "method"), TIMEOUT)
        if answer is None:
            raise SourceError("its daemon does not answer")
        return dig(answer, "result")

    def wait_for(self, is_wanted: Callable[[Any], object], timeout: float) -> Any:
        """The first such message on this connection, or None."""
        deadline = time.monotonic() + timeout
        while (found := next(filter(is_wanted, self.heard), None)) is None and time.monotonic() < deadline:
            self._run(self._listen(deadline - time.monotonic()), timeout + TIMEOUT)
        return found

    def pending(self, thread: str, name: str = "") -> Any:
        """A loaded thread's first request that awaits an answer, or the one of this name."""

        def is_wanted(heard: Any) -> bool:
            is_request = dig(heard, "method") and dig(heard, "id") is not None
            return is_request and dig(heard, "params", "threadId") == thread and name in ("", name_of(heard))

        resumed = self.call("thread/resume", threadId=thread, excludeTurns=True)
        return self.wait_for(is_wanted, REPLAY) if resumed else None

    async def _connect(self) -> None:
        session = aiohttp.ClientSession(connector=aiohttp.UnixConnector(self._socket))
        await self._opened.enter_async_context(session)
        self._link = await self._opened.enter_async_context(session.ws_connect("http://localhost/"))

    async def _listen(self, timeout: float) -> None:
        try:
            self.heard.append(json_in(await self._link.receive_str(timeout=max(timeout, 0.001))))
        except TimeoutError:
            return

    def _run(self, work: Coroutine[Any, Any, T], timeout: float = TIMEOUT) -> T:
        try:
            return self._runner.run(asyncio.wait_for(work, timeout))
        except (OSError, aiohttp.ClientError, TypeError) as error:  # TypeError: it hung up
            raise SourceError(f"its daemon cannot be reached ({type(error).__name__})") from None


def name_of(request: Any) -> str:
    """One script can ask many times, so its call does not tell its prompts apart."""
    return f"{string(dig(request, 'params', 'itemId'))}/{dig(request, 'id')}"

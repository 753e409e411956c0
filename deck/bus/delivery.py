"""Gets checked events to a spool: this machine's, or a server's."""

import os
from collections.abc import Callable, Iterator, Sequence

from deck.model.problems import UserError
from deck.model.text import brief
from deck.sources.spool.schema import BATCH_LIMIT, BODY_LIMIT
from deck.sources.spool.store import append

TIMEOUT = 10.0
TOKEN_VARIABLE = "DECK_TOKEN"
PARENT_VARIABLE = "DECK_PARENT"

Deliver = Callable[[Sequence[bytes]], object]  # raises UserError


def deliverer(url: str | None, token: str | None = None) -> Deliver:
    return Poster(url, token) if url else append


class Poster:
    """Follows no proxy and no redirect, so the token goes only where it was told to."""

    def __init__(self, url: str, token: str | None) -> None:
        from deck.config.urls import web_address

        self._url, self._token = web_address(url, "/event"), token or os.environ.get(TOKEN_VARIABLE)
        if not self._token and self._url.hostname not in ("localhost", "127.0.0.1", "::1"):
            raise UserError(f"set {TOKEN_VARIABLE} to what `deck token` prints on {self._url.hostname}")
        if self._token and not (self._token.isascii() and self._token.strip().isprintable()):
            raise UserError(f"{TOKEN_VARIABLE} does not hold a token")

    def __call__(self, lines: Sequence[bytes]) -> None:
        for batch in _batches(lines):
            self._post(b"".join(batch))

    def _post(self, body: bytes) -> None:
        from http import client

        from deck.bus.token import load_token

        url, token = self._url, (self._token or load_token()).strip()
        kind = client.HTTPSConnection if url.scheme == "https" else client.HTTPConnection
        connection = kind(url.netloc.rpartition("@")[2], timeout=TIMEOUT)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/x-ndjson"}
        try:
            connection.request("POST", url.path, body, headers)
            response = connection.getresponse()
            answer = response.read(1000).decode(errors="replace")
        except (OSError, ValueError, client.HTTPException) as error:
            why = getattr(error, "strerror", None) or error
            raise UserError(f"{url.geturl()}: {why}. Is `deck serve` running there?") from None
        finally:
            connection.close()
        if response.status != 200:
            raise UserError(f"{url.geturl()} answered {response.status}: {brief(answer, 400)}")


def _batches(lines: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    start = size = 0
    for position, line in enumerate(lines):
        if size + len(line) > BODY_LIMIT or position - start == BATCH_LIMIT:
            yield lines[start:position]
            start, size = position, 0
        size += len(line)
    yield lines[start:]

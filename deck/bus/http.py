"""What every route shares: the check of the token, and the form of an answer."""

import hmac
from typing import Any

import msgspec
from aiohttp import web

from deck.bus.token import load_token
from deck.model.problems import UserError
from deck.present.json_version import SCHEMA

SOCKET_PATHS = ("/", "/ws", "/events")


def authorised(request: web.Request) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        # A browser cannot set a header on a WebSocket.
        is_socket = request.method == "GET" and request.path in SOCKET_PATHS
        given = request.query.get("token", "") if is_socket else ""
    try:
        return hmac.compare_digest(given.strip().encode(errors="replace"), load_token().encode())
    except UserError:
        return False


def reply(status: int, **fields: Any) -> web.Response:
    body = msgspec.json.encode({"schema": SCHEMA, **fields})
    return web.Response(status=status, body=body + b"\n", content_type="application/json")

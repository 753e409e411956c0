"""A real `deck serve` on loopback, and receivers for what it sends."""

import asyncio
import json
import re
import resource
import subprocess
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deck.bus.token import load_token
from deck.sources.spool import schema, store
from tests.support.claude import stamp
from tests.support.running import DECK, PATIENCE


def event(agent, kind, t=None, **fields):
    return {"agent_id": agent, "type": kind, **({} if t is None else {"ts": stamp(t)}), **fields}


def spool(*events):
    return store.append([schema.check(one) for one in events])


def spooled():
    return [json.loads(line) for path in store.spool_files() for line in path.read_text().splitlines()]


def ago(seconds):
    return time.time() - seconds


def room_for(size):
    """As `preexec_fn`: to the process, the disk is full once a file has this size."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


class Server:
    def __init__(self, *options, command=DECK, **popen):
        ports = ["--http-port", "0", "--ws-port", "0"]
        self.process = subprocess.Popen(
            [*command, "serve", *ports, *options], stderr=subprocess.PIPE, text=True, **popen
        )
        said = self.process.stderr.readline()
        found = re.search(r"(http://(\S+)) and (ws://\S+)", said)
        assert found, said + self.process.stderr.read()
        self.url, self.address, self.ws_url = found.groups()
        self.headers = {"Authorization": f"Bearer {load_token()}"}

    def request(self, method, path, body=None, headers=None):
        connection = HTTPConnection(self.address, timeout=PATIENCE)
        try:
            connection.request(method, path, body, self.headers if headers is None else headers)
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        return response.status, json.loads(text) if text.startswith("{") else text

    def get(self, path):
        status, answer = self.request("GET", path)
        assert status == 200, answer
        return answer

    def post(self, body):
        return self.request("POST", "/event", body if isinstance(body, bytes) else json.dumps(body).encode())

    def agents(self):
        return {agent["native_id"]: agent for agent in self.get("/agents")["agents"]}

    def stop(self):
        """Returns what else it said."""
        self.process.terminate()
        return self.process.communicate(timeout=PATIENCE)[1]


class Listener:
    @classmethod
    async def of(cls, session, server, **query):
        self = cls()
        self.socket = await session.ws_connect(server.ws_url, headers=server.headers, params=query)
        self.events, self.snapshots, self.cursor = [], [], None
        while "cursor" not in query and not (self.snapshots and self.snapshots[-1]["complete"]):
            await self.read()
        return self

    async def read(self):
        message = await self.socket.receive_json(timeout=PATIENCE)
        self.cursor = message["cursor"]
        self.snapshots += [message] * (message["type"] == "snapshot")
        self.events += message.get("events", [message] * (message["type"] != "snapshot"))

    async def until(self, **fields):
        while not (found := [one for one in self.events if fields.items() <= one.items()]):
            await self.read()
        return found[0]

    async def close_code(self):
        async with asyncio.timeout(PATIENCE):
            async for _ in self.socket:
                pass
        return self.socket.close_code

    def folded(self):
        """Each agent's tokens, calls and status, by the events alone."""
        agents = {}
        for one in self.events:
            tokens, calls, _ = agents.pop(one["agent_id"], (0, 0, None))
            calls += {"tool_call": 1, "retraction": -1}.get(one["type"], 0)
            tokens = tokens if one["tokens"] is None else one["tokens"]
            if one["type"] != "removed":
                agents[one["agent_id"]] = tokens, calls, one.get("state", one["status"])
        return agents

    def story(self, agent):
        return [one["type"] for one in self.events if one["agent_id"] == agent]


class Receiver:
    """Keeps each POST as (path, headers, body). It answers with `statuses` in turn, and then with 200."""

    def __init__(self):
        posts, statuses = self.posts, self.statuses = [], []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status = statuses.pop(0) if statuses else 200
                if status == 200:
                    posts.append((self.path, self.headers, body))
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def spans(self):
        """As an OTLP receiver decodes them."""
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

        requests = [ExportTraceServiceRequest.FromString(body) for _, _, body in self.posts]
        scopes = [scope for one in requests for of in one.resource_spans for scope in of.scope_spans]
        return [span for scope in scopes for span in scope.spans]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def attributes(span):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}

"""A configured OpenCode server, played by a small one of the test's own."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue

import pytest

from deck.config.file import Config, ConfigError
from deck.config.paths import config_file
from deck.sources.opencode.source import OpenCodeSource
from tests.support.opencode import Store
from tests.support.processes import Processes
from tests.support.running import until
from tests.support.watching import Watching


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.requests.append(self.path)
        self.send_response(server.status if self.headers["Authorization"] == server.authorization else 401)
        self.send_header("Location", "/moved")
        self.end_headers()
        if path != "/event":
            self.wfile.write(json.dumps(server.answers[path]).encode())
            return
        while event := server.events.get():
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.events, server.authorization, server.status = [], SimpleQueue(), None, 200
        server.answers = {"/session/status": {}, "/permission": []}
        server.tell = lambda kind, **about: server.events.put({"type": kind, "properties": about})
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
        server.events.put(None)


def configured(server, extra=""):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_text(f'[[opencode.servers]]\nurl = "http://127.0.0.1:{server.server_port}"\n{extra}')
    return Watching(OpenCodeSource)


@pytest.fixture
def family(home, server):
    root = Store(home, start=time.time() - 60).session().prompt()
    _, child = root.task()
    child.call("edit", filePath="a.py")
    server.answers["/session/status"] = {one.id: {"type": "busy"} for one in (root, child)}
    return root, child


def asking(session):
    return {"id": "per_1", "sessionID": session.id, "permission": "edit", "patterns": ["a.py"]}


def verdict(deck, session):
    agent = deck.look()[session.id]
    return agent.status, agent.certain


def test_a_server_is_not_contacted_unless_configured(server, family):
    deck = Watching(OpenCodeSource)
    deck.processes[10] = family[0].store.process("serve", "--port", str(server.server_port), started=1.0)
    assert verdict(deck, family[0])[0] == "waiting"
    assert server.requests == []


def test_a_report_asks_once_and_is_certain(server, family):
    root, child = family
    server.answers["/permission"] = [asking(child)]
    deck = configured(server, 'directory = "/work/a b"')
    agents = deck.look()
    assert server.requests == [
        f"{path}?directory=%2Fwork%2Fa+b" for path in ("/session/status", "/permission")
    ]
    assert (agents[child.id].status, agents[child.id].certain) == ("blocked", True)
    assert (agents[root.id].status, agents[child.id].why) == ("waiting", "permission prompt: edit a.py")


def test_a_prompt_has_its_id_and_choices(server, family):
    server.answers["/permission"] = [asking(family[1])]
    source = configured(server).collector.sources["opencode"]
    source.wake = None
    [seen] = [one for one in source.observe(Processes()) if one.prompt_id]
    assert (seen.agent, seen.prompt_id, seen.choices) == (
        f"opencode:{family[1].id}",
        "per_1",
        ("allow", "always", "deny"),
    )


def test_a_question_s_choices_are_its_options(server, family):
    source = configured(server).collector.sources["opencode"]
    source.wake = lambda: None
    question = {"question": "Which font?", "options": [{"label": "Sans"}, {"label": "Serif"}]}
    server.tell("question.asked", id="que_1", sessionID=family[0].id, questions=[question])
    try:
        [seen] = until(lambda: [one for one in source.observe(Processes()) if one.prompt_id])
    finally:
        source.liveness.servers[0].stop()
    assert (seen.prompt, seen.prompt_id, seen.choices) == ("Which font?", "que_1", ("Sans", "Serif"))


def test_a_retry_for_a_rate_limit_is_a_wait(server, family):
    child, at = family[1].request(), int(time.time()) + 3600
    retry = {"type": "retry", "attempt": 1, "message": "Too Many Requests", "next": at * 1000}
    server.answers["/session/status"][child.id] = retry
    agent = configured(server).look()[child.id]
    assert (agent.status, agent.certain, agent.rate_limit.resets_at) == ("waiting", True, at)


def test_without_a_server_the_log_suggests_a_rate_limit(home):
    store, deck = Store(home, start=time.time() - 60), Watching(OpenCodeSource)
    root = store.session().prompt().request()
    deck.processes[10] = store.process(started=time.time() - 90)
    about = f"session.id={root.id} small=false agent=build"
    store.log("run1", f'"stream error" modelID=m {about} error.error="AI_APICallError: Rate limit reached"')
    assert verdict(deck, root) == ("waiting", False)
    store.log("run1", f"stream modelID=m {about}")
    assert verdict(deck, root)[0] == "running"


def test_a_busy_server_overrules_a_suspected_prompt(server, family):
    root, child = family
    child.call(command="make")
    deck = configured(server)
    deck.processes[10] = root.store.process("serve", started=1.0)
    assert verdict(deck, child) == ("running", True)


def test_the_stream_is_followed_through_a_reconnection(server, family):
    _, child = family
    deck, woken = configured(server), threading.Event()
    source = deck.collector.sources["opencode"]
    source.wake = woken.set
    try:
        until(lambda: verdict(deck, child) == ("running", True))
        woken.clear()
        server.tell("message.part.delta", delta="noise")
        server.tell("permission.asked", **asking(child))
        until(woken.is_set)
        until(lambda: verdict(deck, child) == ("blocked", True))
        server.tell("permission.replied", sessionID=child.id, requestID="per_1")
        until(lambda: verdict(deck, child) == ("running", True))
        server.status = 500
        server.events.put(None)
        until(lambda: verdict(deck, child) == ("unknown", False) and deck.problems())
        server.answers["/permission"], server.status = [asking(child)], 200
        until(lambda: verdict(deck, child) == ("blocked", True) and not deck.problems())
    finally:
        source.liveness.servers[0].stop()


@pytest.mark.parametrize(
    ("password", "problem"), [("sesame", ""), ("wrong", "another one"), ("", "is not set")]
)
def test_the_password_comes_from_the_environment(server, monkeypatch, password, problem):
    monkeypatch.setenv("SHOP_PASSWORD", password)
    server.authorization = f"Basic {base64.b64encode(b'opencode:sesame').decode()}"
    deck = configured(server, 'password_env = "SHOP_PASSWORD"')
    deck.look()
    assert [problem in message for message in deck.problems()] == [True] * bool(problem)


def test_a_redirect_is_not_followed(server):
    server.status = 302
    deck = configured(server)
    deck.look()
    assert (server.requests, "302" in deck.problems()[0]) == (["/session/status"], True)


@pytest.mark.parametrize(
    "url", ["localhost:4096", "ftp://shop.test", "http://me:secret@shop.test", "http://a:b"]
)
def test_a_bad_address_is_refused_without_being_echoed(url):
    with pytest.raises(ConfigError, match=r"opencode\.servers") as raised:
        Config({"opencode": {"servers": [{"url": url}]}})
    assert "secret" not in str(raised.value)

"""OpenCode 2's processes, and its service as a small one of the test's own plays it."""

import os
import time

import pytest

from deck.config.file import Config
from deck.config.paths import config_file
from deck.model.observations import Terminal
from deck.model.problems import UserError
from deck.sources.live.terminal import Target
from deck.sources.opencode.live import jobs
from deck.sources.opencode.source import OpenCodeSource
from tests.support.opencode_v2 import PASSWORD, StoreV2, running_service
from tests.support.running import until
from tests.support.watching import Watching

PID = 10


@pytest.fixture
def service():
    with running_service(PID) as service:
        yield service


@pytest.fixture
def store(home, service):
    store = StoreV2(home, start=time.time() - 60)
    store.publish(PID, service.url)
    return store


@pytest.fixture
def family(store, service):
    root = store.session_v2().prompt()
    _, child = root.subagent()
    child.call("edit", path="a.py")
    service.active = [root, child]
    return root, child


def watching(store, started=None):
    deck = Watching(OpenCodeSource)
    deck.processes[PID] = store.service_process(started or time.time() - 90)
    return deck


def asking(session, id="per_1"):
    return {"id": id, "sessionID": session.id, "action": "edit", "resources": ["a.py"]}


def verdict(deck, session):
    agent = deck.look()[session.id]
    return agent.status, agent.certain


def test_stopping_interrupts_one_session_at_the_service_that_was_published(store, service, monkeypatch):
    root, other = service.active = [store.session_v2().prompt(), store.session_v2().prompt()]
    deck, target = watching(store), Target(f"opencode:{root.id}", Terminal(PID, job=root.id))
    monkeypatch.setattr(jobs, "SystemProcesses", lambda: deck.processes)
    source = OpenCodeSource(os.environ, Config.load())
    service.pid = PID + 1
    with pytest.raises(UserError, match="another program"):
        jobs.stop_job(source, target)
    assert service.active == [root, other]
    service.pid = PID
    jobs.stop_job(source, target)
    assert service.active == [other]


def test_each_agent_that_asks_is_blocked(home, store, service, family):
    root, child = family
    _, other = root.subagent("Look again")
    other.call("question", questions=[{"question": "Which font?"}])
    service.active.append(other)
    font = {"description": "Which font?", "options": [{"label": "Sans"}, {"label": "Serif"}]}
    service.asks = {
        f"/api/session/{child.id}/permission": [asking(child), asking(child, "per_2")],
        f"/api/session/{other.id}/form": [{"id": "frm_1", "sessionID": other.id, "fields": [font]}],
    }
    deck = watching(store)
    assert [verdict(deck, one) for one in (root, child, other)] == [
        ("waiting", True),
        *[("blocked", True)] * 2,
    ]
    first, second = (deck.look()[one.id] for one in (child, other))
    assert (first.asks, first.seen.prompt_id, first.seen.prompts) == ("permission", "per_1", 2)
    assert (second.asks, second.seen.choices) == ("question", ("Sans", "Serif"))
    holders = [p.name for p in home.rglob("*") if p.is_file() and PASSWORD.encode() in p.read_bytes()]
    assert holders == ["service.json"]


def test_the_stream_is_followed_until_the_process_ends(store, service, family):
    root, child = family
    deck = watching(store)
    deck.collector.sources["opencode"].wake = lambda: None
    assert verdict(deck, child) == ("running", True)
    until(lambda: "/api/event" in service.requests)
    service.tell("permission.asked", **asking(child))
    until(lambda: verdict(deck, child) == ("blocked", True))
    service.tell("permission.replied", sessionID=child.id, requestID="per_1")
    until(lambda: verdict(deck, child) == ("running", True))
    del deck.processes[PID]
    assert [verdict(deck, one) for one in (root, child)] == [("dead", True)] * 2


@pytest.mark.parametrize("flaw", ["another pid", "a reused pid", "a name", "turned off", "no process"])
def test_the_service_is_not_contacted_with(store, service, family, flaw):
    if flaw == "another pid":
        store.publish(PID + 1, service.url)
    elif flaw == "a name":
        store.publish(PID, service.url.replace("127.0.0.1", "localhost"))
    elif flaw == "turned off":
        config_file().parent.mkdir(parents=True, exist_ok=True)
        config_file().write_text("[opencode]\nservice = false")
    deck = watching(store, time.time() + 30 if flaw == "a reused pid" else None)
    if flaw == "no process":
        deck.processes.clear()
    assert (verdict(deck, family[1])[1], service.requests) == (False, [])


def test_a_service_that_gives_another_pid_is_not_believed(store, service, family):
    service.pid = PID + 1
    deck = watching(store)
    assert (verdict(deck, family[1]), service.requests) == (("running", False), ["/api/info"])
    assert ["not the service" in problem for problem in deck.problems()] == [True]


def test_a_finished_session_is_idle_only_while_a_terminal_has_it(store):
    shown, other = store.session_v2().prompt().answer(), store.session_v2().prompt().answer()
    store.open_tabs(shown)
    deck = watching(store)
    assert verdict(deck, shown) == ("done", True)
    deck.processes[11] = store.client_process(started=time.time() - 80, tty="/dev/pts/4")
    agents = deck.look()
    assert (agents[shown.id].status, agents[other.id].status) == ("idle", "done")
    assert (agents[shown.id].terminal.pid, agents[shown.id].terminal.job) == (11, shown.id)
    deck.processes[12] = store.client_process(started=time.time() - 70, tty="/dev/pts/5")
    assert deck.look()[shown.id].terminal.tty == ""  # either may show it


def test_without_the_service_a_command_that_never_started_seems_to_be_at_a_prompt(store):
    root = store.session_v2().prompt()
    root.call(command="make")
    deck = Watching(OpenCodeSource)
    deck.processes[20] = store.process("serve", "--stdio", started=time.time() - 90)
    assert verdict(deck, root) == ("blocked", False)
    (store.folder / "shell/project").mkdir(parents=True)
    (store.folder / "shell/project/sh_1.out").touch()
    assert (verdict(deck, root), deck.look()[root.id].terminal.job) == (("running", False), "")

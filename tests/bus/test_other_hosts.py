"""The server and the reports, with hosts over real SSH."""

import os
import signal

import pytest

from tests.hosts.test_listening import SKEWED
from tests.support.bus import Listener, ago, event, spool
from tests.support.claude import Transcript
from tests.support.running import deck, deck_json, eventually
from tests.support.ssh import Network, free_port


@pytest.fixture
def network(home, tmp_path):
    yield (made := Network(home, tmp_path / "hosts"))
    made.close()


def spool_on(host, *events):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(host.home))
        spool(*events)


async def test_a_hosts_news_is_heard_once_and_its_history_is_not(network, serve, session):
    box = network.host("box")
    spool_on(box, event("job", "spawned", ago(60)))
    root = Transcript.root(box.home, start=ago(60)).prompt().reply()
    server = serve("--host", "box")
    listener = await Listener.of(session, server)
    assert [agent["host"] for agent in listener.snapshots[-1]["agents"]] == ["box", "box"]
    root.call("Grep")
    assert (await listener.until(tool="Grep"))["host"] == "box"
    os.kill(box.collectors()[-1], signal.SIGKILL)
    spool_on(box, event("job", "tool_call", tool="Sync"))
    assert (await listener.until(tool="Sync"))["host"] == "box"
    await eventually(lambda: server.get("/health")["complete"])
    spool(event("last", "note"))
    await listener.until(agent_id="last")
    assert (listener.story("job"), listener.story("root").count("tool_call")) == (["tool_call"], 1)
    assert "reply" not in listener.story("root")


def test_a_host_that_is_down_is_in_health_and_brief(network, serve):
    network.alias("gone", network.host("box"), port=free_port())
    for health in (deck_json("health", "--host", "gone"), serve("--host", "gone").get("/health")):
        assert [(host["name"], host["up"]) for host in health["hosts"]] == [("gone", False), ("local", True)]
    assert deck("health", "--host", "gone", "--line").stdout == "!1 $0.00\n"
    assert "**gone could not be read:**" in deck("brief", "--host", "gone").stdout


def test_a_host_that_is_down_fails_check_and_export(network):
    network.alias("gone", network.host("box"), port=free_port())
    spool(event("a", "returned"))
    assert "Not checked: gone." in deck("check", "--host", "gone", status=1).stderr
    assert list(deck_json("check", "--host", "gone", status=1)["hosts_down"]) == ["gone"]
    done = deck("export", "--host", "gone", "-o", "-", status=1)
    assert "bus:a" in done.stdout and "incomplete: gone" in done.stderr


async def test_a_host_whose_clock_is_measured_anew_repeats_nothing(network, serve, session):
    box = network.host("box")
    box.python_deck(SKEWED.format(500))
    spool_on(box, event("job", "spawned", ago(60)), event("job", "tool_call", ago(50)))
    root = Transcript.root(box.home, start=ago(60)).prompt().reply()
    listener = await Listener.of(session, serve("--host", "box"))
    box.python_deck(SKEWED.format(503))
    os.kill(first := box.collectors()[-1], signal.SIGKILL)
    await eventually(lambda: box.collectors()[-1] != first)
    root.call("Grep")
    spool_on(box, event("job", "note"))
    await listener.until(tool="Grep")
    await listener.until(type="note")
    told = [(one["agent_id"], one["type"]) for one in listener.events if one["type"] != "status"]
    assert sorted(told) == [("job", "note"), ("root", "token_tick"), ("root", "tool_call")]

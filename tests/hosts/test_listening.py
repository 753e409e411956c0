import asyncio
import os
import signal
import time
from collections import Counter
from contextlib import suppress

import pytest

from deck.collector.wire import PROTOCOL
from deck.hosts import connection, watchdog
from deck.hosts.intake import intake
from deck.hosts.ssh import login_shell
from deck.model.events import Reply, Response
from deck.model.status import Status
from tests.support.claude import Transcript
from tests.support.running import deck, deck_json, eventually

SKEWED = """
import time
real = time.time
time.time = lambda: real() + {}
from deck.cli.main import main
main()
"""


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(watchdog, "BEAT", 0.4)
    monkeypatch.setattr(watchdog, "GARBLED_BEATS", 50)
    monkeypatch.setattr(watchdog, "STUCK_BEATS", 50)
    monkeypatch.setattr(connection, "LAST_RETRY", 0.3)
    monkeypatch.setattr(login_shell, "KEEP_ALIVE", 1)


def at_work(home, session, turns=1, ahead=0):
    root = Transcript.root(home, session, start=time.time() + ahead - 2 * turns - 20)
    for _ in range(turns):
        root.prompt().reply()
    root.prompt().spawn(f"{session}-child").call()
    return root


def summary(hosts):
    return {name: (a.host, a.state.tokens, a.state.tool_calls) for name, a in hosts.agents().items()}


def event_counts(hosts):
    return {
        agent: Counter(type(event) for event in track.events) for agent, track in hosts.fleet.tracks.items()
    }


async def cold_read(listener, *names):
    async with listener(*names).running() as cold:
        await eventually(lambda: all(one.progress.complete for one in cold.connections.values()))
    return cold


async def test_a_remote_agent_is_followed_and_its_bodies_fetched(network, listener, server, client, home):
    box = network.host("box", server)
    root = at_work(box.home, "far")
    at_work(home, "near")
    async with listener("box", client=client).running() as hosts:
        await eventually(lambda: hosts.complete)
        assert (hosts.agents()["far"].host, hosts.agents()["near"].host) == ("box", "local")
        root.spawn("late").reply("The whole of it.")
        reply = await eventually(
            lambda: [e for e in hosts.fleet.events_of("claude:late") if type(e) is Reply]
        )
        assert await hosts.fetch(hosts.fleet.origin_of(reply[0]), reply) == ["The whole of it."]


async def test_cut_off_killed_and_restored_ends_as_a_cold_read(network, listener, server, impatient):
    boxes = [network.host(name, server) for name in ("a", "b", "direct")]
    cable = network.cable("c", boxes[2])
    roots = [at_work(box.home, f"on-{box.name}", turns=300) for box in boxes]
    doomed = Transcript.root(boxes[2].home, "doomed").prompt().reply()
    for root in roots:
        root.run_as(os.getpid())
    async with listener("a", "b", "c").running() as hosts:
        await eventually(lambda: all(one.progress.complete for one in hosts.connections.values()))
        await eventually(lambda: hosts.agents()["on-direct-child"].certain)
        before, seen = hosts.agents()["on-direct"], []
        hosts.on_change = lambda: seen.append(hosts.agents().get("on-direct"))

        cable.cut = True
        os.kill(boxes[2].collectors()[-1], signal.SIGKILL)
        doomed.path.unlink()
        for root in roots:
            root.spawn(f"{root.session}-meanwhile").call()
        await eventually(lambda: hosts.connections["c"].down_since)
        assert hosts.connections["c"].failure
        for later in (0, 10 * 86_400):
            agents = hosts.agents(later)
            child = agents["on-direct-child"]
            assert (child.status, child.certain, bool(child.stale)) == (Status.RUNNING, False, True)
            assert agents["on-a-child"].certain and "on-a-meanwhile" in agents and "doomed" in agents

        cable.cut = False
        await eventually(lambda: not hosts.agents()["on-direct"].stale)
        assert hosts.agents()["on-direct-child"].certain and not hosts.connections["c"].down_since
    assert all(a and a.status is before.status and a.subtree.tokens >= before.subtree.tokens for a in seen)
    cold = await cold_read(listener, "a", "b", "c")
    assert "on-direct-meanwhile" in summary(cold) and "doomed" not in summary(cold)
    assert (summary(hosts), event_counts(hosts)) == (summary(cold), event_counts(cold))


async def test_a_killed_collector_is_started_again_without_signing_in_again(network, listener):
    box = network.host("box")
    async with listener("box").running() as hosts:
        one = hosts.connections["box"]
        await eventually(lambda: one.progress.complete)
        os.kill(box.collectors()[0], signal.SIGKILL)
        await eventually(lambda: one.restarts and not one.down_since)
    assert (box.logins, len(box.collectors())) == (1, 2)


async def test_a_collector_that_hangs_is_noticed(network, listener, client, impatient):
    box = network.host("box")
    async with listener("box", client=client).running() as hosts:
        one = hosts.connections["box"]
        await eventually(lambda: one.progress.complete)
        os.kill(hung := box.collectors()[0], signal.SIGSTOP)
        try:
            await eventually(lambda: one.restarts)
        finally:
            with suppress(ProcessLookupError):
                os.kill(hung, signal.SIGCONT)
        assert one.failure == "it stopped answering"


@pytest.mark.parametrize("ahead", [3600, -3 * 86_400])
async def test_a_wrong_clock_is_corrected(network, listener, ahead):
    box = network.host("box")
    box.python_deck(SKEWED.format(ahead))
    root = at_work(box.home, "far", ahead=ahead)
    async with listener("box").running() as hosts:
        await eventually(lambda: hosts.complete)
        assert hosts.agents()["far-child"].state.updated == pytest.approx(root.t - ahead, abs=2)
        reply = [e for e in hosts.fleet.events_of("claude:far") if type(e) is Reply]
        assert await hosts.fetch(hosts.fleet.origin_of(reply[0]), reply) == ["Done."]


async def test_a_shared_home_shows_everything_once_whatever_the_clocks(network, listener, home):
    root = at_work(home, "shared")
    alone = event_counts(await cold_read(listener))
    network.host("a", home=home).python_deck(SKEWED.format(500))
    network.host("b", home=home)
    async with listener("a", "b").running() as hosts:
        await eventually(lambda: hosts.complete)
        assert event_counts(hosts) == alone
        root.spawn("late").reply()
        await eventually(lambda: Response in event_counts(hosts).get("claude:late", ()))
        after = event_counts(await cold_read(listener))
        await eventually(lambda: event_counts(hosts) == after)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("yes", "prints without end"),
        (r"printf '\000deck-wire 999\n'; cat", "a newer version of the wire format"),
        (rf"printf '\000deck-wire {PROTOCOL}\n'; yes", "over the limit"),
        (rf"printf '\000deck-wire {PROTOCOL}\n\000\000\000\003abc'; cat", "not a message"),
        ("echo 'Error: unknown command' >&2; exit 1", "did not start: Error: unknown command"),
    ],
)
async def test_a_host_that_talks_nonsense_is_down_with_the_reason(network, listener, home, script, said):
    network.host("box").deck(script)
    at_work(home, "near")
    async with listener("box").running() as hosts:
        await eventually(lambda: hosts.complete)
        assert said in hosts.connections["box"].failure and "near" in hosts.agents()


async def test_a_frame_that_never_ends_is_given_up_on(network, listener, monkeypatch):
    monkeypatch.setattr(watchdog, "BEAT", 0.1)
    monkeypatch.setattr(watchdog, "SILENT_BEATS", 100)
    network.host("box").deck(
        rf"printf '\000deck-wire {PROTOCOL}\n\001\000\000\000'; while echo; do sleep 0.02; done"
    )
    box = listener("box").connections["box"]
    await box.stay(asyncio.Event())
    assert box.failure == "it sends no whole message"


FLOOD = """
import itertools, sys, time
from deck.collector.wire import *
from deck.model import events

def send(report):
    sys.stdout.buffer.write(frame(report))
    sys.stdout.flush()

sys.stdout.buffer.write(GREETING)
send(Hello("0", "flood", time.time(), []))
for order in itertools.takewhile(lambda order: type(order) is Ping, read_orders(open(0, "rb", 0))):
    send(Pong(order.request, time.time()))
while True:
    send(Batch("claude", "/flood", events.pack([events.Note(time.time(), "claude:flood", "x")] * 100)))
"""


async def test_a_flooding_host_holds_up_no_other_and_is_cut_off(network, listener, monkeypatch):
    network.host("flood").python_deck(FLOOD)
    root = at_work(network.host("box").home, "far")
    async with listener("flood", "box").running() as hosts:
        await eventually(lambda: "claude:flood" in hosts.fleet.tracks)
        root.spawn("late")
        await eventually(lambda: "claude:late" in hosts.fleet.tracks)
        monkeypatch.setattr(intake, "MOST_BYTES", 1 << 20)
        await eventually(lambda: not hosts.connections["flood"].retrying)
        assert "sent more than" in hosts.connections["flood"].failure
        assert not hosts.connections["box"].down_since


def test_a_report_shows_the_hosts_that_answer_and_names_the_one_that_does_not(network, server, home):
    at_work(network.host("a", server).home, "on-a")
    at_work(network.host("b", server).home, "on-b")
    at_work(home, "near")
    network.host("empty", deck=False)
    (home / ".config/deck").mkdir(parents=True)
    (home / ".config/deck/config.toml").write_text('[hosts]\nnames = ["a", "empty"]\n')
    report = deck_json("ls", "--host", "b")
    roots = {agent["native_id"]: agent["host"] for agent in report["agents"] if not agent["parent"]}
    assert roots == {"on-a": "a", "on-b": "b", "near": "local"}
    assert [(p["host"], "deck hosts add empty" in p["message"]) for p in report["problems"]] == [
        ("empty", True)
    ]
    assert "deck: empty: its agents are left out" in deck("ls", "on-a").stderr

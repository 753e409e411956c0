"""`deck emit`, `deck token` and the Python client."""

import asyncio
import json
import signal
import stat
import subprocess
import sys
import threading

import pytest

from deck.bus import client
from deck.bus.client import Reporter
from deck.bus.token import token_path
from deck.model.tokens import Tokens
from deck.sources.spool import store
from deck.sources.spool.source import SpoolSource
from tests.support.bus import event, room_for, spool, spooled
from tests.support.running import DECK, deck, until
from tests.support.watching import Watching


def look():
    return Watching(SpoolSource).look()


def python(code):
    return [sys.executable, "-c", code]


def test_flags():
    deck("emit", "--agent", "a", "--type", "tool_call", "--tool", "Bash", "--tokens", 7, "--label", "Größe")
    agent = look()["a"]
    assert (agent.label, agent.tool.name, agent.state.tokens.total) == ("Größe", "Bash", 7)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--agent", "a"], "type: is required"),
        (["--agent", "a", "--type", "born"], "type: must be one of spawned"),
        (["--agent", "a", "--type", "note", "--interval", "soon"], "not a span"),
        (["--agent", "a", "--type", "note", "true"], "go with --run"),
        (["--run"], "takes a COMMAND"),
        (["--every", "1h", "--run", "true"], "needs --agent"),
    ],
)
def test_wrong_usage_names_the_cause(arguments, complaint):
    assert complaint in deck("emit", *arguments, status=2).stderr
    assert spooled() == []


TWO = [event("a", "spawned"), event("b", "spawned")]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff\r\n" + "\r\n\r\n".join(map(json.dumps, TWO)),
        json.dumps(TWO),
        json.dumps(TWO, indent=2),
    ],
)
def test_stdin_as_people_write_it(text):
    deck("emit", stdin=text)
    assert list(look()) == ["a", "b"]


@pytest.mark.parametrize("position", [0, 1])
def test_a_bad_line_loses_nothing_else(position):
    lines = list(map(json.dumps, TWO))
    lines.insert(position, "{oops")
    assert f"event {position + 1}: not JSON" in deck("emit", stdin="\n".join(lines), status=1).stderr
    assert list(look()) == ["a", "b"]


@pytest.mark.parametrize("junk", ["[INFO] starting", "starting", "[foo]", '{"agent_id": "cut', "[1/3] build"])
def test_a_first_line_of_junk_holds_nothing_up(junk):
    pipe = subprocess.PIPE
    with subprocess.Popen([*DECK, "emit"], stdin=pipe, stderr=pipe, text=True) as emitter:
        print(junk, file=emitter.stdin, flush=True)
        for count, one in enumerate(TWO, 1):
            print(json.dumps(one), file=emitter.stdin, flush=True)
            until(lambda count=count: len(spooled()) == count)
        assert "event 1: not JSON" in emitter.communicate()[1]
    assert emitter.returncode == 1


def test_an_array_is_stored_when_it_closes():
    with subprocess.Popen([*DECK, "emit"], stdin=subprocess.PIPE, text=True) as emitter:
        for line in json.dumps(TWO, indent=2).splitlines():
            print(line, file=emitter.stdin, flush=True)
        until(lambda: len(spooled()) == 2)
    assert emitter.returncode == 0


def test_a_posted_first_line_of_junk_loses_nothing_else(server):
    status, answer = server.post("\n".join(["[INFO] starting", *map(json.dumps, TWO)]).encode())
    assert (status, answer["taken"]) == (400, [1, 2])


def test_the_default_parent_is_for_events_that_name_none(monkeypatch):
    monkeypatch.setenv("DECK_PARENT", "a")
    deck("emit", stdin=json.dumps([*TWO, event("c", "spawned", parent_id="b")]))
    assert [one.get("parent_id") for one in spooled()] == [None, "a", "b"]


def test_lines_are_stored_as_they_come():
    with subprocess.Popen([*DECK, "emit"], stdin=subprocess.PIPE, text=True) as emitter:
        for count, one in enumerate(TWO, 1):
            print(json.dumps(one), file=emitter.stdin, flush=True)
            until(lambda count=count: len(spooled()) == count)


def test_it_imports_nothing_heavy():
    code = "import sys; from deck.cli.main import deck; deck(standalone_mode=False); print(*sys.modules)"
    command = [*python(code), "emit", "--agent", "a", "--type", "note"]
    modules = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "deck.sources.spool.store" in modules
    assert not modules & {"asyncio", "aiohttp", "rich", "sqlite3", "http.client", "deck.model.fleet"}


def test_concurrent_emitters_never_interleave():
    code = (
        "import sys; from deck.sources.spool import schema, store; store.FILE_LIMIT = 1 << 20\n"
        "for n in range(60): store.append([schema.check("
        "{'agent_id': sys.argv[1], 'type': 'note', 'id': n, 'subject': sys.argv[1] * 20_000})] * 2)"
    )
    emitters = [subprocess.Popen([*python(code), name]) for name in "abcd"]
    assert [one.wait() for one in emitters] == [0] * 4
    events = spooled()
    assert events[::2] == events[1::2]
    for name in "abcd":
        assert [one["id"] for one in events[::2] if one["subject"] == name * 20_000] == list(range(60))


def test_a_full_disk_is_an_error_and_leaves_no_half_event():
    before = spool(event("a", "spawned")).read_bytes()
    done = subprocess.run(
        [*DECK, "emit", "--agent", "a", "--type", "note", "--subject", "x" * 500],
        capture_output=True, text=True, preexec_fn=room_for(300),
    )  # fmt: skip
    assert (done.returncode, "cannot be written" in done.stderr) == (1, True)
    assert store.spool_files()[0].read_bytes() == before


def test_url(server, monkeypatch):
    arguments = "emit", "--agent", "a", "--type", "spawned", "--url", server.url
    deck(*arguments)
    assert "deck_bus_events_accepted_total 1.0" in server.get("/metrics")
    monkeypatch.setenv("DECK_TOKEN", "not-the-right-token")
    assert "answered 401" in deck(*arguments, status=1).stderr


def test_the_local_token_is_not_offered_to_another_machine():
    from deck.bus.delivery import Poster
    from deck.model.problems import UserError

    with pytest.raises(UserError, match="set DECK_TOKEN"):
        Poster("http://elsewhere.invalid:9893", None)


def test_run_passes_on_output_and_status_and_nests_what_it_starts():
    script = f"cat; {' '.join(DECK)} emit --agent step --type returned; exit 3"
    done = deck("emit", "--agent", "job", "--run", "--", "sh", "-c", script, stdin="hello", status=3)
    job = look()["job"]
    assert (done.stdout, job.status, job.why, job.role) == ("hello", "failed", "exited with status 3", "job")
    assert [child.native_id for child in job.children] == ["step"]
    assert "exit 3" not in json.dumps(spooled())


def test_run_beats_and_a_signal_stops_it():
    wrapper = subprocess.Popen([*DECK, "emit", "--interval", "50ms", "--run", "sleep", "60"])
    until(lambda: [one["type"] for one in spooled()].count("heartbeat") >= 2)
    wrapper.terminate()
    assert wrapper.wait() == 128 + signal.SIGTERM
    assert [(agent.label, agent.status) for agent in look().values()] == [("sleep", "stopped")]


def test_a_scheduled_job_is_idle_until_it_misses_its_run():
    deck("emit", "--agent", "backup", "--every", "1h", "--run", "true")
    job = look()["backup"]
    assert job.status == "idle"
    assert "overdue" in Watching(SpoolSource).look(job.state.updated + 7200)["backup"].why


def test_a_missing_command_fails_the_job():
    assert "could not be started" in deck("emit", "--agent", "a", "--run", "no-such-one", status=127).stderr
    assert look()["a"].status == "failed"


def test_the_job_runs_though_nothing_can_be_reported(home):
    (home / ".local").write_text("in the way")
    done = deck("emit", "--run", "echo", "ran")
    assert (done.stdout, "not reported" in done.stderr) == ("ran\n", True)


def test_the_token_is_made_once_and_is_private():
    first = [subprocess.Popen([*DECK, "token"], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    (token,) = {one.communicate()[0] for one in first}
    assert stat.S_IMODE(token_path().stat().st_mode) == 0o600
    assert token == deck("token").stdout != deck("token", "--new").stdout
    token_path().write_text("")
    assert "deck token --new" in deck("token", status=1).stderr


def test_the_client_reports_a_tree():
    reporter = Reporter()
    with reporter.agent("Triage", id="lead", model="claude-haiku-4-5") as lead:
        with lead.decision("route"), lead.tool("fetch", "tickets"):
            lead.spend(input=10, output=5)
            lead.spend(input=1, cache_read=7)
        with pytest.raises(KeyError), lead.subagent("Sort", id="child") as child:
            lead.receipt(child.send("lead", "halfway"))
            with child.tool("sort"):
                raise KeyError("priority")
        with lead.paused("Close them?"):
            assert reporter.flush(30)
            assert (look()["lead"].status, look()["lead"].why) == ("blocked", "Close them?")
    assert reporter.flush(30)
    watching = Watching(SpoolSource)
    lead, child = watching.look().values()
    assert (lead.status, lead.state.tokens, lead.state.tool_calls) == ("done", Tokens(11, 5, 7), 1)
    assert (child.parent, child.status, child.why) == (lead, "failed", "KeyError: 'priority'")
    assert [bool(signal.read_at) for signal in watching.fleet.signals()] == [True]
    assert reporter.dropped == 0


def test_a_cancelled_agent_is_stopped():
    reporter = Reporter()
    with pytest.raises(asyncio.CancelledError), reporter.agent("Triage", id="a"):
        raise asyncio.CancelledError
    assert reporter.flush(30)
    assert look()["a"].status == "stopped"


def test_the_client_sends_what_is_queued_at_exit():
    code = "from deck.bus.client import Reporter\nwith Reporter().agent('Short', id='a'): pass"
    subprocess.run(python(code), check=True)
    assert look()["a"].status == "done"


def test_a_server_that_refuses_does_not_hold_up_the_exit(receiver):
    receiver.statuses += [503] * 100
    patient = "from deck.bus import client; client.EXIT_PATIENCE = 600; client.RETRY_DELAYS = [600]"
    code = f"{patient}\nwith client.Reporter({receiver.url!r}).agent('Short'): pass"
    done = subprocess.run(python(code), capture_output=True, timeout=30)
    assert (done.returncode, done.stderr, len(receiver.statuses)) == (0, b"", 99)


def test_the_client_never_raises():
    reporter = Reporter()
    with reporter.agent("bad \ud800 text", id="a") as agent:
        agent.spend(input="many")
        agent.emit("no such type")
        agent.emit("note", extra=object())
    assert reporter.flush(30)
    assert (look()["a"].status, reporter.dropped) == ("done", 2)


def test_the_client_neither_waits_nor_grows_while_delivery_hangs(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(client, "deliverer", lambda url, token: lambda lines: released.wait(30))
    monkeypatch.setattr(client, "MOST_QUEUED", 10)
    reporter = Reporter()
    for _ in range(25):
        reporter.emit(**event("a", "note"))
    assert (reporter.flush(0), reporter.dropped) == (False, 15)
    released.set()
    assert reporter.flush(30)


def test_the_client_tries_again(receiver):
    receiver.statuses.append(503)
    reporter = Reporter(receiver.url)
    reporter.emit(**event("a", "note"))
    assert reporter.flush(30)
    ((path, _, body),) = receiver.posts
    assert (path, reporter.dropped, bool(json.loads(body)["id"])) == ("/event", 0, True)

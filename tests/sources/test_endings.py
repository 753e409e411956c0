"""How turns and processes end, in every engine."""

from datetime import UTC, datetime

import pytest

from deck.model.events import Delivery, Receipt
from deck.model.status import RateLimit
from deck.sources.claude.source import ClaudeSource
from deck.sources.codex.source import CodexSource
from deck.sources.content.rate_limits import rate_limit_in
from deck.sources.pi.source import OmpSource, PiSource
from tests.support import omp
from tests.support.claude import Transcript, notice
from tests.support.codex import Rollout
from tests.support.processes import Process, Processes
from tests.support.watching import Watching

COMMAND = "<command-name>/effort</command-name>"


@pytest.fixture
def root(home):
    return Transcript.root(home).prompt()


def look(source=ClaudeSource, now=None, **options):
    return Watching(source, **options).look(now)


def statuses(source=ClaudeSource, now=None, **options):
    """An inferred status ends in a tilde."""
    return {name: f"{a.status}{'' if a.certain else '~'}" for name, a in look(source, now, **options).items()}


def enqueue(root, text):
    return root.write("queue-operation", operation="enqueue", content=text)


@pytest.mark.parametrize(("fields", "status"), [({"toolEndsTurn": True}, "done"), ({}, "done~")])
def test_a_tool_can_end_the_turn(root, fields, status):
    root.result(root.call("StructuredOutput"), **fields)
    assert statuses() == {"root": status}


def test_a_local_command_leaves_a_failure_and_its_limit(root):
    quota = {"status": "rejected", "resetsAt": root.t + 3600}
    root.reply("Out of usage", model="<synthetic>", isApiErrorMessage=True, quotaLimits=quota).prompt(COMMAND)
    agent = look()["root"]
    assert (agent.status, agent.rate_limit) == ("failed", RateLimit(quota["resetsAt"]))
    root.prompt("Again").reply()
    assert look()["root"].rate_limit is None


def test_a_local_command_does_not_finish_an_unanswered_turn(root):
    root.request().prompt(COMMAND)
    assert statuses() == {"root": "stopped~"}


def test_a_codex_turn_without_a_prompt_leaves_a_failure(home):
    root = Rollout.root(home).turn("Go").fail("Broken").turn().event("task_complete")
    assert look(CodexSource)[root.id].status == "failed"


def test_a_later_response_closes_a_lost_call(home, root):
    root.call()
    root.result(root.call("Read")).reply(stop=None)
    assert statuses() == {"root": "done~"}
    thread = Rollout.root(home).turn("Go")
    thread.run("lost")
    thread.ran(thread.run("ls")).say("Next.")
    assert look(CodexSource, thread.t)[thread.id].state.calls == ()


def test_a_turn_with_no_reply_is_only_inferred_to_be_done(home, root):
    root.reply().prompt("More").reply("")
    thread = Rollout.root(home).turn("Go").finish().turn("More").event("task_complete")
    omp.Transcript.of_pi(home).prompt().message("assistant", [], stopReason="stop")
    for source, name in ((ClaudeSource, "root"), (CodexSource, thread.id), (PiSource, "root")):
        state = look(source)[name].state
        assert (state.status, state.certain) == ("done", False)


def test_an_old_notice_or_a_tasks_output_ends_a_child_that_has_no_file(root):
    for child in ("a1", "a2"):
        root.result(root.call("Task"), toolUseResult={"status": "async_launched", "agentId": child})
    enqueue(root, "<agent-notification><agent-id>a1</agent-id><status>failed</status></agent-notification>")
    task = {"task_id": "a2", "task_type": "local_agent", "status": "completed"}
    root.result(root.call("TaskOutput"), toolUseResult={"task": task}).reply()
    assert statuses() == {"root": "done", "a1": "failed", "a2": "done"}


def test_a_background_shell_leaves_the_session_idle(root):
    root.request().pid_file(status="shell")
    assert statuses(processes=Processes({42: Process()})) == {"root": "idle"}


@pytest.fixture
def killed(root):
    first = root.spawn("a1", background=True)
    second = first.spawn("a2", background=True)
    second.spawn("a3", background=True).call()
    for agent in (second, first, root):
        agent.reply()
    root.pid_file()
    return root


def test_whoever_was_waiting_died_too(killed):
    assert statuses(now=killed.t) == dict.fromkeys(("root", "a1", "a2", "a3"), "dead")


def test_a_waiting_root_from_another_machine_is_not_called_done(killed):
    killed.pid_file(pidDomain="linux:another:pid:[1]")
    assert set(statuses(now=killed.t).values()) == {"unknown~"}


@pytest.mark.parametrize("noticed", [True, False])
def test_what_died_stays_dead_after_a_resume(killed, noticed):
    killed.clock[0] += 60
    if noticed:
        enqueue(killed, notice("a1", "stopped"))
    killed.prompt("Carry on").reply()
    dead = "dead" if noticed else "dead~"
    assert statuses(now=killed.t) == {"root": "done", "a1": dead, "a2": dead, "a3": dead}


@pytest.mark.parametrize("attached", [False, True])
def test_a_prompt_typed_in_mid_turn_is_delivered_once_and_read(root, attached):
    call = root.call()
    enqueue(root, notice("b1"))  # which is dropped without a record
    enqueue(root, "Taken back").write("queue-operation", operation="popAll", content="Taken back")
    enqueue(root, "Tax too").write("queue-operation", operation="remove").result(call)
    if attached:
        root.write("attachment", attachment={"type": "queued_command", "prompt": "Tax too"})
    root.reply()
    watching = Watching(ClaudeSource)
    watching.look()
    events = watching.events()["claude:root"]
    _, typed = (event for event in events if type(event) is Delivery)
    assert typed.text == "Tax too"
    assert typed.key in [event.key for event in events if type(event) is Receipt]
    assert watching.collector.sources["claude"].bodies(str(root.path), [typed]) == ["Tax too"]


@pytest.mark.parametrize("text", ['{"task_id":"b1"}', "Never mind"])
def test_emptying_the_queue_after_the_last_reply_starts_no_turn(root, text):
    enqueue(root.reply(stop=None), text).write("queue-operation", operation="remove")
    assert statuses() == {"root": "done~"}


def test_a_retry_after_a_429_is_a_wait(root):
    root.request().write("system", subtype="api_error", error={"status": 429}, retryInMs=30_000)
    agent = look(now=root.t)["root"]
    assert (agent.status, agent.rate_limit.resets_at) == ("waiting", pytest.approx(root.t + 30, abs=0.01))
    agent = look(now=root.request().t)["root"]
    assert (agent.status, agent.rate_limit) == ("running", None)


def test_codex_and_omp_say_when_a_limit_resets(home):
    thread = Rollout.root(home).turn("Go")
    resets_at = thread.t + 900
    windows = {
        "primary": {"used_percent": 100, "resets_at": resets_at},
        "secondary": {"used_percent": 41, "resets_at": resets_at + 9000},
    }
    thread.event("token_count", rate_limits=windows).fail("Try later", "usage_limit_exceeded")
    assert look(CodexSource)[thread.id].rate_limit == RateLimit(resets_at)
    error = {"errorStatus": 429, "errorMessage": "Slow down. retry-after-ms=60000"}
    session = omp.Transcript.root(home).prompt().message("assistant", [], stopReason="error", **error)
    assert look(OmpSource)["root"].rate_limit.resets_at == pytest.approx(session.t + 60, abs=0.01)


NOON = datetime(2026, 9, 15, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("error", "hours"),
    [
        ("You've hit your session limit · resets 4pm (UTC)", 4),
        ("You've hit your weekly limit · resets 1:30pm (Asia/Tokyo)", 16.5),
        ("You've hit your weekly limit · resets Sep 17 at 12am (UTC)", 36),
        (f"Claude AI usage limit reached|{NOON + 7200:.0f}", 2),
        ("You've hit your limit · resets 4pm (Nowhere/Land)", None),
        ("API Error: Request rejected (429)", None),
    ],
)
def test_a_limit_is_told_from_its_words(error, hours):
    assert rate_limit_in(error, NOON) == RateLimit(NOON + hours * 3600 if hours else 0)


def test_other_errors_are_not_limits():
    assert rate_limit_in("API Error: 400 prompt is 429 tokens over the context limit", NOON) is None

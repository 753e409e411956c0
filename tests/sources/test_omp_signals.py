"""What omp's agents sent each other, what is proven to have been read, and who refused what."""

import pytest

from deck.model import events as e
from deck.sources.pi.source import OmpSource
from tests.support.omp import Transcript, task_result
from tests.support.watching import Watching


@pytest.fixture
def root(home):
    return Transcript.root(home).prompt()


def fleet():
    watching = Watching(OmpSource)
    watching.look()
    return watching.fleet


def signals(verb="MESSAGE"):
    def stage(signal):
        return signal.error or ("read" if signal.read_at else "delivered" if signal.delivered_at else "sent")

    chosen = [signal for signal in fleet().signals() if signal.verb == verb]
    return [
        (s.sender.removeprefix("omp:"), s.to and s.to.removeprefix("omp:"), s.text, stage(s)) for s in chosen
    ]


def refusals():
    found = (event for track in fleet().tracks.values() for event in track.events if type(event) is e.Refusal)
    return [(refusal.by, refusal.what, refusal.why) for refusal in found]


def test_a_message_is_read_only_once_the_recipients_model_answers(root):
    a, b = root.child("A"), root.child("B")
    a.send("B", "Look")
    assert signals() == [("A", "B", "Look", "sent")]
    b.receive("A", "Look").break_off()
    assert signals() == [("A", "B", "Look", "delivered")]
    b.reply()
    assert signals() == [("A", "B", "Look", "read")]


def test_a_request_that_began_before_the_message_is_no_receipt(root):
    child = root.child("A")
    began = child.t * 1000
    root.send("A", "Look")
    child.receive("Main", "Look").reply(timestamp=began)
    assert signals() == [("root", "A", "Look", "delivered")]


def test_a_notice_stamped_just_after_the_request_it_caused_is_read(root):
    child = root.child("A").give()
    root.send("A", "Look")
    child.receive("Main", "Look").reply(timestamp=child.t * 1000 - 9)
    assert signals() == [("root", "A", "Look", "read")]


def test_a_prompt_left_on_another_branch_is_never_read(root):
    fork_point = root.reply().last
    root.prompt("Dropped").break_off("aborted").last = fork_point
    root.prompt("Kept").reply()
    assert [(text, stage) for *_, text, stage in signals("PROMPT")[1:]] == [
        ("Dropped", "delivered"),
        ("Kept", "read"),
    ]


def test_equal_messages_pair_in_order(root):
    child = root.child("A")
    root.send("A", "Ping").send("A", "Ping")
    child.receive("Main", "Ping").reply()
    assert [stage for *_, stage in signals()] == ["read", "sent"]


@pytest.mark.parametrize(
    "arrive",
    [
        lambda child: child.tool("hub", {"op": "wait"}, waited={"from": "Main", "body": "Look"}),
        lambda child: child.tool("wait", {"from": "Main"}, waited={"from": "Main", "body": "Look"}),
        lambda child: child.tool("hub", {"op": "inbox"}, inbox=[{"from": "Main", "body": "Look"}]),
        lambda child: child.prompt("Interrupted.\n\nParent IRC message:\n\nLook", attribution="agent"),
        lambda child: child.prompt('<irc from="parent" agent="Main">\nLook\n</irc>', attribution="agent"),
    ],
)
def test_every_way_in(root, arrive):
    child = root.child("A")
    root.send("A", "Look")
    arrive(child).reply()
    assert signals() == [("root", "A", "Look", "read")]


@pytest.mark.parametrize("dialect", ["hub", "write"])
def test_a_broadcast_is_a_signal_for_each_recipient(root, dialect):
    a, _ = root.child("A"), root.child("B")
    legs = [{"to": "Main", "outcome": "woken"}, {"to": "B", "outcome": "failed", "error": "It is gone"}]
    if dialect == "hub":
        a.tool("hub", {"op": "send", "to": "all", "message": "Final"}, receipts=legs)
    else:
        a.tool("write", {"path": "agent://all", "content": "Final"}, message={"receipts": legs})
    root.receive("A", "Final").reply()
    assert signals() == [("A", "B", "Final", "It is gone"), ("A", "root", "Final", "read")]


def test_a_send_that_awaits_its_reply_shows_at_once_and_only_once(root):
    root.child("A")
    call = root.call("hub", {"op": "send", "to": "A", "message": "Well?", "await": True})
    assert signals() == [("root", "A", "Well?", "sent")]
    root.result(call, receipts=[{"to": "A", "outcome": "injected"}], waited={"from": "A", "body": "No"})
    assert signals() == [("root", "A", "Well?", "sent"), ("A", "root", "No", "delivered")]


def test_input_to_an_os_process_is_no_message(root):
    root.tool("hub", {"op": "send", "name": "server", "message": "q"})
    assert signals() == []


@pytest.mark.parametrize(
    "learn",
    [
        lambda root: root.hear_from("A"),
        lambda root: root.tool("task", {"tasks": []}, task_result("A"), results=[{"id": "A"}]),
        lambda root: root.tool(
            "hub", {"op": "wait"}, jobs=[{"id": "A", "status": "completed", "resultText": "fine"}]
        ),
    ],
)
def test_a_result_reaches_the_parent_once_by_any_route(root, learn):
    root.child("A", "Count").give()
    assert signals("SPAWN") == [("root", "A", "Count", "read")]
    assert signals("RESULT") == [("A", "root", "fine", "sent")]
    learn(root).tool("hub", {"op": "jobs"}, jobs=[{"id": "A", "status": "completed", "resultText": "fine"}])
    assert signals("RESULT") == [("A", "root", "fine", "read")]


def test_a_second_yield_goes_to_whoever_woke_the_agent(root):
    a, b = root.child("A").give("first"), root.child("B")
    b.send("A", "Again", "woken")
    a.receive("B", "Again").give("second")
    b.receive("A", task_result("A", "second"), wakeRelay=True).reply()
    assert signals("RESULT") == [("A", "root", "first", "sent"), ("A", "B", "second", "read")]


def test_advice_that_lands_after_the_yield_is_not_read(root):
    child = root.child("A")
    advisor = child.below("__advisor", "adv").prompt("### Session update", synthetic=True)
    notes = [{"note": "Stop", "severity": "blocker"}, {"note": "Log it", "severity": "concern"}]
    advisor.tool("advise", notes[0]).tool("advise", notes[1])
    child.notice("advisor", notes=notes[:1]).give().notice("advisor", notes=notes[1:])
    assert signals("ADVICE") == [
        ("adv", "A", "blocker: Stop", "read"),
        ("adv", "A", "concern: Log it", "delivered"),
    ]


@pytest.mark.parametrize(
    ("error", "by"),
    [
        ('Tool "bash" is blocked by user policy.\nChange the config.', "rule"),
        ('Tool "bash" is blocked by tool policy.', "rule"),
        ('Tool "bash" requires approval but no interactive UI available.', "rule"),
        ("Tool call denied by user: bash", "human"),
        ("Tool execution was blocked by an extension", "hook"),
        ("grep: Tool call denied by user", None),
        ("Skipped due to pending parent steering message.", None),
    ],
)
def test_who_refused_a_call(root, error, by):
    root.tool(text=error, failed=True).tool(text=error)
    assert refusals() == ([(by, "bash make test", error)] if by else [])


def test_agents_and_models_refuse_too(root):
    root.child("A").give(status="aborted", error="I lack the key")
    root.break_off(why="500 Overloaded").break_off(why="Refusal (cyber)")
    assert sorted(refusals()) == [
        ("agent", "its task", "I lack the key"),
        ("model", "to reply", "Refusal (cyber)"),
    ]

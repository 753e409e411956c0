import pytest

from deck.analysis.signals import refusals_in, signals_in
from deck.sources.claude.conversation import report_in
from deck.sources.claude.source import ClaudeSource
from tests.support.claude import START, Transcript, notice
from tests.support.watching import Watching


def looked(report):
    watching = Watching(ClaudeSource)
    watching.look()
    return report(watching.fleet, watching.fleet.live(START + 100))


def stages(verb):
    signals = [signal for signal in looked(signals_in) if signal.verb == verb]
    return [tuple(t is not None for t in (s.sent_at, s.delivered_at, s.read_at)) for s in signals]


def denial(kind, source=None, **more):
    decision = {"permissionDecision": {"decision": "reject", "source": source}} if source else {}
    return {"toolDenialKind": kind, **decision, **more}


DECLINED = "The user doesn't want to proceed with this tool use."


@pytest.mark.parametrize(
    ("text", "fields", "expected"),
    [
        ("Exit code 1", {"permissionDecision": {"decision": "accept"}}, None),
        ("Permission denied", {}, None),
        ("No such tool", {"toolCallEnded": "target_unavailable"}, None),
        ("InputValidationError", {"toolInputInvalid": True}, None),
        (DECLINED, denial("user-rejected", toolCallEnded="stopped_during_run"), None),
        ("Interrupted", denial("interrupted", toolCallEnded="end_unknown"), None),
        ("Denied.", denial("permission-rule", "config"), ("rule", "Denied.")),
        ("Needs approval", denial("user-rejected", "config"), ("rule", "Needs approval")),
        ("Too risky", denial("automode-blocked"), ("rule", "Too risky")),
        ("This command requires approval", {}, ("rule", "This command requires approval")),
        ("PreToolUse:Bash hook error: Frozen", denial("permission-rule", "hook"), ("hook", "Frozen")),
        ("PreToolUse:Bash hook error: [./guard]: No\nNever", {}, ("hook", "No\nNever")),
        (f"{DECLINED} the user said:\nUse make", denial("user-rejected", toolDenialByPerson=True),
         ("human", "Use make")),
        (DECLINED, {}, ("human", "Declined at the prompt, with no reason given.")),
    ],
)  # fmt: skip
def test_each_kind_of_refusal_is_told_apart(home, text, fields, expected):
    root = Transcript.root(home).prompt()
    root.result(root.call(), text, error=True, **fields)
    found = [(refusal.what, refusal.by, refusal.why) for refusal in looked(refusals_in)]
    assert found == ([("Bash make test", *expected)] if expected else [])


def test_a_model_can_refuse(home):
    Transcript.root(home).prompt().reply("I will not.", stop="refusal")
    assert [(refusal.by, refusal.why) for refusal in looked(refusals_in)] == [("model", "I will not.")]


def test_a_result_is_sent_then_delivered_then_read(home):
    root = Transcript.root(home).prompt()
    root.spawn("a1", background=True).reply()
    root.write("queue-operation", operation="enqueue", content=notice("a1"))
    assert stages("RESULT") == [(True, False, False)]
    root.prompt(notice("a1"), origin={"kind": "task-notification"})
    root.reply("API Error: 500", model="<synthetic>")
    assert stages("RESULT") == [(True, True, False)]
    root.reply()
    assert stages("RESULT") == [(True, True, True)]


def test_an_earlier_prompt_does_not_vouch_for_a_later_one_with_the_same_words(home):
    root = Transcript.root(home).prompt("go on")
    root.call()
    root.write("queue-operation", operation="enqueue", content="go on")
    assert stages("PROMPT") == [(False, True, True), (True, False, False)]


def test_a_paste_reads_as_it_was_typed(home):
    root = Transcript.root(home).prompt('\n<pasted_content id="d9">\nOne\nTwo\n</pasted_content id="d9">\n')
    root.write("file-history-delta", trackingPath="cart.py")
    assert [signal.text for signal in looked(signals_in)] == ["One Two"]
    assert not looked(lambda fleet, frame: list(fleet.problems()))


def test_a_message_is_unread_until_its_recipient_replies(home):
    root = Transcript.root(home).prompt()
    child = root.spawn("a1", background=True).reply()
    for _ in range(2):
        call = root.call("SendMessage", {"to": "a1", "message": "Hurry"})
        root.result(call, toolUseResult={"success": True})
    assert stages("MESSAGE") == [(True, False, False)] * 2
    child.prompt("Hurry", origin={"kind": "coordinator"}).reply()
    assert stages("MESSAGE") == [(True, True, True), (True, False, False)]


def test_a_message_that_could_not_be_sent_says_why(home):
    root = Transcript.root(home).prompt()
    call = root.call("SendMessage", {"to": "nobody", "message": "Hurry"})
    root.result(call, toolUseResult={"success": False, "message": "No such agent"})
    assert [(s.to, s.error) for s in looked(signals_in) if s.verb == "MESSAGE"] == [(None, "No such agent")]


def test_a_report_is_found_inside_its_frame():
    frame = f"  <tools>Bash</tools>\n[Subagent hand-back] {'caution ' * 70}\n"
    assert report_in(f"{frame}  All good.\nagentId: a1 (to go on)\n<usage>") == "All good."

"""Sent, delivered and read, as far as Codex's files prove each."""

import json

import pytest

from deck.sources.codex.source import CodexSource
from tests.support.codex import Rollout
from tests.support.watching import Watching


def signals(watching=None):
    watching = watching or Watching(CodexSource)
    watching.look()
    return watching.fleet.signals()


def stages(watching=None):
    """Each signal, with a letter for each stage that it has reached."""
    return [
        (s.verb, s.text, "S" * bool(s.sent_at) + "D" * bool(s.delivered_at) + "R" * bool(s.read_at))
        for s in signals(watching)
    ]


def test_a_message_is_sent_then_delivered_then_read(home):
    root, watching = Rollout.root(home).turn(), Watching(CodexSource)
    child = root.spawn("helper", "Help")
    root.send(child, "Hurry")
    assert stages(watching) == [("SPAWN", "Help", "SD"), ("MESSAGE", "Hurry", "S")]
    child.say("On it").mail(root, "MESSAGE", "Hurry").inject("<context>")
    assert stages(watching) == [("SPAWN", "Help", "SDR"), ("MESSAGE", "Hurry", "SD")]
    child.finish("Helped")
    root.mail(child, "FINAL_ANSWER", "Helped").finish()
    assert stages(watching)[1:] == [("MESSAGE", "Hurry", "SDR"), ("RESULT", "Helped", "SDR")]
    ends = [(s.sender, s.to) for s in signals(watching)]
    down = f"codex:{root.id}", f"codex:{child.id}"
    assert ends == [down, down, down[::-1]]


def test_mail_whose_request_failed_is_not_read(home):
    root = Rollout.root(home).turn()
    child = root.spawn("helper", "Help").fail("Overloaded")
    root.mail(child, "FINAL_ANSWER", "Agent errored: Overloaded\n\nTry again.").finish()
    assert stages() == [("SPAWN", "Help", "SD"), ("RESULT", "Agent errored: Overloaded", "SDR")]


def test_a_later_receipt_never_stands_for_lost_mail(home):
    root = Rollout.root(home).turn()
    child = root.spawn("helper")
    root.send(child, "Lost").send(child, "Found")
    child.mail(root, "MESSAGE", "Found").say("Thanks")
    assert stages()[1:] == [("MESSAGE", "Lost", "S"), ("MESSAGE", "Found", "SDR")]


def test_equal_paths_in_two_roots_do_not_mix(home):
    roots = [Rollout.root(home).turn() for _ in range(2)]
    children = [root.spawn("helper") for root in roots]
    children[1].say("On it")
    assert {s.to: bool(s.read_at) for s in signals()} == {
        f"codex:{children[0].id}": False,
        f"codex:{children[1].id}": True,
    }


def test_a_bad_target_is_an_error(home):
    root = Rollout.root(home).turn()
    root.output(root.call("send_message", target="nobody", message="Hi"), "agent `/root/nobody` not found")
    root.output(root.call("spawn_agent", task_name="more", message="Hi"), "too many agents")
    assert [(s.to, s.error) for s in signals()] == [(None, "agent `/root/nobody` not found")]


def test_ciphertext_is_flagged_and_never_shown(home):
    root = Rollout.root(home).turn()
    root.spawn("secret", "gAAAAABx9", encrypted=True).say("On it")
    assert stages() == [("SPAWN", "", "SDR")]
    assert signals()[0].encrypted


@pytest.mark.parametrize("legacy", [False, True])
def test_the_first_generation_of_tools(home, legacy):
    root = Rollout.root(home, legacy=legacy).turn()
    spawn, child = root.call("spawn_agent", message="Help"), root.child()
    root.output(spawn, {"agent_id": child.id})
    child.turn("Help").say("On it")
    root.output(root.call("send_input", target=child.id, message="Hurry"), {"submission_id": "1"})
    child.prompt("Hurry").finish("Helped")
    status = {"completed": "Helped"}
    root.output(root.call("wait_agent", targets=[child.id]), {"status": {child.id: status}})
    notice = json.dumps({"agent_path": child.id, "status": status})
    root.inject(f"<subagent_notification>\n{notice}\n</subagent_notification>")
    assert stages() == [("SPAWN", "Help", "SDR"), ("MESSAGE", "Hurry", "SDR"), ("RESULT", "Helped", "SD")]
    root.finish()
    assert stages()[2:] == [("RESULT", "Helped", "SDR")]
    assert "human" not in {signal.sender for signal in signals()}


def test_a_queued_prompt_is_sent_until_it_is_delivered(home):
    root, watching = Rollout.root(home).turn().finish(), Watching(CodexSource)
    root.queue(("client", "Next"))
    assert stages(watching) == [("PROMPT", "Next", "S")]
    assert watching.look()[root.id].status == "done"
    root.turn().prompt("Next", client_id="client")
    assert stages(watching) == [("PROMPT", "Next", "SD")]
    root.finish().queue()
    assert stages(watching) == [("PROMPT", "Next", "DR")]

import json
import sys

from deck.config.paths import config_file
from tests.support.bus import ago, event
from tests.support.running import deck, until


def heard(receiver, count):
    until(lambda: len(receiver.posts) >= count)
    return [json.loads(body) for _, _, body in receiver.posts]


def test_needs_you_changes_and_alerts_are_posted_once(serve, receiver):
    receiver.statuses.append(503)
    server = serve("--webhook", f"{receiver.url}/hook")
    server.post(event("a", "spawned", label="Migrate <!channel>", status="paused", why="Drop it?"))
    (first,) = heard(receiver, 1)
    assert (first["text"], first["needs_you"]) == ("Migrate &lt;!channel&gt; needs you: Drop it?", 1)
    server.post(event("a", "returned"))
    heard(receiver, 2)
    server.post(event("job", "heartbeat", ago(1), interval=0.1))
    posts = heard(receiver, 3)
    assert [(post["type"], post["agent"]["native_id"]) for post in posts] == [
        ("needs_you", "a"), ("resolved", "a"), ("alert", "job"),
    ]  # fmt: skip
    assert posts[2]["alert"]["guard"] == "missed-heartbeat"
    assert all("Authorization" not in headers for _, headers, _ in receiver.posts)


def test_a_refusal_is_said_without_the_secret_in_the_address(serve, receiver):
    receiver.statuses.append(404)
    server = serve("--webhook", f"{receiver.url}/secret")
    server.post(event("a", "spawned", status="paused"))
    said = server.process.stderr.readline()
    assert "answered 404" in said and "secret" not in said


def test_the_alert_command_runs_without_a_webhook(serve, home):
    command = [sys.executable, "-c", f"open({str(home / 'ran')!r}, 'w')"]
    config_file().parent.mkdir(parents=True)
    config_file().write_text(f"[guards]\non_alert = {json.dumps(command)}\n")
    serve().post(event("job", "heartbeat", ago(60), interval=1))
    until((home / "ran").exists)


def test_an_address_that_is_not_one():
    assert "not a web address" in deck("serve", "--webhook", "example", status=1).stderr

"""No outlet lets a key out, whole or cut in two."""

import json
import sys

import pytest

from deck.config.paths import config_file
from tests.support.bus import ago, attributes, event, spool
from tests.support.running import deck, until

KEY = "sk-ant-api03-" + "Zq7" * 12
PIECE = "Zq7"


@pytest.fixture(autouse=True)
def leaky(home):
    cut_label = f"Deploy {'x ' * 67}{KEY}"  # the index keeps a few characters of the key
    spool(
        event("asks", "spawned", ago(60), label=cut_label, host=KEY, cwd=f"/srv/{KEY}"),
        event("asks", "tool_call", ago(59), tool="Bash", subject="docker login -p Zq7", status="paused"),
        event("fails", "spawned", ago(60), label=f"Deploy with {KEY}", model=KEY),
        event("fails", "tool_call", ago(59), tool=KEY, subject="MYSQL_PWD=Zq7 mysql"),
        event("fails", "refusal", ago(58), subject="cat <<eof\nZq7\neof", why='api_key = "Zq7"'),
        event("fails", "error", ago(57), why="password: Zq7", tokens=5),
        event("late", "heartbeat", ago(60), label=f"Deploy {KEY}", interval=1),
    )


@pytest.mark.parametrize("command", ["brief", "brief --json", "export -o -", "explain fixes --show-prompt"])
def test_reports(command):
    text = deck(*command.split()).stdout
    assert "Deploy" in text and PIECE not in text


def test_the_alert_command(home):
    told = home / "told"
    code = (
        f"import os, sys; open({str(told)!r}, 'a').write(sys.stdin.read() + os.environ['DECK_ALERT_LABEL'])"
    )
    config_file().parent.mkdir(parents=True)
    config_file().write_text(f"[guards]\non_alert = {json.dumps([sys.executable, '-c', code])}\n")
    deck("check", "--notify", status=1)
    assert "Deploy ***" in told.read_text() and PIECE not in told.read_text()


def test_the_webhook_and_metrics(serve, receiver):
    server = serve("--webhook", receiver.url)
    until(lambda: {"needs_you", "alert"} <= {json.loads(body)["type"] for _, _, body in receiver.posts})
    posts = b"".join(body for _, _, body in receiver.posts).decode()
    assert "docker login -p ***" in posts and PIECE not in posts
    metrics = server.get("/metrics")
    assert 'host="***"' in metrics and PIECE not in metrics


def test_spans(receiver):
    deck("export", "--otlp", receiver.url)
    assert "Deploy with ***" in [attributes(span).get("gen_ai.agent.name") for span in receiver.spans()]
    assert not any(PIECE.encode() in body for _, _, body in receiver.posts)

import subprocess
import time

import pytest

from tests.support.claude import START, Transcript, stamp
from tests.support.running import DECK, deck, deck_json


@pytest.fixture
def root(home):
    root = Transcript.root(home, "3f2a9c1e").prompt("Fix \x1b[2J[b]the[/] cart")
    return root.collect(root.spawn("a1", "Find callers").reply()).reply()


def labels(*arguments):
    return [agent["label"] for agent in deck_json("ls", *arguments)["agents"]]


def test_the_json_is_the_contracts(root):
    parent, child = deck_json("ls", "--all")["agents"]
    wanted = {
        "native_id": "a1", "parent": parent["id"], "placeholder": False, "engine": "claude", "host": "local",
        "role": "task", "label": "Find callers", "cwd": "/work/shop", "model": "claude-sonnet-4-5",
        "status": "done", "certain": True, "tool": None, "tool_calls": 0,
        "tokens": {"input": 10, "output": 5, "cache_read": 100, "cache_write": 20},
        "cost_usd": pytest.approx((10 * 3 + 5 * 15 + 100 * 0.3 + 20 * 3.75) / 1e6),
        "started_at": stamp(START + 2), "updated_at": stamp(START + 4),
    }  # fmt: skip
    assert {name: child[name] for name in wanted} == wanted


def test_the_table_is_a_tree_in_plain_text(root):
    _, parent, child = deck("ls", "--all").stdout.splitlines()
    assert "Fix ␛[2J[b]the[/] cart  shop" in parent
    assert child.split()[:5] == ["✓", "└─", "Find", "callers", "a1"]


def test_ranges_and_targets(root, home):
    Transcript.root(home, "3fffffff", start=time.time() - 60).prompt("Today")
    assert labels() == ["Today"]
    assert labels("a1") == ["Find callers"]
    assert labels("3f2") == labels(root.path) == labels("--all")[:2]
    assert [agent["status"] for agent in deck_json("ls", "3f2", "--at", "2.5s")["agents"]] == [
        "waiting",
        "running",
    ]
    assert "Type more of it" in deck("ls", "3f", status=1).stderr
    assert "names no agent" in deck("ls", "nobody", status=1).stderr
    assert "neither a time" in deck("ls", "--since", "yesterday-ish", status=2).stderr


def test_a_closed_pipe_is_no_error_to_speak_of(root):
    with subprocess.Popen([*DECK, "ls", "--all"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_the_screen_refuses_a_pipe():
    assert "use `deck ls`" in deck(status=2).stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[screen]\nthem = "dark"', "screen.them: no such key. Did you mean 'theme'?"),
        ("[scren]", "scren: no such table. Did you mean 'screen'?"),
        ('[screen]\nascii = "yes"', "screen.ascii: expected true or false"),
        ('[sources.roots]\nclaud = ["/x"]', "sources.roots.claud: no such engine. Did you mean 'claude'?"),
        ("[screen", "not valid TOML"),
    ],
)
def test_a_config_mistake_names_the_file_the_key_and_the_fix(home, content, message):
    (path := home / ".config/deck/config.toml").parent.mkdir(parents=True)
    path.write_text(content)
    assert f"{path}: {message}" in deck("ls", status=1).stderr

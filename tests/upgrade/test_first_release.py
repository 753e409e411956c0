"""What 0.1.0 stored opens whole, and what it offered to scripts is still there.

0.1.0 wrote or read every file in the folder of that name. Never rewrite them: people have ones like them.
"""

import re
import shutil
from pathlib import Path

import click
import pytest

from deck.app.key_sheet import key_sheet
from deck.cli import main
from deck.config.paths import cache_folder, config_file, data_folder, machine_name, make_private
from tests.sources.test_adding_a_source import install
from tests.support.bus import Server
from tests.support.running import deck, deck_json
from tests.support.screens import live_screen

STORED = Path(__file__).parent / "0.1.0"


def listed(name):
    lines = (line.partition(":") for line in (STORED / name).read_text().splitlines())
    return {command: set(words.split()) for command, _, words in lines}


def fields_of(value, path=""):
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, path)}
    named = {f"{path}.{key}": item for key, item in value.items()} if isinstance(value, dict) else {}
    return set(named).union(*(fields_of(item, name) for name, item in named.items()))


@pytest.fixture(autouse=True)
def upgraded(home):
    shutil.copytree(STORED / "projects", home / "work/.claude/projects")
    shutil.copy(STORED / "config.toml", make_private(config_file().parent))
    spool = make_private(data_folder() / "spool")
    shutil.copy(STORED / "spool.jsonl", spool / f"{machine_name()}-20260528-0000.jsonl")
    for alert in (STORED / "dismissed.txt").read_text().split():
        (make_private(data_folder() / "dismissed-1") / alert).touch()
    for name in ("history-1", "profiles-1"):
        shutil.copy(STORED / name, make_private(cache_folder()) / f"{name}-{machine_name()}")


def test_its_config_and_spool_give_the_same_agents():
    report = deck_json("ls", "--all")
    found = {one["id"]: (one["parent"], one["status"], one["tool_calls"]) for one in report["agents"]}
    assert found == {
        "claude:walrus": (None, "done", 6),
        "claude:a1": ("claude:walrus", "done", 0),
        "bus:nightly": (None, "done", 0),
        "bus:rows": ("bus:nightly", "failed", 1),
    }
    assert [one["cost_usd"] for one in report["agents"] if one["id"] == "bus:nightly"] == [0.006]
    assert not report["problems"]


def test_its_dismissals_still_hold():
    alerts = deck_json("check", "--all", "--dismissed")["alerts"]
    assert {one["id"] for one in alerts if one["dismissed"]} == set(
        (STORED / "dismissed.txt").read_text().split()
    )


def test_limits_are_learned_again_beside_its_own():
    assert "cover 2 runs" in deck("mine", "--learn").stderr


def test_its_scene_opens_with_its_bodies():
    root, child = deck_json("ls", STORED / "scene.json")["agents"]
    assert (root["label"], root["tool_calls"], child["parent"]) == ("Fix the cart", 6, root["id"])
    assert (root["tokens"]["output"], child["tokens"]["output"]) == (35, 5)
    assert "Done." in deck("show", STORED / "scene.json").stdout


@pytest.mark.parametrize("command", listed("json-fields.txt"))
def test_no_json_field_has_gone(command):
    assert listed("json-fields.txt")[command] - fields_of(deck_json(*command.split())) == set()


def test_no_command_or_option_has_gone():
    for names, options in listed("options.txt").items():
        command = main.deck
        for name in names.split():
            command = command.get_command(click.Context(command), name)
        assert options <= {word for one in command.params for word in (*one.opts, *one.secondary_opts)}


def test_no_action_has_lost_a_key():
    rows = re.findall(r"^\| (.*?) \| .* \| `(\w+)` \|$", key_sheet(), re.MULTILINE)
    keys = {action: set(re.findall("`(.+?)`", cell)) for cell, action in rows}
    assert [action for action, had in listed("keys.txt").items() if not had <= keys[action]] == []


def test_a_source_that_follows_its_manual_is_read(home, tmp_path, monkeypatch):
    install(STORED / "source.md", home / ".wren/run-7.jsonl", tmp_path, monkeypatch)
    (agent,) = deck_json("ls", "run-7")["agents"]
    assert (agent["label"], agent["status"], agent["cost_usd"]) == ("Tidy the imports", "done", 0.0025)
    assert "Fixed 3 errors" in deck("show", "run-7").stdout


def test_no_route_or_metric_has_gone():
    server, fields = Server(), listed("json-fields.txt")
    try:
        assert fields["health"] <= fields_of(server.get("/health"))
        assert server.agents() == {}
        metrics = re.findall(r"^# TYPE deck_(\w+)", server.get("/metrics"), re.MULTILINE)
    finally:
        server.stop()
    had = {"agents", "active", "needs_you", "failed", "tokens", "cost_usd", "unpriced_tokens", "host_up"}
    assert had <= set(metrics)


async def test_each_of_its_actions_can_be_bound():
    actions = (STORED / "actions.txt").read_text().split()
    keys = {action: chr(0x4E00 + number) for number, action in enumerate(actions)}
    config_file().write_text("[keys.bind]\n" + "".join(f'{name} = "{key}"\n' for name, key in keys.items()))
    async with live_screen() as screen:
        await screen.press(keys["view_waves"])
        assert screen.state.view == "waves"


async def test_its_bindings_win_over_keys_that_came_later(monkeypatch):
    async with live_screen() as screen:
        await screen.shows("Fix the cart")
        exits = []
        monkeypatch.setattr(screen.app, "exit", lambda *_, **__: exits.append(True))
        await screen.press("X")
        assert exits


def test_forgetting_reaches_its_caches():
    (cache_folder() / "index-old-hostname-5254fff95ea915ef.sqlite").write_text("claude:walrus")
    deck("ls", "--all")
    deck("forget", "walrus", "--yes")
    assert [
        one.name for one in cache_folder().rglob("*") if one.is_file() and b"walrus" in one.read_bytes()
    ] == []

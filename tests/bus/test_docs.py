"""Runs the examples in docs/bus.md as they are written."""

import configparser
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from deck.config.file import Config
from deck.config.sections.bus import Section
from deck.sources.spool import schema
from tests.support.running import deck_json

PAGE = (Path(__file__).parents[2] / "docs/bus.md").read_text()


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


def shell(script):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return subprocess.run(
        ["sh", "-ec", script], env=environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def statuses():
    return {agent["label"]: agent["status"] for agent in deck_json("ls")["agents"]}


def test_emit():
    shell(blocks("sh")[0])
    assert statuses() == {"Import orders": "done"}


def test_curl(server):
    output = shell(blocks("sh")[1].replace("127.0.0.1:9893", server.address))
    posted, health = map(json.loads, output.splitlines())
    assert (posted["accepted"], health["needs_you"], statuses()) == (1, 0, {"Build gateway": "running"})


def test_python():
    subprocess.run([sys.executable, "-c", *blocks("python")], check=True)
    assert statuses() == {"Nightly triage": "done", "Draft replies": "done"}
    assert deck_json("health")["cost_usd"] == pytest.approx(0.0016)


def test_cron(home):
    (home / "notes").mkdir()
    for line in blocks("crontab")[0].splitlines():
        assert "%" not in line  # cron would end the command there
        shell(line.split(maxsplit=5)[5])
    assert ((home / "notes.tgz").exists(), statuses()) == (True, {"backup": "idle"})
    assert "## Finished\n\n- **backup**" in (home / "brief.md").read_text()


def test_the_systemd_units_command_serves(serve):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(*blocks("ini"))
    program, subcommand = unit["Service"]["ExecStart"].split()
    assert subcommand == "serve"
    assert serve(command=[program.replace("%h/.local/bin", str(Path(sys.executable).parent))]).get("/health")


def test_the_config_is_valid_and_shows_the_defaults():
    shown = Config(tomllib.loads(*blocks("toml"))).get(Section)
    assert shown == Section(webhook=shown.webhook, otlp=shown.otlp)


def test_every_field_is_described():
    assert [name for name in schema.BusEvent.__struct_fields__ if not re.search(f'[`"]{name}\\b', PAGE)] == []

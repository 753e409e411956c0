"""Seeded damage to everything that deck parses, followed to every report and view."""

from contextlib import suppress
from random import Random

import pytest

from deck.collector import wire
from deck.config.file import Config, ConfigError
from deck.config.paths import config_file
from tests.fuzz import samples
from tests.support.mutation import Mutator
from tests.support.outlets import through_reports, through_screen, through_wire

ENGINES = [
    samples.antigravity,
    samples.claude,
    samples.cline,
    samples.codex,
    samples.omp,
    samples.opencode,
    samples.opencode_v2,
    samples.hermes,
    samples.spool,
    samples.copilot,
    samples.gemini,
    samples.qwen,
    samples.kilo,
    samples.kimi,
]
FILES = [samples.scene, samples.export, samples.tracer, samples.trace]
CONFIG = """
[bus]
http_port = 9000
[guards]
silence = 60.5
off = ["loop"]
[guards.projects.shop]
depth = 3
[hosts]
system_ssh = ["build"]
[keys.bind]
next = ["n", "m"]
[prices.models.mine]
input = 1
output = 2
tiers = [{above = 10, input = 2, output = 3}]
[[opencode.servers]]
url = "http://127.0.0.1:4096"
[sources.roots]
claude = ["~/other"]
"""


@pytest.mark.parametrize("sample", ENGINES)
def test_damaged_records_reach_every_report_and_cost_no_whole_file(sample, home, monkeypatch):
    for seed in range(4):
        (folder := home / str(seed)).mkdir()
        monkeypatch.setenv("HOME", str(folder))
        sample(folder)
        Mutator(Random(seed), share=0.6, extra=["y" * 600_000]).folder(folder)
        assert not [problem for problem in through_wire() if "source failed" in problem]
        through_reports()


@pytest.mark.parametrize("sample", FILES)
def test_a_damaged_file_opens_or_is_refused_in_words(sample, home):
    assert through_reports(sample(home))
    for seed in range(6):
        Mutator(Random(seed), share=0.1).file(path := sample(home))
        through_reports(path)


@pytest.mark.parametrize("size", [(140, 40), (34, 20)])
async def test_damaged_records_reach_every_view(home, size):
    for sample in ENGINES:
        sample(home)
    Mutator(Random(size[0]), share=0.5).folder(home)
    await through_screen(size=size)


def test_a_damaged_config_loads_or_is_refused_in_words():
    (path := config_file()).parent.mkdir(parents=True)
    refused, random, lines = 0, Random(0), CONFIG.splitlines()
    values = [
        '""',
        "nan",
        "-inf",
        "-1",
        "9" * 5000,
        "[]",
        "{}",
        "[[]]",
        "1979-05-27",
        '"\\u001b\\u0000"',
        '"http://["',
    ]
    for _ in range(400):
        at = random.randrange(len(lines))
        changed = f"{lines[at].partition(' =')[0].strip('[]')} = {random.choice(values)}"
        path.write_text("\n".join([*lines[:at], changed, *lines[at + 1 :]]))
        try:
            Config.load()
        except ConfigError as error:
            refused += str(path) in str(error)
    assert refused > 200


def test_damaged_frames_are_messages_or_wire_errors():
    random, heard = Random(0), 0
    messages = [wire.Hello("1", "box", 1.0, []), wire.Batch("claude", "/a", b"\x90"), wire.Answer(1, ["a"])]
    for _ in range(2000):
        data = bytearray(wire.frame(random.choice(messages)))
        data[random.randrange(len(data))] = random.randrange(256)
        with suppress(wire.WireError):
            heard += len(list(wire.reports().feed(bytes(data))))
    assert 0 < heard < 2000

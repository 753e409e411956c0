"""Tailing in any pieces equals a cold read, and bad input costs one line at most."""

import os
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deck.present.agent_json import agent_json
from deck.sources.antigravity.source import AntigravitySource
from deck.sources.claude.source import ClaudeSource
from deck.sources.cline.source import ClineSource
from deck.sources.copilot.source import CopilotSource
from deck.sources.gemini.source import GeminiSource
from deck.sources.kimi.source import KimiSource
from deck.sources.qwen.source import QwenSource
from deck.sources.storage import tail
from tests.support import antigravity, cline, copilot, gemini, kimi, qwen
from tests.support.claude import Transcript, notice
from tests.support.watching import Watching

EACH = 135  # tokens a reply


def busy_family(home):
    root = (
        Transcript.root(home)
        .prompt("Ünïcode 日本語 \u2028 prompt")
        .write("ai-title", aiTitle="Title")
        .request()
    )
    root.reply("So far", None, response="msg_growing_reply_01", tokens=(1, 1, 1, 1))
    root.result(root.call(response="msg_growing_reply_01"), "denied", True, toolDenialKind="permission-rule")
    child = root.spawn("a1", background=True)
    child.collect(child.spawn("a2").reply()).reply()
    root.append(b'{"type": "assistant", "mess').append(b"\0" * 9).reply().append(b"not json\n\n")
    root.write("queue-operation", operation="enqueue", content=notice("a1")).prompt(notice("a1")).reply()
    root.call("Task", {"prompt": "Inline."})
    root.prompt("Inline.", uuid="u", isSidechain=True).reply(parentUuid="u", isSidechain=True).write("novel")
    fork = Transcript.root(home, "fork", start=root.t).prompt().reply(requestSessionId="root")
    fork.prompt("Mine").reply(response="msg_growing_reply_01").reply()


def outcome(watching):
    agents = [agent_json(agent) for agent in watching.look(now=2e9).values()]
    return agents, watching.events(), watching.problems(), watching.fleet.signals()


@pytest.mark.parametrize(
    ("source", "write", "agents"),
    [
        (AntigravitySource, antigravity.busy_family, 2),
        (ClineSource, cline.busy_family, 3),
        (ClaudeSource, busy_family, 5),
        (CopilotSource, copilot.busy_family, 4),
        (GeminiSource, gemini.busy_family, 3),
        (KimiSource, kimi.busy_family, 4),
        (QwenSource, qwen.busy_family, 4),
    ],
)
@settings(max_examples=25)
@given(data=st.data())
def test_tailing_in_any_pieces_equals_a_cold_read(home, source, write, agents, data):
    shutil.rmtree(home)
    write(home)
    contents = {path: path.read_bytes() for path in sorted(home.rglob("*.json*"))}
    cold = outcome(Watching(source))
    assert len(cold[0]) == agents
    shutil.rmtree(home / ".cache")
    written = dict.fromkeys(contents, 0)
    for path in contents:
        path.unlink()
    watching = Watching(source)
    while unfinished := [path for path in contents if written[path] < len(contents[path])]:
        path = data.draw(st.sampled_from(unfinished))
        to_line_end = contents[path].find(b"\n", written[path] + 1) - written[path]
        size = data.draw(st.integers(200, 3000) | st.just(to_line_end if to_line_end > 0 else 1000))
        with path.open("ab") as file:
            written[path] += file.write(contents[path][written[path] : written[path] + size])
        if data.draw(st.integers(0, 9)) == 0:
            watching = Watching(source)  # a restart, which goes on from the index
        watching.look()
    assert outcome(watching) == cold


def damaged(line, old, new):
    assert old in line
    return line.replace(old, new)


BAD = {
    "NUL run": (lambda line: b"\0" * 5000 + b"\n", 0, "NUL"),
    "NULs before a record": (lambda line: b"\0" * 500 + line, 1, "mended"),
    "torn": (lambda line: line[:70] + line, 1, "torn"),
    "torn after a colon": (lambda line: line[: line.index(b'"content":') + 10] + line, 1, "torn"),
    "cut short": (lambda line: line[:200] + b"\n", 0, "not a JSON record"),
    "lone surrogate": (lambda line: damaged(line, b"TEXT", b"\\ud83d"), 1, "mended"),
    "cut UTF-8": (lambda line: damaged(line, b"TEXT", "日本".encode()[:-1]), 1, "mended"),
    "byte order mark": (lambda line: b"\xef\xbb\xbf" + line, 1, "mended"),
    # Python 3.14 limits depth by the size of the stack, which has room for 100,000 levels.
    "absurd nesting": (lambda line: b'{"x": ' + b"[" * 1_000_000 + b"]" * 1_000_000 + b"}\n", 0, "nested"),
    "not an object": (lambda line: b"[1, 2]\n", 0, "not a JSON record"),
    "wrong types": (lambda line: b'{"type": "assistant", "message": {"usage": 7}}\n', 0, "unexpected shape"),
    "unknown type": (lambda line: b'{"type": "hologram"}\n', 0, "hologram"),
    "no timestamp": (lambda line: damaged(line, b'"timestamp"', b'"other"'), 1, "timestamp"),
    "time in the year 9000": (lambda line: damaged(line, b'"2026-', b'"9000-'), 1, "timestamp"),
    "negative tokens": (lambda line: damaged(line, b'"input_tokens": 10', b'"input_tokens": -9'), 0, "shape"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_line_costs_itself_at_most_and_is_counted(home, name):
    spoil, kept, word = BAD[name]
    root = Transcript.root(home).prompt().reply()
    spare = Transcript(home / "spare", "root", root.clock).reply("TEXT")
    root.append(spoil(spare.path.read_bytes())).prompt("Again").reply()
    watching = Watching(ClaudeSource)
    agent = watching.look()["root"]
    [problem] = watching.problems()
    assert (agent.state.tokens.total, agent.status) == ((2 + kept) * EACH, "done")
    assert problem.startswith("line 3: ")
    assert word in problem


def test_odd_but_whole_lines_are_no_problem(home):
    root = Transcript.root(home).prompt("one\u2028two")
    root.clock[0] -= 500
    root.result(root.call(), "x" * 50_000_000).reply()
    root.path.write_bytes(root.path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    watching = Watching(ClaudeSource)
    agent = watching.look()["root"]
    assert (agent.label, agent.status, agent.state.tokens.total) == ("one two", "done", 2 * EACH)
    assert watching.problems() == []


def test_a_line_over_the_limit_is_skipped_and_one_under_it_is_read(home, monkeypatch):
    monkeypatch.setattr(tail, "LINE_LIMIT", 2000)
    Transcript.root(home).prompt().reply("x" * 1500).reply("x" * 5000).reply()
    watching = Watching(ClaudeSource)
    assert watching.look()["root"].state.tokens.total == 2 * EACH
    assert "line 3: longer than the limit" in watching.problems()[0]


def test_a_half_written_line_is_a_problem_only_until_it_is_finished(home):
    root, watching = Transcript.root(home).prompt(), Watching(ClaudeSource)
    line = Transcript(home / "spare", "root", root.clock).reply().path.read_bytes()
    root.append(line[:99])
    assert watching.look()["root"].state.tokens.total == 0
    assert "half-written" in watching.problems()[0]
    root.append(line[99:])
    assert (watching.look()["root"].state.tokens.total, watching.problems()) == (EACH, [])


def test_a_file_that_is_rewritten_truncated_moved_or_deleted_is_retracted(home):
    root, watching = (
        Transcript.root(home).prompt("x" * 3000).reply().reply("y" * 3000),
        Watching(ClaudeSource),
    )

    def tokens():
        return {name: agent.state.tokens.total for name, agent in watching.look().items()}

    assert tokens() == {"root": 2 * EACH}
    root.path.write_bytes(root.path.read_bytes().replace(b'"input_tokens": 10', b'"input_tokens": 90', 1))
    os.utime(root.path, (1, 1))
    assert tokens() == {"root": 2 * EACH + 80}
    root.path.write_bytes(b"".join(root.path.read_bytes().splitlines(keepends=True)[:2]))
    assert tokens() == {"root": EACH + 80}
    moved = root.path.parent.rename(root.path.parent.with_name("elsewhere"))
    assert tokens() == {"root": EACH + 80}
    shutil.rmtree(moved)
    assert tokens() == {}


def test_linked_folders_are_followed_once_and_loops_end(home, tmp_path):
    real = Transcript.root(tmp_path / "disk").prompt().reply().path.parent
    projects = home / ".claude/projects"
    projects.mkdir(parents=True)
    for link, target in {projects / "a": real, projects / "b": real, real / "loop": projects}.items():
        link.symlink_to(target)
    watching = Watching(ClaudeSource)
    assert watching.look()["root"].state.tokens.total == EACH
    assert len(watching.fleet.origins) == 1


def test_a_file_that_cannot_be_read_is_reported_and_the_rest_are_shown(home):
    root = Transcript.root(home).prompt()
    os.mkfifo(root.path.with_name("pipe.jsonl"))
    root.path.with_name("self.jsonl").symlink_to("self.jsonl")
    watching = Watching(ClaudeSource)
    assert watching.look().keys() == {"root"}
    assert sorted(problem[:14] for problem in watching.problems()) == ["cannot be read", "not a regular "]


@settings(max_examples=60)
@given(st.data())
def test_no_mutation_of_a_transcript_crashes_its_source(home, data):
    shutil.rmtree(home)
    busy_family(home)
    path = data.draw(st.sampled_from(sorted(home.rglob("*.json*"))))
    content = bytearray(path.read_bytes())
    junk = st.sampled_from(
        [b"null", b"[]", b"{}", b'"', b"-1", b"1e999", b"\xff", b"\n", b"\\u0000", b"9" * 30]
    )
    for _ in range(data.draw(st.integers(1, 6))):
        at = content.find(b": ", data.draw(st.integers(0, len(content)))) + 2
        end = min((n for mark in (b", ", b"}") if (n := content.find(mark, at)) > 0), default=at)
        content[at:end] = data.draw(junk)
    path.write_bytes(content)
    watching = Watching(ClaudeSource)
    assert len(outcome(watching)[0]) >= 4
    assert not [
        problem for problem in watching.problems() if "failed" in problem or "not understood" in problem
    ]

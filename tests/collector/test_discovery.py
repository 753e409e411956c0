import json
import subprocess
import sys

import pytest

from deck.collector.discovery import Discovery
from deck.config.file import Config
from deck.model import events as e
from deck.sources.source import NEWER_FORMAT
from tests.support.processes import Process, Processes

ID = "0c0ffee0-1111-4222-8333-444444444444"
PI_ROOT = f".pi/agent/sessions/--src--/2026-03-01T10-00-00-000Z_{ID}"


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path.resolve())


def origins(source, problems=None):
    return sorted(listing.origin for listing in source.scan([] if problems is None else problems))


def source_of(engine):
    return Discovery(Config()).sources[engine]


@pytest.mark.parametrize(
    ("engine", "folder"),
    [
        ("claude", ".config/claude/projects/p"),
        ("claude", "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig/projects/p"),
        ("claude", ".config/Claude/local-agent-mode-sessions/o/a/local_1/.claude/projects/p"),
        ("codex", "Library/Developer/Xcode/CodingAssistant/codex/sessions"),
    ],
)
def test_apps_keep_sessions_in_folders_of_their_own(home, engine, folder):
    path = write(home / folder / "s.jsonl")
    assert origins(source_of(engine)) == [path]


def test_only_transcripts_are_read_of_a_cowork_session(home):
    session = home / "Library/Application Support/Claude/local-agent-mode-sessions/o/a/local_1"
    write(session / "audit.jsonl")
    path = write(session / ".claude/projects/p/s.jsonl")
    assert [listing.origin for listing in source_of("claude").touched(str(session))] == [path]


@pytest.mark.parametrize(
    ("engine", "variable", "folder"),
    [("claude", "CLAUDE_CONFIG_DIR", "projects"), ("codex", "CODEX_HOME", "sessions")],
)
def test_a_living_engines_folder_is_found_and_outlasts_it(home, tmp_path, engine, variable, folder):
    path = write(tmp_path / "work" / folder / "s.jsonl")
    write(tmp_path / "sandbox" / folder / "s.jsonl")
    ours = {"HOME": str(home), variable: "work"}
    apart = {"HOME": str(tmp_path), variable: "sandbox"}
    processes = Processes(
        (pid, Process(arguments=[engine], cwd=str(tmp_path), environment=environment))
        for pid, environment in enumerate([ours, apart], 100)
    )
    discovery = Discovery(Config())
    index_name = discovery.given_roots()
    assert [discovery.look(processes), discovery.look(processes)] == [True, False]
    assert origins(discovery.sources[engine]) == origins(source_of(engine)) == [path]
    assert Discovery(Config()).given_roots() == index_name


def test_an_engine_is_imported_only_once_it_shows(home):
    script = """
import os, sys
from deck.collector.discovery import Discovery
from deck.config.file import Config
from deck.sources.live.processes import SystemProcesses
def loaded():
    return any(name.startswith("deck.sources.codex.") for name in sys.modules)
discovery = Discovery(Config())
before = loaded()
os.mkdir(os.path.expanduser("~/.codex"))
print(before, discovery.look(SystemProcesses()), loaded())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["False", "True", "True"]


def test_pi_subagents_are_linked_at_every_depth(home):
    def events(path, name):
        header = {
            "type": "session",
            "version": 3,
            "id": name,
            "timestamp": "2026-03-01T10:00:05Z",
            "cwd": "/s",
        }
        message = {"role": "user", "content": "Task: Count rows"}
        task = {"type": "message", "timestamp": header["timestamp"], "message": message}
        origin = write(home / path, header, task)
        return {type(event): event for event in source_of("pi").read(origin, None).events}

    child = events(f"{PI_ROOT}/ab12/run-0/session.jsonl", "child")
    grandchild = events(f"{PI_ROOT}/ab12/run-0/session/cd34/run-1/session.jsonl", "grandchild")
    assert (child[e.Link].parent, child[e.Delivery].sender) == (f"pi:{ID}", f"pi:{ID}")
    assert child[e.Label].text == "Count rows"
    assert grandchild[e.Link].parent == child[e.Alias].name
    write(home / ".pi/agent/sessions/--src--/subagent-artifacts/ab12_transcript.jsonl")
    assert len(origins(source_of("pi"))) == 2


def test_an_unknown_format_is_a_serious_problem(home):
    def serious(engine, path, *records):
        origin = write(home / path, *records)
        return [one.message for one in source_of(engine).read(origin, None).problems if not one.minor]

    unknown = [{"type": "turn.v9"}] * 3
    prompt = {"type": "user", "timestamp": "2026-03-01T10:00:00Z", "message": {"content": "Count rows"}}
    assert serious("claude", ".claude/projects/p/new.jsonl", *unknown) == [NEWER_FORMAT]
    assert serious("claude", ".claude/projects/p/known.jsonl", prompt, *unknown) == []
    header = {"type": "session", "version": 9, "id": ID, "timestamp": "2026-03-01T10:00:00Z"}
    assert "format 9 is newer" in serious("pi", f"{PI_ROOT}.jsonl", header)[0]
    write(home / f".codex/sessions/rollout-{ID}.sqlite")
    assert origins(source_of("codex"), problems := []) == []
    assert [one.message for one in problems] == [NEWER_FORMAT]

import asyncio
import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from uuid import uuid4

import psutil
import pytest
from msgspec.structs import replace

from deck.config.file import Config
from deck.control.drive import Driver
from deck.control.launch import launcher
from deck.control.launch.launcher import Launcher
from deck.control.launch.launches import LONGEST_PROMPT, SESSION, Launch, Mode, command_of
from deck.control.lifecycle import Lifecycle, describe_start
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.sources.registry import description_of
from tests.support.claude import Transcript
from tests.support.engine import ROOT, Installed
from tests.support.git import git, repository
from tests.support.running import DECK, deck, deck_json, until

AWKWARD = """-x "a" 'b' $(touch ran) `touch ran` #{pane_id} #(touch ran) {} \\; kill-server ;"""
PROMPT = f"{AWKWARD}\n\n\tsecond line é語;"


def start(token=None, **fields):
    launch = Launch(**{"engine": "claude", "folder": "~", **fields})
    return Launcher(token or uuid4(), launch, Config.load()).start()


def ended(home, session="root"):
    return Transcript.root(home, session, time.time() - 60, cwd=str(home)).prompt("Work on root").reply()


def test_awkward_text_arrives_as_it_is(system, engine, tmux, home):
    (folder := home / f"{AWKWARD}\n;").mkdir()
    said = deck("new", "claude", "--json", "--in", folder, f"--name={AWKWARD}", "--", PROMPT)
    started, [run] = json.loads(said.stdout), engine.starts
    session = started["agent"].removeprefix("claude:")
    assert (run["arguments"], run["stdin"]) == (["--session-id", session, f"--name={AWKWARD}"], PROMPT)
    assert (run["cwd"], run["login"], run["pid"]) == (str(folder), "yes", started["pid"])
    assert tmux("list-panes", "-a", "-F", "#{session_name} #{pane_pid}") == f"{SESSION} {run['pid']}"
    assert not list(home.glob("**/ran"))
    [agent] = deck_json("ls")["agents"]
    assert (agent["id"], agent["label"], agent["status"]) == (started["agent"], AWKWARD, "idle")


def test_an_engine_that_reads_no_prompt_from_stdin_gets_an_argument(engine, monkeypatch):
    monkeypatch.setattr(launcher, "SESSION_TIMEOUT", 1.0)
    prompt = PROMPT + "." * (LONGEST_PROMPT - len(PROMPT.encode()))
    start(engine="codex", prompt=prompt)
    [run] = until(lambda: engine.starts)
    assert run["arguments"] == ["--", prompt] and "stdin" not in run


def test_a_prompt_on_stdin_shows_in_no_process_and_is_not_kept(engine, tmux, home):
    prompt = "secret plan." * (LONGEST_PROMPT // 12)
    assert "over 120,000 bytes" in deck("new", "claude", "-", stdin=f"{prompt}.", status=1).stderr
    deck("new", "claude", "--in", home, "-", stdin=prompt)
    [run] = engine.starts
    assert run["stdin"] == prompt and "secret" not in " ".join(run["arguments"])
    assert "secret" not in " ".join(psutil.Process(run["pid"]).parent().cmdline())
    assert "secret" not in tmux("list-panes", "-a", "-F", "#{pane_start_command}")
    stored = [path for path in (home / ".local/share/deck").rglob("*") if path.is_file()]
    assert stored and not [path for path in stored if b"secret" in path.read_bytes()]


def test_it_starts_on_another_host_and_outlives_the_connection(tmux, box):
    box.deck(f'export TMUX={tmux.socket},0,0; exec {sys.executable} -P -m deck "$@"')
    engine = Installed(box.home, "claude")
    (box.home / "shop").mkdir()
    agent = deck("new", "claude", "--host", "box", "--in", "~/shop", "--", PROMPT).stdout.strip()
    until(lambda: not any(map(psutil.pid_exists, box.collectors())))
    [run] = engine.starts
    assert (run["stdin"], run["cwd"]) == (PROMPT, str(box.home / "shop"))
    assert "still running" in deck("resume", agent, status=1).stderr
    assert f"ends process {run['pid']}" in deck("stop", agent, "--yes").stderr
    assert deck("resume", agent).stdout.strip() == agent
    assert engine.starts[1]["arguments"] == ["--resume", agent.removeprefix("claude:")]


def test_deck_makes_a_worktree_for_an_engine_that_cannot(engine, home, monkeypatch):
    monkeypatch.setattr(launcher, "SESSION_TIMEOUT", 1.0)
    (home / "shop/api").mkdir(parents=True)
    (home / "shop/api/cart.py").touch()
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(home / "shop", *command)
    start(engine="codex", folder="shop/api", worktree="fix-1")
    [run] = until(lambda: engine.starts)
    assert run["cwd"] == str(home / "shop.worktrees/fix-1/api")
    assert git(run["cwd"], "branch", "--show-current").strip() == "fix-1"
    monkeypatch.setattr(launcher, "SESSION_TIMEOUT", 8.0)
    with pytest.raises(UserError, match="'fix-1' already exists"):
        start(engine="codex", folder="shop", worktree="fix-1")
    assert len(engine.starts) == 1 and (home / "shop.worktrees/fix-1/api/cart.py").exists()


def test_a_worktree_is_beside_a_submodule_whatever_its_folders_are_called(engine, home, monkeypatch):
    monkeypatch.setattr(launcher, "SESSION_TIMEOUT", 1.0)
    (home / "cart/two\nlines").mkdir(parents=True)
    cart, shop = repository(home / "cart", {"two\nlines/a": ""}), repository(home / "shop", {"b": ""})
    git(shop, "-c", "protocol.file.allow=always", "submodule", "add", cart)
    start(engine="codex", folder="shop/cart/two\nlines", worktree="fix")
    [run] = until(lambda: engine.starts)
    assert run["cwd"] == str(shop / "cart.worktrees/fix/two\nlines")


def test_the_path_to_decks_own_libraries_reaches_no_agent(engine, tmux, monkeypatch):
    """As in the private install, whose collector starts the tmux server."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    start()
    assert engine.starts[0]["python_path"] is None


@pytest.mark.parametrize("name", ["a\tb", "a\u3000b\x1b[1m\n", "a b "])
def test_a_folder_whose_name_cannot_be_shown_is_resumed_and_compared(engine, home, name):
    folder = repository(home / name, {"cart.py": ""})
    (folder / "mine").write_text("1\n")
    (repository(home / "a b", {"cart.py": ""}) / "other").write_text("1\n")
    Transcript.root(home, "root", time.time() - 60, cwd=str(folder)).prompt().reply()
    assert deck_json("ls")["agents"][0]["cwd"] == str(home / "a b")
    assert "+++ b/mine" in deck("diff", "root", "--git").stdout
    deck("resume", "root")
    assert engine.starts[0]["cwd"] == str(folder)


def test_an_engine_makes_its_own_worktree_unless_it_refuses_to(engine, home):
    repository(home / "shop", {"cart.py": ""})
    start(folder="shop", worktree="one")
    (home / "untrusted").touch()
    start(folder="shop", worktree="two")
    assert [(run["cwd"], run["arguments"][2:]) for run in engine.starts] == [
        (str(home / "shop"), ["--worktree=one"]),
        (str(home / "shop.worktrees/two"), []),
    ]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"engine": "omp"}, "omp was not found on the PATH of your login shell"),
        ({"engine": "hermes"}, "cannot start a session of hermes"),
        ({"folder": "~/gone"}, "~/gone is not a folder"),
        ({"worktree": "fix"}, "needs a git repository"),
        ({"worktree": "-f"}, "a worktree's name"),
        ({"worktree": "a/../b"}, "a worktree's name"),
        ({"worktree": "a" * 65}, "up to 64"),
        ({"worktree": "a" * 64, "name": "n" * 200}, "needs a git repository"),
        ({"name": "n" * 201}, "at most 200 characters"),
        ({"prompt": "é" * (LONGEST_PROMPT // 2) + "."}, "120,001 bytes, and the limit is 120,000"),
        ({"prompt": " !rm x"}, "would be run as a command"),
        ({"prompt": "a\0b"}, "null character"),
        ({"prompt": "!rm x"}, "would be run as a command"),
        ({"mode": Mode.RESUME, "session": "--help"}, "is not an id"),
    ],
)
def test_a_start_that_cannot_work_says_why(engine, fields, reason):
    with pytest.raises(UserError, match=reason):
        start(**fields)
    assert not engine.starts


def test_an_engine_that_fails_at_once_is_quoted_and_leaves_no_window(engine, tmux, home):
    tmux.start(["cat"])
    (home / "fails").touch()
    with pytest.raises(UserError, match=r"claude ended at once: .*No conversation found"):
        start()
    assert SESSION not in tmux("list-sessions")


def install(home, name, script):
    (program := home / "engines" / name).write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o700)


def test_a_release_that_cannot_fork_is_named_as_the_cause(engine, home):
    install(home, "opencode", "echo 'ERROR Unrecognized flag: --fork in command opencode'; exit 1")
    with pytest.raises(UserError, match="forks only in its own terminal"):
        start(engine="opencode", mode=Mode.FORK, session="ses_1")


def test_a_slow_engine_is_waited_for_only_if_a_session_is_sure_to_come(engine, home, monkeypatch):
    install(home, "kilo", "exec cat")
    monkeypatch.setattr(launcher, "SESSION_TIMEOUT", 0.5)
    monkeypatch.setattr(launcher, "SLOW_SESSION_TIMEOUT", 60.0)
    look = Launcher._look

    def late_session(self, window):
        """It shows on the first look that comes after the usual wait."""
        looks.append(time.monotonic())
        started, is_late = look(self, window), len(looks) > 1 and looks[-2] > looks[0] + 0.5
        return replace(started, agent="kilo:late") if started and is_late else started

    monkeypatch.setattr(Launcher, "_look", late_session)
    looks = []
    assert start(engine="kilo", mode=Mode.FORK, session="ses_1").agent == "kilo:late"
    looks = []
    assert describe_start(LOCAL, start(engine="kilo")).endswith("It has no session yet, and so no id.")


def test_without_tmux_it_says_so(engine, home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(home))
        assert "tmux is not installed" in deck("new", "claude", status=1).stderr


def test_a_start_up_file_that_swallows_the_command_is_passed_over(engine, home):
    (home / ".profile").write_text("PATH=$HOME/engines:$PATH\ncase $- in *i*) exit ;; esac\n")
    assert start().agent and len(engine.starts) == 1


def test_a_lone_word_is_not_taken_for_a_subcommand():
    launch = Launch(engine="codex", folder="/", prompt="update")
    assert command_of(launch, description_of("codex"), new_id="") == ["codex", "--", "update "]


async def test_asking_again_after_a_lost_answer_starts_nothing(engine, monkeypatch):
    lost = [True]

    async def ask(self, host, request):
        from deck.control.requests import Outcome

        started = Launcher(request.token, request.launch, Config.load()).start()
        if lost and lost.pop():
            raise Unconfirmed("the connection was cut")
        return Outcome(started=started)

    monkeypatch.setattr(Driver, "ask", ask)
    launch, lifecycle = (
        Launch(engine="claude", folder="~", prompt="Go"),
        Lifecycle(Fleet(), None, read_only=False),
    )
    with pytest.raises(Unconfirmed):
        await lifecycle.start(LOCAL, launch)
    again = await lifecycle.start(LOCAL, launch)
    assert again.repeated and [run["pid"] for run in engine.starts] == [again.terminal.pid]
    assert not (await lifecycle.start(LOCAL, launch)).repeated and len(engine.starts) == 2


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_asking_again_after_deck_was_killed_starts_nothing(engine, home, ending):
    (home / "slow").touch()
    with subprocess.Popen([*DECK, "new", "claude", "--", "Go"]) as first:
        until(lambda: engine.starts)
        first.send_signal(ending)
    (home / "slow").unlink()
    again = json.loads(deck("new", "claude", "--json", "--", "Go").stdout)
    assert [run["pid"] for run in engine.starts] == [again["pid"]]


async def test_equal_requests_at_one_time_each_start_an_agent(engine, monkeypatch):
    both, tokens = asyncio.Barrier(2), set()

    async def ask(self, host, request):
        tokens.add(request.token)
        await both.wait()
        raise UserError("no tmux")

    monkeypatch.setattr(Driver, "ask", ask)
    lifecycle, launch = Lifecycle(Fleet(), None, read_only=False), Launch(engine="claude", folder="~")
    await asyncio.gather(*(lifecycle.start(LOCAL, launch) for _ in range(2)), return_exceptions=True)
    assert len(tokens) == 2


def test_two_decks_that_resume_together_start_one_process(system, engine, home):
    ended(home)
    (home / "slow").touch()
    with ThreadPoolExecutor() as pool:
        tries = [pool.submit(start, mode=Mode.RESUME, session="root") for _ in range(2)]
        [refused] = until(lambda: [one for one in tries if one.done()])
        (home / "slow").unlink()
    assert "may have it open already" in str(refused.exception())
    assert len(engine.starts) == 1
    with pytest.raises(UserError, match="it is still running"):
        start(mode=Mode.RESUME, session="root")


def test_only_a_process_that_shares_the_engines_folder_can_have_the_session(engine, home, tmp_path):
    ended(home)
    (elsewhere := tmp_path / "sandbox").mkdir()
    (elsewhere / "slow").touch()

    @contextmanager
    def starting(**variables):
        logged = elsewhere / "starts.jsonl"
        logged.unlink(missing_ok=True)
        command = [home / "engines/claude", "--resume", "root"]
        with subprocess.Popen(
            command, env={"HOME": str(elsewhere), **variables}, stdin=subprocess.DEVNULL
        ) as process:
            try:
                until(logged.exists)
                yield
            finally:
                process.kill()

    with starting(CLAUDE_CONFIG_DIR=str(home / ".claude")), pytest.raises(UserError, match="open already"):
        start(mode=Mode.RESUME, session="root")
    with starting():
        start(mode=Mode.RESUME, session="root")
    assert len(engine.starts) == 1


def test_a_fork_that_has_not_shown_its_session_may_have_any_but_its_original(engine, home, monkeypatch):
    monkeypatch.setattr(launcher, "SESSION_TIMEOUT", 1.0)
    (home / "slow").touch()
    start(mode=Mode.FORK, session="root")
    until(lambda: engine.starts)
    with pytest.raises(UserError, match="may have it open already"):
        start(mode=Mode.RESUME, session="copy")
    start(mode=Mode.RESUME, session="root")
    until(lambda: len(engine.starts) == 2)


def test_a_living_session_can_be_forked(engine, tmux, home):
    tmux.agent(home)
    assert "still running" in deck("resume", "root", status=1).stderr
    fork = deck("resume", "root", "--fork", "-", stdin="Again").stdout.strip().removeprefix("claude:")
    [run] = engine.starts
    assert run["arguments"] == ["--fork-session", "--resume", "root", "--session-id", fork]
    assert run["stdin"] == "Again"


@pytest.mark.parametrize("arguments", [("new", "claude"), ("resume", "root"), ("stop", "root", "--yes")])
def test_read_only_does_nothing(engine, home, arguments):
    ended(home)
    assert "read-only" in deck(*arguments, "--read-only", status=1).stderr
    assert not engine.starts

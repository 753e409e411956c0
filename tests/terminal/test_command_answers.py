"""Gemini CLI, Qwen Code and Copilot CLI are answered only where the dialog shows the very command."""

import time

import pytest

from deck.config.file import Config
from deck.model.prompts import ALLOW, DENY, Answer
from deck.model.status import PromptKind
from deck.sources.live.answers import OpenCall, PromptRef
from deck.sources.live.terminal import ESCAPE, Unproven
from deck.sources.registry import load_source
from tests.support import copilot, gemini, qwen
from tests.support.processes import Process, Processes
from tests.support.watching import Watching
from tests.terminal.test_screens import screen

ENGINES = ["gemini", "qwen", "copilot"]


def dialog(engine, command):
    if engine == "qwen":
        rows = "  ? Shell it", "", f"     {command}", "", "   Allow execution of: 'make'?", ""
        return screen(*rows, "   › 1. Allow always", "     2. Yes, allow once", title="✳ Qwen - shop")
    asked = {
        "gemini": ("Allow execution of [Shell]?", "● 1. Allow for this session", "  2. Allow once"),
        "copilot": ("Do you want to run this command?", "❯ 1. Yes, always", "  2. Yes"),
    }
    return screen("╭──╮", *(f"│ {row} │" for row in ("╭─╮", f"│ {command} │", "╰─╯", *asked[engine])), "╰──╯")


class Pane:
    def __init__(self, shown):
        self.shown, self.keys = shown, []

    def look(self):
        return self.shown

    def wait_for(self, read):
        return read(self.shown)

    def press(self, keys, rows):
        assert set(rows) <= set(self.shown.rows)
        self.keys.append(keys)


def asking(home, engine, *, command="make", shown="make", has_twin=False):
    module = {"gemini": gemini, "qwen": qwen, "copilot": copilot}[engine]
    chat = module.Chat.root(home).prompt()
    chat.call("bash" if engine == "copilot" else "run_shell_command", {"command": command})
    held = [chat.hold()] if engine == "copilot" else []
    processes = Processes({42: Process([engine], gemini.START, cwd=gemini.CWD, open_files=held)})
    if engine == "qwen":
        chat.pid_file()
    source = load_source(engine, Config.load())
    agent, origin = Watching(type(source), processes=processes).look()["root"], str(chat.path)
    ref = PromptRef(
        id="p", kind=PromptKind.PERMISSION, engine=engine, agent=agent.id, owner=agent.id, origin=origin,
        terminal=processes.terminal(42), call=agent.tool, rivals=(OpenCall(origin, agent.tool),) * has_twin,
    )  # fmt: skip
    return chat, source.description.answerer()(source, processes, ref, Pane(dialog(engine, shown)))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("choice", "key"), [(ALLOW, b"2"), (DENY, ESCAPE)])
def test_a_key_goes_by_its_label_and_the_transcript_says_what_came_of_it(home, engine, choice, key):
    chat, answerer = asking(home, engine)
    prompt = answerer.offer(answerer.describe())
    answerer.send(prompt, Answer(choice))
    assert (prompt.command, answerer.channel.keys) == ("make", [key])
    assert answerer.proof(prompt, Answer(choice)) == ""
    chat.result()
    if choice == ALLOW:
        assert "was run" in answerer.proof(prompt, Answer(choice))
    else:
        with pytest.raises(Unproven, match="another answer"):
            answerer.proof(prompt, Answer(choice))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "doubt", [{"shown": "rm x; make"}, {"has_twin": True}, {"command": "make\nall", "shown": "make all"}]
)
def test_nothing_is_offered_where_the_dialog_may_be_for_another_command(home, engine, doubt):
    _, answerer = asking(home, engine, **doubt)
    with pytest.raises(Unproven):
        answerer.offer(answerer.describe())


@pytest.mark.parametrize("engine", ENGINES)
def test_no_key_is_pressed_for_a_call_that_has_returned(home, engine):
    chat, answerer = asking(home, engine)
    prompt = answerer.offer(answerer.describe())
    chat.result()
    with pytest.raises(Unproven, match="has gone"):
        answerer.send(prompt, Answer(ALLOW))


@pytest.mark.parametrize(
    ("arguments", "fields", "proves"),
    [
        (["bash", "-c", "make"], {}, True),
        (["bash", "-c", "source setup && eval 'make' < /dev/null && pwd -P"], {}, True),
        (["bash", "-c", "(\n  trap x EXIT\nmake\n)"], {}, True),
        (["make"], {}, True),
        (["bash", "-c", "cmake"], {}, False),
        (["bash", "-c", "make clean"], {}, False),
        (["make"], {"started": gemini.START}, False),
        (["make"], {"parent": 1}, False),
    ],
)
def test_only_its_own_new_process_proves_that_a_silent_command_was_allowed(home, arguments, fields, proves):
    _, answerer = asking(home, "qwen")
    prompt = answerer.offer(answerer.describe())
    answerer.channel.shown = screen("The prompt has closed")
    answerer.processes[50] = Process(arguments, **{"started": time.time(), "parent": 42, **fields})
    assert bool(answerer.proof(prompt, Answer(ALLOW))) is proves
    assert not answerer.proof(prompt, Answer(DENY))

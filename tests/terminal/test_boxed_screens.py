"""What the screens of Gemini CLI, Qwen Code and Copilot CLI prove about where keys would go."""

import pytest

from deck.control.keyboard import check_box
from deck.sources.live.terminal import Target, Unproven
from tests.support import copilot, gemini
from tests.support.processes import Process, Processes
from tests.terminal.test_screens import engine_terminal, ruled, screen

HINT = "Type your message or @path/to/file"


def blocked(*rows, title=""):
    """Gemini draws a prompt that was sent just as it draws its box."""
    return screen("▄" * 40, " > Earlier", "▀" * 40, "▄" * 40, *rows, "▀" * 40, " ~/shop", title=title)


@pytest.mark.parametrize(
    ("engine", "shown", "text"),
    [
        ("gemini", blocked(f" > ▮  {HINT}"), ""),
        ("gemini", blocked(" * one", "   two▮"), "one two"),
        ("gemini", blocked(" > [Pasted Text: 41 lines]▮"), "Long"),
        ("qwen", ruled(f"> ▮  {HINT}"), ""),
        ("qwen", ruled("* [Pasted Content 80 chars]▮ \u200b"), "Long"),
        ("copilot", ruled("❯ ▮"), ""),
        ("copilot", ruled("❯ [Paste #1 - 40 lines]▮"), "Long"),
    ],
)
def test_a_box_is_proven_to_hold_just_the_text(engine, shown, text):
    check_box(text, engine_terminal(engine), shown, "")
    with pytest.raises(Unproven):
        check_box("" if text else "Other", engine_terminal(engine), shown, "")


@pytest.mark.parametrize(
    ("engine", "shown"),
    [
        ("gemini", blocked(" ! ▮  Type your shell command")),
        ("gemini", blocked(f" > ▮  {HINT}", title="✋  Action Required (shop)")),
        ("gemini", screen("▄" * 40, " > Earlier", "▀" * 40, "│ ● 1. Allow once", "▮")),
        ("qwen", ruled(f"! ▮  {HINT}")),
        ("qwen", ruled(f"> ▮  {HINT}", title="✳\ufe0e Qwen - shop")),
        ("copilot", ruled("! ▮Execute shell command")),
        ("copilot", screen("│ ❯ 1. Yes", "│   2. No")),
    ],
)
def test_a_prompt_or_shell_mode_takes_no_text(engine, shown):
    with pytest.raises(Unproven):
        engine_terminal(engine).input_box(shown)


def test_gemini_cannot_prove_which_of_two_sessions_it_shows(home):
    processes = Processes({7: Process(["gemini"], gemini.START, cwd=gemini.CWD)})
    gemini.Chat.root(home, "one").prompt()
    assert (
        engine_terminal("gemini", processes).conversation(Target("gemini:one", processes.terminal(7))) == ""
    )
    gemini.Chat.root(home, "two").prompt()
    for agent in ("gemini:one", "gemini:two"):
        with pytest.raises(Unproven):
            engine_terminal("gemini", processes).conversation(Target(agent, processes.terminal(7)))


def test_copilots_title_tells_the_sessions_of_one_process_apart(home):
    held = [copilot.Chat.root(home, id).name(f"Fix {id}").hold() for id in ("one", "two")]
    processes = Processes({42: Process(["copilot"], open_files=held)})
    terminal = engine_terminal("copilot", processes)
    name = terminal.conversation(Target("copilot:one", processes.terminal(42)))
    check_box("", terminal, ruled("❯ ▮", title="Fix one - GitHub Copilot"), name)
    with pytest.raises(Unproven, match="another conversation"):
        check_box("", terminal, ruled("❯ ▮", title="Fix two - GitHub Copilot"), name)

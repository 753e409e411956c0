"""Escapes, markup, links and megabytes stay text, wherever an agent can put them."""

import os
import time

import pytest

from deck.model.bodies import Hunk, Patch
from deck.model.prompts import Prompt
from deck.model.status import PromptKind
from deck.present.prompts import prompt_text
from deck.widgets.kit.code import folded, text_of
from deck.widgets.kit.diff import diff_lines
from deck.widgets.kit.line import Span, width_of
from deck.widgets.kit.markdown import markdown_lines
from tests.support.claude import Transcript
from tests.support.git import git, repository
from tests.support.running import deck
from tests.support.screens import EmulatedTerminal, live_screen
from tests.support.work import edit, write

ESCAPES = "\x1b]52;c;QUFB\x07\x1b]8;;http://evil.test\x1b\\\x1b[2J\x9b2J\u202e\r\x08"
HOSTILE = f"[/][@click=app.quit]ink{ESCAPES}[a](http://evil.test) <b> &#27;]52;c;QUFB&#7;&#x202e; {{0}} %s"
# What the terminal would receive if any of it were obeyed.
OBEYED = ("\x1b]52", "\x1b]8;", "\x9b", "\u202e", "\x08")


@pytest.fixture
def hostile(home):
    folder = home / "[b]ink $(x) %s"
    repository(folder, {"cart.py": "x"})
    (folder / f"new{ESCAPES}".replace("/", "|")).write_text(HOSTILE)
    git(folder, "checkout", "-b", "ink\u202e\x9b")
    root = Transcript.root(home, "root", time.time() - 200, cwd=str(folder), gitBranch=HOSTILE)
    root.prompt(HOSTILE).write("custom-title", customTitle=HOSTILE)
    root.respond({"type": "thinking", "thinking": HOSTILE}, None, model=HOSTILE)
    edit(root, HOSTILE, f"-{HOSTILE}", f"+{HOSTILE}!")
    write(root, f"{HOSTILE}.py", HOSTILE)
    root.result(root.call("TodoWrite", {"todos": [{"content": HOSTILE, "status": "pending"}]}))
    commit = root.call("Bash", {"command": f"git commit -m '{HOSTILE}'"})
    root.result(commit, f"[main 1a2b3c4] {HOSTILE}\n 1 file changed")
    root.result(root.call(HOSTILE, {HOSTILE: HOSTILE}), HOSTILE, error=True)
    child = root.spawn("a1", HOSTILE, kind=HOSTILE).reply(HOSTILE)
    blocks = ("# {}", "> {}", "- {}", "```{0}\n{0}\n```", "| {0} |\n|-|\n| {0} |", "![{0}](<{0}>)", "{}?")
    root.collect(child, HOSTILE).reply("\n\n".join(block.format(HOSTILE) for block in blocks))
    asker = Transcript.root(home, "asker", time.time() - 100, cwd=str(folder)).prompt(HOSTILE)
    question = {
        "question": HOSTILE,
        "header": HOSTILE,
        "options": [{"label": HOSTILE, "description": HOSTILE}],
    }
    asker.call("AskUserQuestion", {"questions": [question]})
    asker.run_as(os.getpid(), "waiting")
    return root


COMMANDS = [
    *("inbox", "show root", "diff root", "diff root --git", "search ink", "search file:ink"),
    *("usage --by model", "forget root --yes"),
]
# The keys that lead to a screen, and a word that shows when it is drawn.
SCREENS = {
    "p": "1a2b3c4",
    "v": "%s!",
    "V": "new␛",
    "\r": "TodoWrite",
    "T": "ink",
    "\x06ink": "reply",
    "7": "NEEDS YOU",
    "8": "ink",
    "2": "turn 1",
    "3": "tokens",
    "4": "zoom",
    "5": "SPAWN",
    "6": "Bottlenecks",
    "d": "started",
    "Y": "Copy what of",
    "F": "ink",
    "\x0e": "New agent",
}


@pytest.mark.parametrize("text", ["a" + "\u0301" * 999, "\u0301" * 999, "語\u0301 " * 333, "ab " * 333])
def test_folding_loses_no_character(text):
    rows = folded([Span(text[:30], "bold"), Span(text[30:])], 20)
    assert "".join(map(text_of, rows)) == text
    assert max(map(width_of, rows)) <= 20


@pytest.mark.parametrize("character", ["x", "\u0301"])
def test_a_megabyte_line_of_a_diff_is_cut_and_says_so(character):
    lines = diff_lines([Patch("a.py", (Hunk(("+" + character * 1_000_000,), 1, 1),))], 80, folds=5)
    assert len(lines) == 5 and "1,000,000 characters in all" in text_of(lines[-1])


@pytest.mark.parametrize(
    "text",
    [
        "| a | b |\n|-|-|\n| `x || y` | wipe it |",
        "> a | b\n> -|-\n> x | y | wipe it",
        '[a](http://b.test "wipe it")',
        "```sh wipe it\nls\n```",
        "[//]: # (wipe it)",
        "<!-- wipe it -->",
    ],
)
def test_markdown_hides_no_words(text):
    assert "wipe it" in "".join(map(text_of, markdown_lines(text, 80)))


def test_a_sound_table_is_still_a_table():
    assert "|-" not in "".join(map(text_of, markdown_lines("| a | b |\n|-|-|\nx \\| y | z\n| 1 |", 80)))


def test_a_prompt_in_plain_text_says_when_its_change_is_partial():
    prompt = Prompt(id="1", kind=PromptKind.PERMISSION, patches=(Patch("a.py", (), partial=True),))
    assert "not all of this change is shown" in prompt_text(prompt)


def obeyed(output):
    return [one for one in OBEYED if one in output]


@pytest.mark.parametrize("command", COMMANDS)
def test_no_command_passes_an_escape_on(hostile, command):
    done = deck(*command.split())
    assert "ink␛" in done.stdout + done.stderr
    assert not obeyed(done.stdout + done.stderr)


async def test_no_screen_passes_an_escape_on(hostile, monkeypatch):
    written, show = [], EmulatedTerminal.write
    monkeypatch.setattr(
        EmulatedTerminal, "write", lambda self, data: (written.append(data), show(self, data))
    )
    async with live_screen(size=(200, 90)) as screen:
        await screen.until(lambda: screen.state.frame.get("claude:root"))
        for keys, word in SCREENS.items():
            await screen.press("escape", "escape", "1")
            screen.state.selected = "claude:root"
            await screen.send(keys)
            await screen.shows(word)
            assert not obeyed("".join(written)), keys


async def test_every_screen_takes_a_megabyte_in_a_reply_a_path_a_branch_and_a_diff(home):
    huge = "語x " * 200_000
    root = Transcript.root(home, "root", time.time() - 200, cwd=f"/work/{huge}", gitBranch=huge)
    edit(root.prompt(f"Begin {huge}"), f"/work/{huge}.py", f"-{huge}", f"+{huge}!").reply(f"Ended {huge}")
    screens = {"p": "Ended", "v": "characters in all", "\r": "語x", "d": "proven", "\x0e": "New agent"}
    screens |= {"2": "turn 1", "3": "Begin", "4": "zoom", "5": "PROMPT", "7": "Ended", "\x06ended": "1 agent"}
    async with live_screen() as screen:
        await screen.shows("Begin")
        for keys, word in screens.items():
            await screen.press("escape", "escape", "1")
            await screen.send(keys)
            await screen.shows(word)

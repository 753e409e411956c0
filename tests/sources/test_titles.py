import pytest

from deck.model import events as e
from deck.sources.parser import Output
from deck.sources.recorder import recorder_for

TASK = "Sort the invoices"


def title_after(*prompts):
    recorder = recorder_for("x:1", out := Output({}))
    for prompt in prompts:
        recorder.prompt(prompt)
    labels = [event.text for event in out.events if type(event) is e.Label]
    return labels[-1] if labels else None


@pytest.mark.parametrize(
    "prompt",
    [
        f"# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\n{TASK}\n",
        f"\n# Files mentioned by the user:\n\n## a.png: /tmp/a.png\n\n## My request for Codex:\n{TASK}",
        f'<skill name="neat" location="/s">\n{"Be neat. " * 200}</skill>\n\n{TASK}',
        f'<file name="/a.py">\nx = 1\n</file>\n{TASK}',
        f"<ide_opened_file>a.py</ide_opened_file>\n<system-reminder>Hush</system-reminder>{TASK}",
        f"{TASK}\n<environment_details>a.py</environment_details>",
        f"<user_info>Linux</user_info><user_query>\n{TASK}\n</user_query>",
        f"[image]\n[Image #1] {TASK}",
        f"<image name=[Image #1]></image>{TASK}",
        f"[$neat](/skills/neat/SKILL.md) {TASK}",
        f"Base directory for this skill: /s\n\nBe neat.\n\nARGUMENTS: {TASK}",
        f"Implement the following plan:\n\n# Plan: {TASK}\n\n## Context\nThey are mixed up.",
        f"PLEASE IMPLEMENT THIS PLAN:\n# {TASK}\n1. Read them.",
    ],
)
def test_a_title_is_the_users_own_words(prompt):
    assert title_after(prompt, "And then the receipts") == TASK


@pytest.mark.parametrize(
    "prompt",
    ["<div>x</div> is not centred", "<my-button> never renders", "ls hangs on NFS", "修复", "Deploy"],
)
def test_words_that_only_resemble_boilerplate_stay(prompt):
    assert title_after(prompt, TASK) == prompt


@pytest.mark.parametrize(
    "prompt", ["ls", "ls -la src/", "git status", "Hi there!", "yes please", "/init", "?"]
)
def test_a_throwaway_holds_only_until_something_better(prompt):
    assert title_after(prompt, "ok") == prompt
    assert title_after(prompt, "ok", TASK, "Now the receipts") == TASK


def test_with_no_words_a_skill_or_an_image_stands_in():
    assert title_after('<skill name="neat">Be neat.</skill>') == "/neat"
    assert title_after("[image]") == "(image)"
    assert title_after("[image]", TASK) == TASK
    assert title_after("<ide_selection>a.py</ide_selection>") is None

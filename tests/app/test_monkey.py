"""Random keys, clicks and sizes break nothing. MONKEY_SEEDS says how many runs each test makes."""

import os
import random
import time
from contextlib import nullcontext
from unittest.mock import AsyncMock

import pytest
from msgspec import json

from deck.app.controllers.alerts import Alerts
from deck.app.controllers.feeds.shared_marks import SharedMarks
from deck.app.controllers.limits import Limits
from deck.app.controllers.preferences import Preferences
from deck.control.requests import PlanStop, ReadPrompt, Request
from deck.hosts.rpc import Rpc
from deck.model.bodies import Hunk, Patch
from deck.model.problems import UserError
from deck.model.prompts import ALLOW, ALWAYS, DENY, Option, Question
from deck.model.status import PromptKind
from deck.widgets import input_times
from deck.widgets.actions import GROUPS
from tests.support.claude import Transcript
from tests.support.prompts import Desk
from tests.support.screens import NARROW, WIDE, click_at, live_screen, mouse, scene_screen
from tests.support.work import edit, write

# From the table of actions, so that a new key is pressed as soon as it exists.
ACTIONS = [action for group in GROUPS.values() for action in group]
KEYS = [
    *sorted({key for action in ACTIONS for key in action.keys.split()} - {"ctrl+z"}),
    *("enter", "enter", "escape", "escape", "escape", "backspace", "shift+tab", "ctrl+s", "語"),
]
SEQUENCES = ["\x1b[200~pasted\rtext\x1b[201~", "\x1b[O", "\x1b[I"]  # a paste, and the focus lost and regained
# Ways into screens that chance alone would seldom reach.
OPENINGS = [
    "7",
    "8",
    "p",
    "v",
    "vjjc",
    "vjjcWhy\rC",
    "V",
    "\r",
    "\x06cart",
    "\x0e",
    "*j*X",
    "T",
    "Y",
    "%",
    "F",
]

seeds = pytest.mark.parametrize("seed", range(int(os.environ.get("MONKEY_SEEDS", 2))))


def gesture(chance, size):
    def somewhere():
        return chance.randrange(size[0]), chance.choice([chance.randrange(size[1]), size[1] - 2])

    here, there = somewhere(), somewhere()
    drag = mouse(*here) + mouse(*there, 32) + mouse(*there, release=True)
    wheel = mouse(*here, chance.choice([64, 65]))
    halves = [mouse(*here, chance.choice([0, 2])), mouse(*here, release=True), mouse(*here, 35)]
    return chance.choice([click_at(*here), click_at(*here) * 2, drag, wheel, chance.choice(halves)])


async def monkey(screen, seed, monkeypatch, openings=OPENINGS):
    chance, size = random.Random(seed), WIDE
    monkeypatch.setattr(screen.app, "exit", lambda *_, **__: None)
    monkeypatch.setattr(screen.app, "action_suspend_process", lambda: None)
    monkeypatch.setattr(screen.app, "suspend", nullcontext)  # there is no terminal to hand over
    monkeypatch.setattr("deck.app.controllers.attach.take_over", AsyncMock(return_value=0))
    for _ in range(30):
        if chance.random() < 0.1:
            screen.terminal.resize(size := chance.choice([WIDE, NARROW, (80, 24), (8, 3)]))
        if chance.random() < 0.4:
            await screen.press("escape", "escape", "L")
            await screen.send(chance.choice(openings))
        count = chance.randint(1, 8)
        if chance.random() < 0.7:
            await screen.press(*chance.choices(KEYS, k=count))
        else:
            inputs = [*SEQUENCES, *(gesture(chance, size) for _ in range(9))]
            await screen.send("".join(chance.choices(inputs, k=count)))
    screen.terminal.resize(WIDE)
    await screen.press(*["escape"] * 5, "1", "?", "g")
    await screen.shows("Next agent that needs you")


@seeds
async def test_in_a_replay(seed, monkeypatch):
    async with scene_screen("demo", 40) as screen:
        await monkey(screen, seed, monkeypatch)


@seeds
async def test_at_prompts_none_is_answered_twice(seed, monkeypatch):
    for name in ("SETTLE", "USUAL_DELAY", "LONGEST_DELAY"):
        monkeypatch.setattr(input_times, name, 0.0)
    desk, options = Desk(), tuple(map(Option, "ABCDEF"))
    questions = (Question("Which?", options, own_words=True), Question("And?", options, multiple=True))
    for n in range(4):
        desk.ask(
            f"run {n}",
            command="make\n" * 30 * n,
            choices=(ALLOW, ALWAYS, DENY),
            rule="make",
            takes_reason=True,
        )
        desk.ask(f"edit {n}", patches=(Patch("cart.py", (Hunk(("-a", "+b"), 1, 1),)),))
        desk.ask(f"ask {n}", PromptKind.QUESTION, questions=questions)
        desk.ask(f"plan {n}", PromptKind.PLAN, plan="# Cache")
        desk.finish(f"done {n}")
    async with desk.screen(size=WIDE) as screen:
        await monkey(
            screen, seed, monkeypatch, [f"7n{keys}" for keys in ("y", "x", "sNo\r", "\x19", "i", "Io")]
        )
    answered = [label for label, _ in desk.answers]
    assert len(answered) == len(set(answered))


@seeds
async def test_on_live_history_a_read_only_deck_asks_no_host_to_act(seed, home, monkeypatch):
    requests, read_only = [], seed % 2 == 1

    async def act(self, payload):
        requests.append(json.decode(payload, type=Request))
        raise UserError("nothing is started here")

    monkeypatch.setattr(Rpc, "act", act)
    monkeypatch.setenv("SHELL", "/bin/false")  # or the monkey would type into a shell
    for name, age in (("new", 100), ("older", 5000), ("old", 3 * 86_400)):
        root = Transcript.root(home, name, time.time() - age, cwd=str(home)).prompt("Fix the cart")
        edit(root, "cart.py", " a", "-b", "+c").reply("Shall I go on?").prompt("Yes")
        child = write(root.spawn(f"{name}-child"), "notes.md", "cart\n" * 90).reply()
        root.collect(child).reply("# Done\n\n| a | b |\n|-|-|\n| 1 | 2 |")
    async with live_screen(Preferences, SharedMarks, Limits, Alerts, read_only=read_only) as screen:
        await screen.shows("Fix the cart")
        await monkey(screen, seed, monkeypatch)
    assert not read_only or all(isinstance(one, ReadPrompt | PlanStop) for one in requests)

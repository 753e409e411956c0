"""Answering prompts from the screen, and never the wrong one."""

import time

import pytest
from textual import events

from deck.model.bodies import Hunk, Patch
from deck.model.problems import UserError
from deck.model.prompts import ALLOW, ALWAYS, DENY, Option, Question, Unconfirmed
from deck.model.status import PromptKind
from deck.widgets import input_times
from tests.support import prompts
from tests.support.prompts import Desk, pause
from tests.support.screens import NARROW

COMMAND = "rm -rf build && docker compose run --rm api alembic upgrade head --sql > /tmp/migration.sql"
EDIT = (" id = Column(Integer)", "-total = Column(Float)", "+total = Column(Numeric(10, 2), nullable=False)")
SIZES = tuple(map(Option, ("Small", "Medium", "Large", "Huge", "Vast")))


def squeezed(text):
    return "".join(text.replace("┆", "").split())


@pytest.fixture
def quick(monkeypatch):
    """For tests that are not about these times."""
    for module in (input_times, prompts):
        monkeypatch.setattr(module, "SETTLE", 0.01)
        monkeypatch.setattr(module, "USUAL_DELAY", 0.0)
    monkeypatch.setattr(input_times, "LONGEST_DELAY", 0.0)


@pytest.mark.parametrize("size", [(80, 24), NARROW])
async def test_six_mixed_prompts_take_seven_keys_and_each_is_shown_whole(size):
    desk = Desk()
    desk.ask("one", command=COMMAND, folder="/work/shop")
    desk.ask("two", patches=(Patch("db/schema.py", (Hunk(EDIT, 12, 12),)),))
    desk.ask("three", command="cat <<END\n  two lines\nEND")
    desk.ask("four", PromptKind.QUESTION, questions=(Question("Which size?", SIZES[:3]),))
    desk.ask("five", PromptKind.PLAN, plan="# Cache\n\n1. Add Redis\n2. Measure it")
    desk.ask("six", PromptKind.TRUST, folder="/work/new")
    steps = [
        ("y", [COMMAND, "/work/shop"]),
        ("y", ["db/schema.py", *EDIT]),
        ("x", ["cat <<END two lines END"]),
        ("o", ["Which size?", "i Small o Medium b Large"]),
        ("y", ["Cache", "Add Redis", "Measure it"]),
        ("y", ["/work/new"]),
    ]
    async with desk.screen(size=size) as screen:
        await screen.press("7")
        for number, (key, whole) in enumerate(steps, 1):
            wanted = [squeezed(text) for text in ("I need this first.", *whole)]
            await screen.until(lambda wanted=wanted: all(text in squeezed(screen.text) for text in wanted))
            await pause(screen)
            await screen.press(key)
            await screen.until(lambda number=number: len(desk.answers) == number)
        await screen.shows("Nothing waits for you.")
    assert desk.answers == [
        ("one", "allow"), ("two", "allow"), ("three", "deny"), ("four", "Medium"), ("five", "allow"),
        ("six", "allow"),
    ]  # fmt: skip


def two_commands(**fields):
    desk = Desk(view="inbox", **fields)
    desk.ask("one", command="make one", takes_reason=True, choices=(ALLOW, ALWAYS, DENY), rule="Bash(make *)")
    desk.ask("two", command="make two")
    return desk


async def press_at(screen, key, t):
    event = events.Key(key, key).set_sender(screen.app)
    event.time = t
    screen.app.post_message(event)
    await screen.settle()


@pytest.mark.parametrize("delay", [0.25, 0.66, 1.5])
async def test_a_held_key_answers_once(delay):
    desk = two_commands()
    async with desk.screen() as screen:
        await screen.shows("make one", "y allow")
        await pause(screen)
        await press_at(screen, "y", began := time.monotonic())
        await screen.shows("make two", "y allow")
        began = max(began, time.monotonic() - delay)
        for repeat in range(4):
            event = events.Key("y", "y").set_sender(screen.app)
            event.time = began + delay + repeat / 30
            screen.app.post_message(event)
        await screen.shows("a held key answers once")
        await pause(screen)
        assert desk.answers == [("one", "allow")]


async def test_a_key_typed_ahead_does_not_answer_a_prompt_that_was_not_yet_shown(quick):
    desk = two_commands()
    async with desk.screen() as screen:
        await screen.shows("make one", "y allow")
        await pause(screen)
        await screen.press("x", "y")
        await screen.shows("make two")
        assert desk.answers == [("one", "deny")]


@pytest.mark.parametrize("change", ["answered elsewhere", "asks again"])
async def test_a_key_just_after_the_item_changed_by_itself_is_ignored(change):
    desk = two_commands()
    async with desk.screen() as screen:
        await screen.shows("make one", "y allow")
        await pause(screen)
        before = time.monotonic()
        desk.resume("one") if change == "answered elsewhere" else desk.ask("one", command="make two")
        await screen.shows("make two", "y allow")
        desk.state.prompts[desk.state.inbox.item_of(desk.state.selected).id].shown_at = before
        await press_at(screen, "y", before + 0.3)
        await screen.shows("just changed")
        assert desk.answers == []


@pytest.mark.parametrize("size", [(80, 24), NARROW, (140, 20)])
async def test_a_long_prompt_cannot_be_allowed_until_every_line_was_shown(size, quick):
    desk, lines = Desk(view="inbox"), [f"echo step-{number}-" for number in range(50)]
    desk.ask("long", command="\n".join(lines))
    async with desk.screen(size=size) as screen:
        await screen.shows("J read on", "x deny")
        await pause(screen)
        await screen.press("y")
        await screen.shows("Read the whole prompt first")
        shown = screen.text
        while "y allow" not in screen.text:
            await screen.press("J")
            shown += screen.text
        assert [line for line in lines if line not in shown] == desk.answers == []
        await screen.press("y")
        await screen.until(lambda: desk.answers == [("long", "allow")])


async def test_a_very_long_line_of_a_diff_is_not_cut_and_a_partial_change_cannot_be_allowed(quick):
    desk = Desk(view="inbox")
    desk.ask("wide", patches=(Patch("a.txt", (Hunk(("+" + "x " * 900 + "THE-END",)),)),))
    desk.ask("binary", patches=(Patch("logo.png", (), partial=True),))
    async with desk.screen(size=(34, 90)) as screen:
        await screen.until(lambda: "THE-END" in squeezed(screen.text))
        await screen.press("j")
        await screen.shows("logo.png", "x deny", "a its terminal")
        await screen.press("y")
        assert desk.answers == []


async def test_always_shows_its_rule_and_asks_again(quick):
    desk = two_commands()
    async with desk.screen() as screen:
        await screen.shows("ctrl+y always")
        await pause(screen)
        await screen.press("ctrl+y")
        await screen.shows("Bash(make *)")
        await screen.press("n")
        assert desk.answers == []
        await screen.press("ctrl+y", "y")
        await screen.shows("make two")
        assert desk.answers == [("one", "always")]


@pytest.mark.parametrize("gone", [False, True])
async def test_a_reason_goes_to_the_prompt_that_it_was_begun_for(gone, quick):
    desk = two_commands()
    async with desk.screen() as screen:
        await screen.shows("s say why not")
        await pause(screen)
        await screen.press("s", *"not yet")
        if gone:
            desk.ask("one", command="make three")
            await screen.shows("make three")
        await screen.press("enter")
        await screen.shows("that prompt has gone" if gone else "make two")
        assert desk.answers == ([] if gone else [("one", "deny: not yet")])


async def test_several_questions_a_multiple_choice_and_own_words(quick):
    desk = Desk(view="inbox")
    questions = (
        Question("Which size?", SIZES),
        Question("Which extras?", (Option("Tax"), Option("Post"), Option("Wrap")), multiple=True),
        Question("Which name?", (Option("Shop"),), own_words=True),
    )
    desk.ask("form", PromptKind.QUESTION, questions=questions)
    async with desk.screen() as screen:
        await screen.shows("1 of 3")
        await pause(screen)
        for key, then in (
            ("o", "2 of 3"), ("escape", "1 of 3"), ("I", "i Vast"), ("i", "2 of 3"), ("i", "[x] Tax"),
            ("b", "[x] Wrap"), ("enter", "3 of 3"), ("s", "Answer"),
        ):  # fmt: skip
            await screen.press(key)
            await screen.shows(then)
        await screen.press(*"Store", "enter")
        await screen.until(lambda: desk.answers == [("form", "Vast; Tax, Wrap; Store")])


@pytest.mark.parametrize(
    ("failure", "tries"), [(UserError("someone is typing"), 2), (Unconfirmed("no proof"), 1)]
)
async def test_an_answer_that_may_have_left_is_never_sent_again(failure, tries, quick):
    desk = Desk(view="inbox")
    desk.ask("one", command="make one")
    desk.failure = failure
    async with desk.screen() as screen:
        await screen.shows("y allow")
        await pause(screen)
        await screen.press("y")
        await screen.shows(str(failure))
        await screen.press("y")
        assert len(desk.answers) == tries


async def test_keys_are_absent_until_there_is_a_safe_way(quick):
    desk = Desk(view="inbox")
    desk.ask("one", command="make one", unanswerable="it holds a draft")
    async with desk.screen() as screen:
        await screen.shows("make one", "It holds a draft.", "a its terminal")
        await screen.press("y")
        assert "allow" not in screen.text and desk.answers == []
        desk.asked["one"]["unanswerable"] = ""
        await screen.shows("y allow")


@pytest.mark.parametrize("where", ["read-only", "past", "replay", "behind the help", "in Waves"])
async def test_nothing_acts(where, quick):
    span = (time.time() - 400, time.time()) if where == "replay" else None
    desk = two_commands(read_only=where == "read-only", span=span)
    async with desk.screen() as screen:
        await screen.shows("NEEDS YOU" if span else "make one")
        await screen.press(*{"past": ",", "behind the help": "?", "in Waves": "2"}.get(where, ""))
        await pause(screen)
        await screen.press("y", "x", "ctrl+y", "y")
        assert desk.answers == []
        assert "y allow" not in screen.text or where == "behind the help"  # which lists that key

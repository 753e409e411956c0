"""A small screen on which several agents ask at once."""

from functools import partial

import pytest

from deck.model import events as e
from deck.model.status import PromptKind, Status
from tests.support.prompts import Desk
from tests.support.screens import NARROW

SCRIPT = "\n".join(f"echo step {number}" for number in range(8))
PLAN = "# Cache pages " + "Add a `cache.py` with a **TTL**. " * 6


def block(desk, name, summary, *, asks=PromptKind.PERMISSION, command="make", **call):
    desk.asked[name] = {"kind": asks, "command": command, "choices": ("allow", "deny")}
    desk.add(
        name,
        partial(e.Profile, role=e.Role.MAIN, cwd="/srv/shop"),
        partial(e.ToolCall, key=len(desk.asked), name="Tool", summary=summary, **call),
        partial(e.StatusChange, status=Status.BLOCKED, why="a prompt", asks=asks),
    )


def refuse(desk, name):
    desk.finish(name)
    refusal = partial(e.Refusal, by="rule", what="curl", why="No network.")
    desk.add(name, *[e.Request] * 200, refusal)  # each takes a second, which makes the refusal recent


def busy_desk():
    desk = Desk()
    block(desk, "Build", "make all " * 20, command=SCRIPT, kind=e.ToolKind.SHELL)
    block(desk, "Docs", "/srv/shop/README.md", kind=e.ToolKind.EDIT, path="/srv/shop/README.md")
    block(desk, "Pages", PLAN, asks=PromptKind.PLAN, kind=e.ToolKind.PLAN, waits=e.Waits.HUMAN)
    for number in range(25):
        desk.finish(f"job {number}")
    return desk


def above_the_view(screen):
    top = screen.text.partition("\n───")[0].split("\n")
    return [line for line in top[1:] if "1 Tree" not in line]


async def test_the_tree_leaves_a_prompt_the_rows_to_show_whole():
    async with busy_desk().screen() as screen:
        screen.state.selected = "claude:Build"
        await screen.shows("echo step 0", "echo step 7", "y allow")
        assert len(above_the_view(screen)) == 3


async def test_a_refusal_shows_above_the_view_and_begins_with_its_agent():
    desk = busy_desk()
    refuse(desk, "Fetch")
    async with desk.screen() as screen:
        assert above_the_view(screen)[3:] == [" ⊘ Fetch: REFUSED by rule: curl", "   No network."]


async def test_a_refusal_gives_way_to_those_who_need_you():
    desk = busy_desk()
    refuse(desk, "Fetch")
    async with desk.screen(size=(34, 20)) as screen:
        assert len(above_the_view(screen)) == 6
        assert "edit README.md" in screen.text
        assert "REFUSED" not in screen.text


@pytest.mark.parametrize("size", [NARROW, (140, 40)])
async def test_over_a_page_each_agent_that_asks_has_one_line(size):
    async with busy_desk().screen(size=size) as screen:
        await screen.press("?")
        assert [line[3:].split()[0] for line in above_the_view(screen)] == ["Build", "Docs", "Pages"]


async def test_an_edit_names_its_file_and_a_plan_has_one_line_without_markdown():
    async with busy_desk().screen(size=(140, 40)) as screen:
        docs, pages = above_the_view(screen)[-2:]
        assert "wants to edit  README.md" in docs
        assert "Cache pages Add a cache.py with a TTL." in pages
        await screen.press("7")
        await screen.shows("edit README.md", "plan Cache pages Add a cache.py")

"""Where pyghostty has no wheel, only the split is lost."""

import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.screens import live_screen

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


async def test_the_whole_screen_is_offered_instead(tmux, home, monkeypatch):
    monkeypatch.delitem(sys.modules, "deck.widgets.terminal.emulator", raising=False)
    monkeypatch.setitem(sys.modules, "pyghostty._ffi", None)
    tmux.agent(home)
    async with live_screen() as screen:
        await screen.shows("Work on root")
        await screen.press("a")
        await screen.shows("Press A for the whole screen")
        assert not screen.app.main.split_open


@pytest.mark.parametrize(
    ("platform", "version", "required"),
    [
        ("darwin", "Darwin Kernel Version 19.6.0: Tue Jun 21", False),
        ("darwin", "Darwin Kernel Version 21.6.0: Mon Jun 24", False),
        ("darwin", "Darwin Kernel Version 22.1.0: Sun Oct  9", True),
        ("darwin", "Darwin Kernel Version 25.0.0: Mon Aug 25", True),
        ("linux", "#1-Alpine SMP PREEMPT_DYNAMIC", False),
    ],
)
def test_it_is_required_only_where_it_is_sure_to_have_a_wheel(platform, version, required):
    [emulator] = [one for one in map(Requirement, PROJECT["dependencies"]) if one.name == "pyghostty"]
    assert emulator.marker.evaluate({"sys_platform": platform, "platform_version": version}) == required

import threading

import pytest

from deck.app.controllers.alerts import Alerts
from deck.model.status import Status
from deck.widgets.state import DeckState
from deck.widgets.views.insights import miner as insight_miner
from tests.support.running import eventually
from tests.support.runs import World
from tests.support.screens import NARROW, WIDE, screen_of

LOOKS = pytest.mark.parametrize(
    ("look", "size"), [("wide", WIDE), ("narrow", NARROW), ("plain", WIDE)], ids=["wide", "narrow", "plain"]
)


@pytest.fixture
def world(request, monkeypatch):
    if getattr(request.node, "callspec", None) and request.node.callspec.params.get("look") == "plain":
        monkeypatch.setenv("NO_COLOR", "1")
    (world := World()).ran("Read Edit Test Commit", 4, took=2)
    world.ran("Read Edit Test Edit Test Commit", 2, took=5)
    world.ran("Read Test", 2, Status.FAILED, took=40, project="site")
    world.slow = world.agent("Slow build").did("Read").did("Test", took=300).did("Deploy").end()
    world.looper = world.agent("Fix the cart").spawn("Run the tests")
    for _ in range(9):
        world.looper.did("Test", "make test")
    return world


def state_of(world, **fields):
    return DeckState(fleet=world.fleet, now=lambda: world.t, step=True, **fields)


async def mined(screen, text):
    await screen.shows(text)
    await eventually(lambda: "finding" not in screen.text)
    await screen.settle()


@LOOKS
async def test_insights(world, look, size):
    async with screen_of(state_of(world, view="insights"), size=size) as screen:
        await mined(screen, "10 runs")
        await screen.press("down")
        await mined(screen, "P95")
        assert screen.matches_snapshot(f"insights-bottlenecks-{look}")
        await screen.press("right")
        await mined(screen, "Flow")
        assert screen.matches_snapshot(f"insights-flow-{look}")


@pytest.mark.parametrize("size", [WIDE, NARROW])
async def test_a_row_opens_its_run_in_replay_at_that_moment(world, size):
    async with screen_of(state := state_of(world, view="insights"), size=size) as screen:
        await mined(screen, "10 runs")
        await screen.press("down", "enter")
        await mined(screen, "tool:Test")
        await screen.press("enter")
        assert (state.view, state.selected, state.subtree) == ("waves", world.slow.id, world.slow.id)
        assert (state.live, state.agent.tool.name) == (False, "Test")


async def test_every_row_of_every_page_has_runs_behind_it(world):
    async with screen_of(state_of(world, view="insights")) as screen:
        await mined(screen, "10 runs")
        for _ in range(6):
            subjects = [row.subject for row in screen.app.main.view._page_rows if row.subject]
            assert subjects
            assert all(subject.behind() for subject in subjects)
            await screen.press("right")


async def test_grouping_and_the_filter_choose_the_runs(world):
    async with screen_of(state_of(world, view="insights")) as screen:
        await screen.press("b")
        await screen.shows("shop  8 runs")
        await screen.press("B")
        await screen.shows("site  2 runs  ✗ 2 failed")
        await screen.press("b", "b", "b", "/", *"slow", "enter")
        await screen.shows(" 1 run  b group")


async def test_keys_work_while_mining_goes_on(world, monkeypatch):
    release, mine = threading.Event(), insight_miner.mine
    monkeypatch.setattr(insight_miner, "mine", lambda *given: release.wait(30) and mine(*given))
    async with screen_of(state_of(world, view="insights")) as screen:
        await screen.press("1")
        assert "Slow build" in screen.text
        await screen.press("6")
        assert "Mining…" in screen.text
        release.set()
        await screen.shows("10 runs")


@LOOKS
async def test_alerts(world, look, size):
    async with screen_of(state_of(world, selected=world.looper.id), Alerts, size=size) as screen:
        await screen.shows("⚑ 1", "⚑ loop")
        assert screen.matches_snapshot(f"alerts-tree-{look}")
        await screen.press("W")
        assert screen.matches_snapshot(f"alerts-list-{look}")


async def test_an_alert_is_dismissed_restored_and_visited(world):
    async with screen_of(state := state_of(world, selected=world.looper.id), Alerts) as screen:
        await screen.shows("⚑ 1 alert")
        await screen.press("D")
        assert "⚑" not in screen.text
        await screen.press("W", "D")
        assert "⚑ 1 alert" in screen.text
        world.t += 5
        await screen.press("enter")
        assert (state.live, "⚑ 1 alert" in screen.text) == (False, True)
        await screen.press(",")
        assert "⚑ 1 alert" not in screen.text


async def test_only_an_alert_that_arises_while_watching_is_told(world):
    world.t += 1
    async with screen_of(state_of(world), Alerts) as screen:
        told = []
        screen.app.query_one(Alerts).listeners.append(
            lambda alert, agent: told.append((alert.guard, agent.label))
        )
        await screen.shows("⚑ 1 alert")
        world.see(world.looper.process())
        world.looper.call("Build")
        for seconds in (0, 901, 5):
            world.t += seconds
            screen.state.changed()
            await screen.settle()
        assert told == [("hung", "Run the tests")]
        assert "⚑ 2 alerts" in screen.text


async def test_runs_beyond_one_drawing_s_patience_are_judged_without_more_drawings(monkeypatch):
    monkeypatch.setattr("deck.analysis.guards.live_guards.UPDATE_TIME_LIMIT", -1)
    (world := World()).ran("Read Edit", 30)
    looper = world.agent("Last of all")
    for _ in range(9):
        looper.did("Test", "make test")
    drawings, before_frame = [], Alerts.before_frame
    monkeypatch.setattr(Alerts, "before_frame", lambda alerts: drawings.append(before_frame(alerts)))
    async with screen_of(state_of(world), Alerts) as screen:
        await screen.shows("⚑ 1 alert")
        assert len(drawings) < 20

import asyncio
import json
import sys
import time
from math import inf

from hypothesis import given
from hypothesis import strategies as st

from deck.analysis.guards import live_guards
from deck.analysis.guards.guards import Guards
from deck.analysis.guards.live_guards import SETTLING, LiveGuards
from deck.analysis.mining.trail import Trail
from deck.config.file import Config
from deck.config.sections.guards import Section
from deck.model import events as e
from deck.model.fleet import Fleet
from tests.support.claude import Transcript
from tests.support.running import eventually
from tests.support.runs import World


def looping(world, name="root"):
    root = world.agent(name)
    for _ in range(9):
        root.did("Bash", "$(touch pwned); `id`")
    return root


def test_a_hang_needs_only_the_clock():
    root = (world := World()).agent()
    world.see(root.process())
    root.call()
    guards = Guards(world.fleet, Section())
    assert not guards.update(world.frame())
    assert round(guards.wake_at - world.t) == 900
    assert guards.update(world.fleet.live(guards.wake_at))
    assert ([one.guard for one in guards.alerts], guards.wake_at) == (["hung"], inf)
    world.t += 1000
    root.emit(e.Reply, "Back again")
    assert guards.update(world.frame())
    assert guards.alerts == []


def test_an_update_folds_only_the_new_events(monkeypatch):
    (world := World()).ran("Read Edit", 50)
    busy, guards, fed = world.ran("Read " * 500), Guards(world.fleet, Section()), []
    guards.update(world.frame())
    monkeypatch.setattr(Trail, "feed", lambda trail, events: fed.append(len(list(events))))
    guards.update(world.frame())
    busy.did()
    guards.update(world.frame())
    assert fed == [2]


def test_an_impatient_update_leaves_the_rest_for_the_next():
    world = World()
    for name in "abc":
        looping(world, name).end()
    guards, counts = Guards(world.fleet, Section()), []
    while guards.wake_at <= world.t:
        guards.update(world.frame(), time_limit=-1)
        counts.append(len(guards.alerts))
    assert counts == [1, 2, 3]


@given(st.data())
def test_any_order_of_arrival_gives_what_one_look_gives(data):
    root = looping(world := World())
    for number in range(3):
        root.spawn(f"child{number}").did("Read", "same").did("Read", "same").did("Read", "same").end()
    settings, fleet = {"repeats": 2, "agents": 3}, Fleet()
    arrivals = [(origin, event) for origin, events in world.fleet.origins.items() for event in events]
    guards = Guards(fleet, Section(**settings))
    for origin, event in data.draw(st.permutations(arrivals)):
        fleet.add(origin, [event])
        guards.update(fleet.live(world.t))
    assert guards.alerts == world.alerts(**settings) != []
    for origin in list(fleet.origins):
        fleet.retract(origin)
    guards.update(fleet.live(world.t))
    assert guards.alerts == []


def test_an_alert_is_news_once_and_history_never_is():
    looping(world := World(), "old").end()
    world.t += 3600
    root, live = looping(world), LiveGuards(world.fleet, Config())
    while live.wake_at <= world.t:
        assert live.update(world.frame()) == []
    assert (len(live.alerts), live.wake_at) == (2, world.t + SETTLING)
    assert [one.agent for one in live.update(world.frame(SETTLING))] == [root.id]
    world.t += SETTLING
    root.did("Bash", "$(touch pwned); `id`")
    assert live.update(world.frame()) == live.update(world.frame(10)) == []


def test_a_dismissal_reaches_other_decks_but_a_mock_one_is_not_kept():
    looping(world := World())
    mock, one, other = (LiveGuards(world.fleet, Config(), real=real) for real in (False, True, True))
    mock.update(world.frame())
    mock.dismiss(mock.alerts[0])
    for live in (one, other):
        live.update(world.frame())
    one.dismiss(alert := one.alerts[0])
    other.update(world.frame(10))
    assert mock.alerts == one.alerts == other.alerts == []
    one.dismiss(alert, undo=True)
    other.update(world.frame(20))
    assert one.alerts == other.alerts == [alert]


async def test_the_command_gets_each_alert_once_as_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = "os.environ['DECK_ALERT_GUARD'] + ' ' + sys.stdin.read()"
    script = f"import os, sys; open('log', 'a').write({said}); exit(3)"
    looping(world := World())
    config, told = Config({"guards": {"on_alert": [sys.executable, "-c", script], "learn": False}}), []
    decks = [LiveGuards(world.fleet, config) for _ in range(2)]
    tasks = [asyncio.create_task(live.run(lambda: told.append(1))) for live in decks]
    for live in decks:
        live.update(world.frame())
        assert live.update(world.frame(SETTLING))
    await eventually(lambda: told)
    for task in tasks:
        task.cancel()
    ((guard, _, sent),) = (line.partition(" ") for line in (tmp_path / "log").read_text().splitlines())
    assert (guard, json.loads(sent)["label"]) == ("loop", "root")
    assert "$(touch pwned)" in json.loads(sent)["why"]
    assert not (tmp_path / "pwned").exists()
    assert sorted(live.problem[-13:] for live in decks) == ["", "exited with 3"]


async def test_a_child_process_learns_the_limits(home, monkeypatch):
    monkeypatch.setattr(live_guards, "LEARN_FIRST_AFTER", 0)
    for number in range(20):
        session = Transcript.root(home, f"s{number}", time.time() - 30 * 86_400).prompt()
        session.result(session.call()).reply()
    root, told = (world := World()).agent(), []
    live, agent = LiveGuards(world.fleet, Config()), world.frame().get(root.id)
    assert live.guards.limits_of(agent)["depth"].source == "default"
    task = asyncio.create_task(live.run(lambda: told.append(1)))
    await eventually(lambda: told)
    task.cancel()
    assert live.guards.limits_of(agent)["depth"].source == "learned"


def test_few_ended_runs_keep_their_steps_and_all_keep_their_alerts(monkeypatch):
    monkeypatch.setattr("deck.analysis.guards.guards.MOST_ENDED", 2)
    world = World()
    first, *_ = [looping(world, f"ended{number}").end() for number in range(5)]
    looping(world, "working")
    guards = Guards(world.fleet, Section())
    guards.update(world.frame())
    assert (len(guards._notes), len(guards.alerts)) == (3, 6)
    first.prompt().did("Read").end()
    guards.update(world.frame())
    assert guards.alerts == world.alerts()

import stat
import time

import pytest

from deck.analysis.guards.guard_limits import GuardLimits
from deck.analysis.mining.profiles import RunProfiles, profiles_file
from deck.config.sections.guards import Section
from deck.model.observations import Presence
from tests.support.claude import Transcript
from tests.support.running import deck, deck_json
from tests.support.runs import World

HABIT = "Read Grep Edit Test Lint Commit"


def nested_runs(world, times, depth, **options):
    for number in range(times):
        last = world.agent(f"{options}{number}", **options).end()
        for level in range(depth - 1):
            last = last.spawn(f"{options}{number}.{level}").end()
        last.did().end()


def depth_limit(world, engine="claude", project="/work/shop", **settings):
    limit = GuardLimits(Section(**settings), world.profiles(), engine, project)["depth"]
    return limit.value, limit.source


def test_a_limit_adapts_once_there_is_enough_history():
    nested_runs(world := World(), 19, 8)
    assert depth_limit(world) == (10, "default")
    nested_runs(world, 1, 8, project="shop")
    assert depth_limit(world) == (12, "learned")
    assert depth_limit(world, learn=False) == (10, "default")
    assert depth_limit(world, depth=3) == (3, "config")


def test_thin_history_falls_back_to_the_engine_and_then_to_the_fleet():
    nested_runs(world := World(), 20, 1, project="shop")
    nested_runs(world, 3, 8, project="site")
    nested_runs(world, 3, 12, engine="pi")
    limits = [
        GuardLimits(Section(), world.profiles(), *scope)["depth"]
        for scope in (("claude", "/work/shop"), ("claude", "/work/site"), ("pi", "/work/shop"))
    ]
    assert [limit.basis for limit in limits] == [
        "1.5 × the p95 of 1 over 20 runs of claude in shop, held to 6",
        "1.5 × the p95 of 8 over 23 runs of claude",
        "1.5 × the p95 of 12 over 26 runs of the fleet",
    ]


@pytest.fixture
def usual():
    (past := World()).ran(HABIT, 20, took=10)
    return past.profiles()


@pytest.mark.parametrize(("took", "tripped"), [(50, False), (51, True)])
def test_a_step_far_slower_than_its_p95(usual, took, tripped):
    root = (world := World()).agent()
    world.see(root.process())
    key = root.call("Test")
    running = world.alerts(took, usual)
    root.result(key, took=took).end()
    ended = world.alerts(0, usual)
    assert [(one.guard, one.actual, one.limit.source) for one in ended] == [
        ("bottleneck", 51, "learned")
    ] * tripped
    assert [one.id for one in running] == [one.id for one in ended]


def test_time_at_a_prompt_is_no_bottleneck(usual):
    root = (world := World()).agent()
    world.see(root.process())
    key = root.call("Test")
    world.see(root.process(Presence.BLOCKED))
    world.t += 600
    world.see(root.process())
    root.result(key, took=5)
    assert world.tripped(0, usual) == []


def test_a_slow_call_that_nobody_watched_is_reported_only_on_request(usual):
    (world := World()).ran("Test", took=600)
    assert world.tripped(0, usual) == []
    assert [one.certain for one in world.alerts(0, usual, step_seconds=599)] == [False]


@pytest.mark.parametrize(
    ("names", "score"),
    [("Read Grep Edit A B C", None), ("Read Grep Edit A B C D", 3 / 7), ("A B C", None)],
)
def test_drift(usual, names, score):
    (world := World()).ran(names)
    assert [(one.guard, one.actual) for one in world.alerts(0, usual)] == [("drift", score)] * bool(score)


def test_another_engines_or_projects_habits_are_no_model(usual):
    (world := World()).ran("A B C D E F G", engine="pi")
    world.ran("A B C D E F G", project="site")
    assert world.tripped(0, usual) == []


def test_runs_that_always_vary_cannot_drift():
    past = World()
    for number in range(20):
        past.ran(f"Read {' '.join(f'{letter}{number}' for letter in 'ABCDE')}")
    (world := World()).ran("Read V W X Y Z")
    assert world.tripped(0, past.profiles()) == []


def sessions(home, names, start):
    for name in names:
        session = Transcript.root(home, name, start).prompt()
        session.result(session.call()).reply()
    return session


def learned():
    return {one["scope"]: one["runs"] for one in deck_json("mine", "--profiles")["profiles"]}


def test_profiles_accumulate_and_outlive_the_transcripts(home):
    old = sessions(home, "ab", time.time() - 90 * 86_400)
    assert learned() == {"claude in shop": 2, "claude": 2, "the fleet": 2}
    old.path.unlink()
    sessions(home, "c", time.time() - 60)
    assert learned()["the fleet"] == learned()["the fleet"] == 3
    assert stat.S_IMODE(profiles_file().stat().st_mode) == 0o600


def test_a_damaged_cache_rebuilds(home):
    sessions(home, "ab", time.time() - 90 * 86_400)
    deck("check")
    for path in (profiles_file(), *profiles_file().parent.glob("history-*")):
        path.write_bytes(path.read_bytes()[:30])
    assert RunProfiles.load().get("claude") is None
    deck("check")
    assert RunProfiles.load().get("claude").runs == 2

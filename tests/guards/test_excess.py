import pytest
from hypothesis import given
from hypothesis import strategies as st

from deck.config.sections.guards import LimitSettings
from deck.model import events as e
from tests.support.runs import World


def repeating(cycle, rounds, **options):
    root = (world := World()).agent()
    for _ in range(rounds):
        for name in cycle:
            root.did(name, f"the same {name}", **options)
    return world, root


@pytest.mark.parametrize("cycle", ["A", "AB", "ABAC", "ABCDE"])
def test_a_call_or_cycle_that_repeats(cycle):
    assert repeating(cycle, 8)[0].tripped() == []
    (alert,) = repeating(cycle, 9)[0].alerts()
    assert (alert.guard, alert.actual, alert.limit.value, alert.certain) == ("loop", 9, 8, True)


def test_a_loop_is_one_alert_however_long_it_goes_on():
    world, root = repeating("A", 9)
    (first,) = world.alerts()
    for _ in range(40):
        root.did("A", "the same A")
    (later,) = world.alerts()
    assert (later.id, later.t, later.actual) == (first.id, first.t, 49)


def test_different_calls_and_different_results_are_work():
    root = (world := World()).agent()
    for _ in range(30):
        root.did("Read")
    for page in range(30):
        root.did("Next", "page", got=f"page {page}")
    for _ in range(30):
        root.did("Edit").did("Bash", "make test", "1 failed", failed=True)
    assert world.tripped() == []


def test_waiting_again_or_being_asked_again_is_no_loop():
    assert repeating("A", 30, waits=e.Waits.CHILDREN)[0].tripped() == []
    root = (world := World()).agent()
    for _ in range(30):
        root.prompt().did("Bash", "git status")
    assert world.tripped() == []


@pytest.mark.parametrize(
    "call",
    [
        lambda root, n: root.did("read", "", got=""),
        lambda root, n: root.did("Bash", "make", got=f"failed in {n}s", failed=True),
        lambda root, n: root.did("Bash", "sleep 5"),
    ],
    ids=["unrecorded input", "failures that differ", "pacing"],
)
def test_weaker_evidence_takes_more_repeats(call):
    root = (world := World()).agent()
    for number in range(25):
        call(root, number)
    assert world.tripped() == []
    call(root, 25)
    (alert,) = world.alerts()
    assert (alert.limit.name, alert.actual, alert.certain) == ("retries", 26, False)


@given(st.lists(st.sampled_from("ABC"), max_size=40))
def test_a_loop_is_found_exactly_when_some_short_cycle_repeats(names):
    root = (world := World()).agent()
    for name in names:
        root.did(name, name)
    text = "".join(names)
    cycles = {text[at : at + size] for at in range(len(text)) for size in range(1, 6)}
    assert bool(world.alerts(repeats=2)) == any(cycle * 3 in text for cycle in cycles)


def test_depth_counts_agents_and_calls():
    root = last = (world := World()).agent()
    for level in range(10):
        last = last.spawn(f"level{level}")
    assert world.tripped() == []
    last.did()
    (alert,) = world.alerts()
    assert (alert.guard, alert.agent, alert.limit.name, alert.actual) == (
        "spawn-explosion",
        root.id,
        "depth",
        11,
    )


def test_agents_are_counted_for_each_prompt_and_housekeeping_is_not():
    root = (world := World()).agent()
    for number in range(49):
        root.spawn(f"a{number}").end()
    root.spawn("compaction", internal=True)
    root.prompt()
    for number in range(49):
        root.spawn(f"b{number}").end()
    assert world.tripped() == []
    root.spawn("one more")
    assert [(alert.limit.name, alert.actual) for alert in world.alerts()] == [("agents", 51)]


@pytest.mark.parametrize(("gap", "tripped"), [(18, True), (19, False)])
def test_the_rate_of_spawns(gap, tripped):
    root = (world := World()).agent()
    for number in range(4):
        root.spawn(f"a{number}")
        world.t += gap
    assert [alert.limit.name for alert in world.alerts(spawns_per_minute=3)] == [
        "spawns_per_minute"
    ] * tripped


def test_a_budget_covers_the_whole_run():
    root = (world := World()).agent().spend(60_000)
    child = root.spawn("child").spend(40_000)
    assert world.tripped(tokens=100_000) == []
    child.spend(1)
    assert [
        (alert.agent, alert.limit.name, alert.limit.source) for alert in world.alerts(tokens=100_000)
    ] == [
        (root.id, "dollars", "default"),
        (root.id, "tokens", "config"),
    ]


def test_a_budget_trips_at_the_response_that_passed_it():
    root = (world := World()).agent().spend(900).did().spend(200)
    passed = world.t
    root.did().spend(500)
    assert [(alert.t, alert.actual) for alert in world.alerts(tokens=1000)] == [(passed, 1600)]


def test_a_projects_limit_wins_and_a_guard_can_be_off():
    world, _ = repeating("A", 4)
    assert world.tripped(repeats=3, projects={"shop": LimitSettings(repeats=4)}) == []
    assert world.tripped(repeats=3, off=["loop"]) == []
    (alert,) = world.alerts(
        repeats=9, projects={"shop": LimitSettings(repeats=3), "site": LimitSettings(repeats=9)}
    )
    assert alert.limit.basis == "guards.projects.shop.repeats in the config"

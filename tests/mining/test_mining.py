import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deck.analysis.mining import moments
from deck.analysis.mining.mined import grouped, mine, runs_for
from deck.analysis.mining.timings import percentile
from deck.analysis.mining.variants import kept_of
from deck.model import events as e
from deck.model.observations import Presence
from deck.model.status import Status
from tests.support.runs import World


def short(counts):
    return {" ".join(step.partition(":")[2] for step in move): count for move, count in counts.items()}


def timings(world, later=0):
    return {timing.step: timing for timing in world.mined(later).timings}


def test_follows_is_order_in_time_and_calls_is_nesting():
    root = (world := World()).agent().did("Read").did("Read")
    root.spawn("child", type="Explore").did("Grep").end()
    root.did("Edit").end()
    mined = world.mined()
    moves = ("claude Read", "Read Read", "Read Explore", "Explore Grep", "Grep Edit")
    assert short(mined.follows) == dict.fromkeys(moves, 1)
    assert short(mined.calls) == {"claude Read": 2, "claude Explore": 1, "Explore Grep": 1, "claude Edit": 1}


def test_parallel_agents_calls_do_not_follow_one_another():
    root = (world := World()).agent()
    one, other = root.spawn("one", type="A"), root.spawn("other", type="B")
    one.did("a1"), other.did("b1"), one.did("a2"), other.did("b2")
    assert set(short(world.mined().follows)) == {"claude A", "A B", "A a1", "a1 a2", "B b1", "b1 b2"}


def test_a_chain_thousands_deep():
    last = (world := World()).agent()
    for level in range(3000):
        last = last.spawn(f"level{level}")
    assert short(world.mined().calls) == {"claude task": 1, "task task": 2999}


@pytest.mark.parametrize(
    ("names", "collapsed"), [("AAAB", "AB"), ("SABABABE", "SABE"), ("AABAABC", "ABC"), ("ABCA", "ABCA")]
)
def test_repeats_collapse(names, collapsed):
    assert "".join(names[position] for position in kept_of(names)) == collapsed


def test_the_happy_path_and_the_failing_ones_are_named():
    (world := World()).ran("Read Test", 4, Status.FAILED)
    world.ran("Read Edit Test", 2)
    world.ran("Read Read Edit Test Edit Test")
    world.ran("", 5)
    found = [(len(one.steps), len(one.runs), one.name) for one in world.mined().variants]
    assert found == [(1, 5, ""), (3, 4, "failing"), (4, 3, "happy path")]


def test_long_runs_that_never_repeat_share_short_sequences():
    world = World()
    for number, status in enumerate([Status.DONE, Status.FAILED, Status.DONE]):
        world.ran(f"x{number} Read Edit Edit Test Lint y{number}", status=status)
    (found,) = (mined := world.mined()).sequences
    assert (found.steps, found.runs, found.failed) == (
        ("tool:Read", "tool:Edit", "tool:Test", "tool:Lint"),
        3,
        1,
    )
    assert [moment.step.name for moment in moments.of_sequence(mined.runs, found.steps)] == ["tool:Read"] * 3


@given(st.lists(st.floats(0, 1e6), min_size=2))
def test_percentiles_interpolate_linearly(values):
    cuts = statistics.quantiles(values, n=20, method="inclusive")
    assert [percentile(sorted(values), share) for share in (0.5, 0.95)] == pytest.approx([cuts[9], cuts[18]])


def test_time_on_a_human_is_shown_apart():
    root = (world := World()).agent().did("Ask", took=100, waits=e.Waits.HUMAN)
    key = root.call("Write")
    root.result(key, took=200, failed=True).emit(e.Refusal, e.Refuser.HUMAN, "Write", "no", key, after=0)
    key = root.call("Bash")
    world.see(root.process(Presence.BLOCKED))
    world.t += 300
    world.see(root.process())
    root.result(key, took=7).end().prompt(after=400).end()
    assert {step: (one.seconds, one.human) for step, one in timings(world).items()} == {
        "tool:Ask": ([0], 100),
        "tool:Write": ([0], 200),
        "tool:Bash": ([7], 300),
        "agent:claude": ([12], 1000),
    }


def test_an_open_call_runs_to_the_clock_only_while_it_is_under_way():
    root = (world := World()).agent()
    root.call()
    world.see(root.process())
    assert timings(world, 50)["tool:Bash"].seconds == [50]
    world.see()
    assert (timings(world, 50)["tool:Bash"].count, timings(world, 50)["tool:Bash"].at(0.5)) == (1, None)


@pytest.mark.parametrize("order", ["spend call result", "call spend result", "call result spend"])
def test_a_response_is_charged_to_its_calls_wherever_the_engine_records_it(order):
    root = (world := World()).agent()
    for names, tokens in ((["Read", "Grep"], 3000), (["Edit"], 500)):
        for part in order.split():
            if part == "spend":
                root.spend(tokens)
            elif part == "call":
                keys = [root.call(name) for name in names]
            else:
                for key in keys:
                    root.result(key)
    root.spend(7).end()
    assert {step: (one.tokens, round(one.cost, 3)) for step, one in timings(world).items()} == {
        "tool:Read": (1500, 1.5),
        "tool:Grep": (1500, 1.5),
        "tool:Edit": (500, 0.5),
        "agent:claude": (3507, 3.507),
    }


def test_healthy_runs_conform_and_an_odd_one_has_its_deviations():
    (world := World()).ran("Read Edit Test Commit", 20)
    odd = world.ran("Edit Read Deploy Commit")
    (found,) = world.mined().deviating
    assert (found.run.id, found.score) == (odd.id, 0)
    assert list(map(str, found.deviations)) == [
        "new order agent:claude → tool:Edit",
        "new order tool:Edit → tool:Read",
        "new step tool:Deploy",
        "skipped tool:Test",
    ]


def test_a_lone_run_is_held_against_the_profiles():
    (past := World()).ran("Read Edit Test", 20)
    (world := World()).ran("Read Edit Deploy")
    assert world.mined().conformance == []
    assert [one.score for one in mine(world.records().runs(), past.profiles()).conformance] == [2 / 3]


def test_by_type_an_agent_that_is_both_a_step_and_a_run_is_timed_once():
    (world := World()).agent().spawn("one").spawn("other")
    (timing,) = mine(grouped(runs_for(world.records(), "type"), "type")["subagent:task"]).timings
    assert timing.count == 2


def test_grouping():
    (world := World()).ran("Read", 2, project="site", engine="pi")
    world.agent().did("Edit").spawn("child", type="Explore").did("Grep")

    def groups(by):
        return {name: len(runs) for name, runs in grouped(runs_for(world.records(), by), by).items()}

    assert (groups("project"), groups("engine")) == ({"site": 2, "shop": 1}, {"pi": 2, "claude": 1})
    assert groups("type") == {"agent:pi": 2, "agent:claude": 1, "subagent:Explore": 1}


def charges(world):
    return {step: one.tokens for step, one in timings(world).items() if step.startswith("tool:")}


def test_a_call_may_return_before_its_response_makes_the_next():
    root = (world := World()).agent()
    root.spend(3000).did("Read").did("Grep").spend(500).did("Edit").spend(7).end()
    assert charges(world) == {"tool:Read": 1500, "tool:Grep": 1500, "tool:Edit": 500}


def test_a_response_that_is_dated_by_its_last_call_covers_the_earlier_ones():
    root = (world := World()).agent()
    root.spend(100).did("List").emit(e.Reply, "Next").did("Read").spend(3000).did("Grep", after=1e-6)
    root.spend(500).did("Edit").spend(7).end()
    assert charges(world) == {"tool:List": 100, "tool:Read": 1500, "tool:Grep": 1500, "tool:Edit": 500}


def test_a_request_that_is_inferred_from_a_response_does_not_part_it_from_its_calls():
    root = (world := World()).agent()
    root.spend(3000).emit(e.Request, after=1e-6).did("Read").spend(500).did("Edit").spend(7).end()
    assert charges(world) == {"tool:Read": 3000, "tool:Edit": 500}


def test_calls_that_are_open_when_a_response_is_recorded_are_its_own():
    root = (world := World()).agent()
    read = root.spend(100).did("List").call("Read")
    root.spend(3000).did("Grep", after=1e-6).result(read).spend(7).end()
    assert charges(world) == {"tool:List": 100, "tool:Read": 1500, "tool:Grep": 1500}

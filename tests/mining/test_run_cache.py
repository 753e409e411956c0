import pytest

from deck.analysis.mining.mined import mine, mined_json
from deck.analysis.mining.run_cache import Abandoned, RunBuilder
from deck.analysis.mining.runs import FleetSnapshot
from deck.model import events as e
from deck.model.observations import Presence
from deck.model.origin import LOCAL, Origin
from tests.support.runs import START, World


def folded(world, frame, kept, outdated=lambda: False, each_agent=False):
    folding = RunBuilder(world.fleet, frame, kept, outdated, each_agent=each_agent)
    folding.add(frame.roots)
    return folding.runs()


def test_what_is_kept_between_frames_never_shows():
    (world := World()).ran("Read Edit Test", 3)
    lead = world.agent("lead").spend(50).did("Read")
    lead.spawn("helper").did("Test", took=9).end()
    call = lead.call("Bash")
    world.see(lead.process(Presence.BLOCKED))
    world.t += 20
    world.see(lead.process(Presence.BUSY))
    lead.result(call).end()
    world.see()
    world.agent("busy").call("Bash")
    late = [
        e.ToolCall(START + 1.5, "claude:run1", 999, "Grep"),
        e.ToolResult(START + 1.6, "claude:run1", 999),
    ]
    changes = (
        lambda: None,
        lambda: world.fleet.add(Origin(LOCAL, "test", "late"), late),
        lambda: world.fleet.reprice(lambda response: 7.0, ["priced"]),
        lambda: world.fleet.retract(Origin(LOCAL, "test", "claude:helper")),
    )
    kept = {}
    for change in changes:
        change()
        for each_agent in (True, False):
            past = [world.fleet.frame_at(world.t - back) for back in (70, 35, 12, 1)]
            for frame in (world.frame(5), *past, world.frame(60)):
                afresh = FleetSnapshot(world.fleet, frame).runs(each_agent=each_agent)
                runs = folded(world, frame, kept, each_agent=each_agent)
                assert mined_json(mine(runs)) == mined_json(mine(afresh))


def test_a_seek_folds_only_the_runs_that_it_cuts():
    (world := World()).ran("Read Edit Test", 3)
    kept = {}
    live = folded(world, world.frame(), kept)
    past = folded(world, world.fleet.frame_at(world.t - 2), kept)
    assert [one is other for one, other in zip(live, past, strict=True)] == [True, True, False]


def test_results_that_are_no_longer_wanted_are_abandoned():
    (world := World()).ran("Read", 2)
    with pytest.raises(Abandoned):
        folded(world, world.frame(), {}, outdated=lambda: True)

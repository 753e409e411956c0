import pytest

from deck.hosts.intake.validation import validated
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import Origin
from deck.model.packing.compression import compress
from deck.model.packing.log import Log
from deck.model.work import Work
from deck.present.review.work import work_of

T = 1_780_000_000.0


def change(n, path="a", agent="x:root", **fields):
    return e.FileChange(T + n, agent, n + 1, path, **{"added": 1, "removed": 0, **fields})


def test_a_late_event_changes_no_earlier_frame_and_every_later_one():
    fleet = Fleet()
    fleet.add(Origin("local", "x", "/a"), [change(n) for n in range(0, 400, 2)])
    before = fleet.frame_at(T + 399).get("x:root").state.work
    fleet.add(Origin("local", "x", "/b"), [change(101, "b")])
    for t in (399, 100, 101, 0, 250):
        totals = [(file.path, file.added) for file in work_of(fleet.frame_at(T + t).get("x:root")).files]
        assert totals == [("a", t // 2 + 1), *[("b", 1)] * (t >= 101)]
    assert [file.path for file in before.files("")] == ["a"]


def test_a_subtree_s_paths_are_relative_to_its_root_s_folder():
    fleet = Fleet()
    family = [e.Profile(T, "x:root", cwd="/shop"), e.Profile(T, "x:child", cwd="/shop/db")]
    changes = [change(1, "/shop/db/a"), change(2, "a", "x:child", removed=None), change(3, "/shop2/b")]
    fleet.add(Origin("local", "x", "/a"), [*family, e.Link(T, "x:child", "x:root"), *changes])
    files = work_of(fleet.frame_at(T + 9).get("x:root"), subtree=True).files
    assert [file[:3] for file in files] == [("/shop2/b", 1, 0), ("db/a", 2, None)]


def test_another_host_s_work_is_cleaned_and_its_counts_are_checked():
    plan = e.Plan(T, "x:root", (e.PlanItem("a\x1b[2J"),))
    kept = validated([change(1, added=-5), change(2, "a\x07", removed=None), plan], 0, T)
    assert kept == [change(2, "a␇", removed=None), e.Plan(T, "x:root", (e.PlanItem("a␛[2J"),))]


@pytest.mark.parametrize("cuts", [(1,), (255, 256, 257), (100, 600)])
def test_a_log_reads_the_same_however_often_it_is_packed(cuts):
    events, log = [change(number) for number in range(700)], Log([])
    for number, event in enumerate(events):
        log = (log.packed() if number in cuts else log).plus(event)
    assert list(log) == list(log.packed()) == events and log == log.packed() == Log(events, 700)
    assert log.packed().last == events[-1] and len(log.packed().blocks) == 3


def test_another_hosts_packed_work_is_cleaned_and_moved_to_our_clock():
    work = Work().after(change(10, "a\x07")).packed()
    (kept,) = validated([work], 4, T)
    assert [(one.t, one.path) for one in kept.changes] == [(T + 6, "a\u2407")]


@pytest.mark.parametrize(
    "block",
    [b"junk", compress(e.pack([e.Request(T, "x:1")])), compress(b"\x91\xdb\x01\0\0\0" + bytes(1 << 24))],
    ids=["damaged", "of another kind", "too large"],
)
def test_another_hosts_impossible_log_is_left_out(block):
    assert validated([Work(changes=Log([], 0, (block,), 1))], 0, T) == []

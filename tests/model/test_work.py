from deck.hosts.intake.validation import validated
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import Origin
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

from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import Origin
from deck.model.tokens import Tokens
from deck.present.outline import whole_outline


def fleet_of(links):
    fleet = Fleet()
    for number, (child, parent) in enumerate(links):
        spend = e.Response(10, f"x:{child}", number + 1, "m", Tokens(1))
        fleet.add(Origin("local", "x", f"/{child}"), [e.Link(9, f"x:{child}", f"x:{parent}"), spend])
    return fleet


def test_a_cycle_is_cut_and_reported():
    fleet = fleet_of([("a", "b"), ("b", "c"), ("c", "a"), ("d", "c"), ("me", "me")])
    frame = fleet.live(20)
    assert sorted(root.id for root in frame.roots) == ["x:a", "x:me"]
    assert frame.totals.tokens == frame.totals.agents == 5
    assert [problem.path for _, problem in fleet.problems()] == ["/a", "/me"]


def test_a_chain_thousands_deep_needs_no_recursion():
    frame = fleet_of((number + 1, number) for number in range(5000)).live(20)
    [root] = frame.roots
    rows = list(whole_outline([root]))
    assert (root.placeholder, root.subtree.tokens, len(rows)) == (True, 5000, 5001)
    assert max(len(row.guide) for row in rows) < 50
    assert frame.get("x:5000").root is root

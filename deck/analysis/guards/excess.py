"""Guards of too much: loops, spawns and spend."""

from collections.abc import Iterator

from deck.analysis.guards import findings
from deck.analysis.guards.alerts import Alert
from deck.analysis.guards.inspection import Inspection
from deck.analysis.mining import sizes


def loop(run: Inspection) -> Iterator[Alert]:
    for agent in run.agents:
        for _, alert in findings.loops(agent.id, run.trail(agent.id).repeats, run.limits):
            yield alert


def spawn_explosion(run: Inspection) -> Iterator[Alert]:
    root, limits = run.root, run.limits
    yield from findings.too_deep(root.id, sizes.depth_of(root, run.trail, run.within), limits)
    if root.children:
        turns = sizes.spawns_by_turn(root, run.trail(root.id))
        many = [one for turn in turns.items() for one in findings.too_many(root.id, *turn, limits)]
        yield from many or findings.too_fast(root.id, [t for one in turns.values() for t in one], limits)


def budget(run: Inspection) -> Iterator[Alert]:
    totals, limits = run.root.subtree, run.limits
    tokens, dollars = limits["tokens"], limits["dollars"]
    return findings.overspent(run.root.id, totals.updated, totals.tokens, totals.cost, tokens, dollars)

"""Guards of too much: loops, spawns and spend."""

from collections.abc import Iterator

from msgspec.structs import replace

from deck.analysis.guards import thresholds
from deck.analysis.guards.alerts import Alert, Limit
from deck.analysis.guards.inspection import Inspection
from deck.analysis.mining import sizes
from deck.model.events import Response, time_of


def loop(run: Inspection) -> Iterator[Alert]:
    for agent in run.agents:
        for _, alert in thresholds.loops(agent.id, run.trail(agent.id).repeats, run.limits):
            yield alert


def spawn_explosion(run: Inspection) -> Iterator[Alert]:
    root, limits = run.root, run.limits
    yield from thresholds.too_deep(root.id, sizes.depth_of(root, run.trail, run.within), limits)
    if root.children:
        turns = sizes.spawns_by_turn(root, run.trail(root.id))
        many = [one for turn in turns.items() for one in thresholds.too_many(root.id, *turn, limits)]
        yield from many or thresholds.too_fast(root.id, [t for one in turns.values() for t in one], limits)


def budget(run: Inspection) -> Iterator[Alert]:
    totals, limits = run.root.subtree, run.limits
    tokens, dollars, passed = limits["tokens"], limits["dollars"], run.notes[run.root.id].overspent
    for alert in thresholds.overspent(
        run.root.id, totals.updated, totals.tokens, totals.cost, tokens, dollars
    ):
        passed[alert.subject] = passed.get(alert.subject) or _when_passed(run, alert.limit) or alert.t
        yield replace(alert, t=passed[alert.subject])


def _when_passed(run: Inspection, limit: Limit) -> float | None:
    if not run.fleet.has_events(run.root.id):
        return None
    events = (event for agent in run.agents for event in run.fleet.events_of(agent.id, end=run.frame.t))
    spent = 0.0
    for response in sorted((event for event in events if type(event) is Response), key=time_of):
        spent += response.tokens.total if limit.name == "tokens" else run.fleet.price(response) or 0.0
        if spent > limit.value:
            return response.t
    return None

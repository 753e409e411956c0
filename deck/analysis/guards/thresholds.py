"""Compares counts with limits. The guards and the hook share this, so they give the same alerts and ids."""

from collections.abc import Iterator

from deck.analysis.guards.alerts import Alert, Guard, Limit
from deck.analysis.guards.guard_limits import GuardLimits
from deck.analysis.mining.repeats import Loop, Repeats
from deck.analysis.mining.sizes import Depth, busiest_minute
from deck.model.text import brief
from deck.present import units


def loops(agent: str, repeats: Repeats, limits: GuardLimits) -> Iterator[tuple[Loop, Alert]]:
    exact, alike = limits["repeats"], limits["retries"]
    for loop in repeats.longer_than(exact.value, alike.value):
        limit, first = exact if loop.exact else alike, loop.calls[0]
        names = " → ".join(call.name for call in loop.calls)
        what = f"the cycle {names}" if loop.calls[1:] else brief(f"{first.name} {first.summary}", 70)
        known = bool(first.digest or first.summary)
        how = "with the same input and result" if loop.exact else "with no sign of progress"
        why = f"{what} ran {loop.rounds} times in a row {how if known else '(its input is not recorded)'}"
        t, subject = loop.ends[int(limit.value)], f"{loop.start:.3f}"
        yield loop, Alert(Guard.LOOP, agent, t, why, loop.rounds, limit, subject, loop.exact)


def too_deep(root: str, depth: Depth, limits: GuardLimits) -> Iterator[Alert]:
    if depth.levels > (limit := limits["depth"]).value:
        why = f"its agents and calls nest {depth.levels} deep"
        yield Alert(Guard.SPAWN_EXPLOSION, root, depth.t, why, depth.levels, limit, "depth")


def too_many(root: str, turn: float, starts: list[float], limits: GuardLimits) -> Iterator[Alert]:
    if (agents := len(starts) + 1) > (limit := limits["agents"]).value:
        why, t = f"one prompt led to {agents} agents", starts[int(limit.value) - 1]
        yield Alert(Guard.SPAWN_EXPLOSION, root, t, why, agents, limit, f"agents {turn:.3f}")


def too_fast(root: str, starts: list[float], limits: GuardLimits) -> Iterator[Alert]:
    if len(burst := busiest_minute(starts)) > (limit := limits["spawns_per_minute"]).value:
        why, t = f"{len(burst)} agents were spawned within a minute", burst[int(limit.value)]
        yield Alert(Guard.SPAWN_EXPLOSION, root, t, why, len(burst), limit, "rate")


def overspent(
    root: str, t: float, tokens: int, cost: float, most_tokens: Limit | None, most_dollars: Limit | None
) -> Iterator[Alert]:
    if most_tokens and tokens > most_tokens.value:
        why = f"the run has used {units.count(tokens)} tokens"
        yield Alert(Guard.BUDGET, root, t, why, tokens, most_tokens, "tokens")
    if most_dollars and cost > most_dollars.value:
        yield Alert(
            Guard.BUDGET, root, t, f"the run has cost {units.dollars(cost)}", cost, most_dollars, "dollars"
        )

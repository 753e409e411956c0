"""All that is mined from some runs, and its JSON."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeVar

from deck.analysis.mining.conformance import FEWEST_RUNS, Conformance, ProcessModel
from deck.analysis.mining.profiles import RunProfiles
from deck.analysis.mining.runs import FleetSnapshot
from deck.analysis.mining.steps import Move, Run, RunOutcome, by_tool, move_to, moves_of
from deck.analysis.mining.timings import Timing, timings_of
from deck.analysis.mining.variants import Recurring, Variant, sequences_of, variants_of
from deck.present.units import iso

T = TypeVar("T")

GROUPINGS: dict[str, Callable[[Run], str]] = {
    "project": lambda run: run.project or "(no project)",
    "engine": attrgetter("engine"),
    "type": lambda run: run.steps[0].name,
}

_nesting_of = attrgetter("parent", "name")


@dataclass
class Mined:
    runs: list[Run]
    follows: Counter[Move]  # order in time
    calls: Counter[Move]  # nesting
    variants: list[Variant]
    sequences: list[Recurring]
    timings: list[Timing]
    conformance: list[Conformance]  # worst first, of the runs for which there is a model

    def count(self, outcome: RunOutcome) -> int:
        return sum(run.outcome is outcome for run in self.runs)

    @property
    def deviating(self) -> list[Conformance]:
        return [one for one in self.conformance if one.deviations]


def mine(
    runs: list[Run],
    profiles: RunProfiles | None = None,
    pause: Callable[[], None] = lambda: None,
    *,
    kinds: bool = True,
) -> Mined:
    """Runs that are too few to be their own model are held against the profiles. `pause` is called often.

    Without `kinds`, calls go by their engines' names for the tools.
    """
    runs = runs if kinds else list(map(by_tool, runs))

    def paced(items: list[T]) -> Iterator[T]:
        for number, item in enumerate(items):
            if number % 8 == 0:
                pause()
            yield item

    follows, calls = Counter[Move](), Counter[Move]()
    for run in paced(runs):
        follows.update(map(move_to, run.steps))
        calls.update(map(_nesting_of, run.steps))
    if len(runs) >= FEWEST_RUNS:
        moves = list(map(moves_of, paced(runs)))
        checked = list(map(ProcessModel.of(runs, moves).check, paced(runs), moves))
    else:
        chains = (
            (run, (profiles or RunProfiles()).chain(run.engine, run.project_key, fleet=False)) for run in runs
        )
        checked = [
            ProcessModel(known.moves if kinds else known.tool_moves).check(run)
            for run, chain in chains
            if (known := next(chain, None))
        ]
    variants = variants_of(paced(runs))
    timings = timings_of((step for run in paced(runs) for step in run.steps), pause)
    return Mined(
        runs=runs, follows=_between_steps(follows), calls=_between_steps(calls), variants=variants,
        sequences=sequences_of(paced(variants)), timings=timings,
        conformance=sorted(checked, key=attrgetter("score")),
    )  # fmt: skip


def _between_steps(counts: Counter[Move]) -> Counter[Move]:
    ordered = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return Counter({move: count for move, count in ordered if move[0]})


def runs_for(records: FleetSnapshot, by: str | None) -> list[Run]:
    """By type, every agent is a run, so that a kind of subagent can be seen apart from its parents."""
    return records.runs(each_agent=by == "type")


def grouped(runs: Iterable[Run], by: str) -> dict[str, list[Run]]:
    """Largest first."""
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(GROUPINGS[by](run), []).append(run)
    return dict(sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])))


def report_json(runs: list[Run], profiles: RunProfiles) -> dict[str, Any]:
    """By the engines' names for their tools, and again under `by_kind`."""
    by_kind = mined_json(mine(runs, profiles))
    differs = any(step.tool not in ("", step.name) for run in runs for step in run.steps)
    by_name = mined_json(mine(runs, profiles, kinds=False)) if differs else by_kind
    return {**by_name, "by_kind": by_kind}


def mined_json(mined: Mined) -> dict[str, Any]:
    return {
        "runs": len(mined.runs),
        "outcomes": {outcome.value: mined.count(outcome) for outcome in RunOutcome},
        "follows": [{"from": a, "to": b, "count": count} for (a, b), count in mined.follows.items()],
        "calls": [{"from": a, "to": b, "count": count} for (a, b), count in mined.calls.items()],
        "variants": [
            {"steps": v.steps, "count": len(v.runs), "failed": v.failed, "name": v.name or None,
             "runs": [run.id for run in v.runs]}
            for v in mined.variants
        ],
        "sequences": [
            {"steps": s.steps, "runs": s.runs, "count": s.count, "failed": s.failed} for s in mined.sequences
        ],
        "bottlenecks": list(map(_timing_json, mined.timings)),
        "conformance": {
            "checked": len(mined.conformance), "deviating": list(map(_conformance_json, mined.deviating)),
        },
    }  # fmt: skip


def _timing_json(timing: Timing) -> dict[str, Any]:
    shares = {"p50_ms": 0.5, "p95_ms": 0.95, "p99_ms": 0.99, "min_ms": 0, "max_ms": 1}
    return {
        "step": timing.step,
        "count": timing.count,
        **{
            name: None if (s := timing.at(share)) is None else round(s * 1000, 2)
            for name, share in shares.items()
        },
        "timed": len(timing.seconds),
        "failed": timing.failed,
        "human_ms": round(timing.human * 1000, 2),
        "tokens": round(timing.tokens),
        "cost_usd": None if timing.unpriced or not timing.tokens else round(timing.cost, 8),
    }


def _conformance_json(checked: Conformance) -> dict[str, Any]:
    deviations = [
        {"kind": one.kind, "step": one.step, "after": one.after or None, "agent": one.agent, "at": iso(one.t)}
        for one in checked.deviations
    ]
    return {"run": checked.run.id, "score": round(checked.score, 4), "deviations": deviations}

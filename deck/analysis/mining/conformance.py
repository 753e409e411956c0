"""How far a run keeps to what other runs do."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from deck.analysis.mining.steps import Move, Run, RunOutcome, moves_of

FEWEST_RUNS = 5
NEARLY_ALWAYS = 0.95


class Deviation(NamedTuple):
    kind: str  # "new step", "new order" or "skipped"
    step: str
    after: str
    agent: str
    t: float

    def __str__(self) -> str:
        place = f"{self.after} → {self.step}" if self.kind == "new order" else self.step
        return f"{self.kind} {place}"


class Conformance(NamedTuple):
    run: Run
    score: float  # the share of its distinct moves, and of the steps expected of it, that conform
    deviations: list[Deviation]


class ProcessModel:
    """The moves made in at least two runs, so that no run conforms only to itself."""

    def __init__(self, moves: set[Move], expected: dict[str, set[str]] | None = None) -> None:
        self._moves, self._steps = moves, {step for move in moves for step in move}
        self._expected = expected or {}  # by a run's first step: what nearly all that ended well went through

    @classmethod
    def of(cls, runs: Sequence[Run], moves: Sequence[frozenset[Move]]) -> "ProcessModel":
        """`moves` are those of each run."""
        made, ended_well = Counter[Move](), Counter[str]()
        held: dict[str, Counter[str]] = {}
        alike = Counter((run.steps[0].name, run.outcome, own) for run, own in zip(runs, moves, strict=True))
        for (first, outcome, own), count in alike.items():
            made.update(dict.fromkeys(own, count))
            if outcome is RunOutcome.DONE:
                ended_well[first] += count
                held.setdefault(first, Counter()).update(dict.fromkeys([step for _, step in own], count))
        expected = {
            first: {step for step, count in steps.items() if count >= NEARLY_ALWAYS * ended_well[first]}
            for first, steps in held.items()
            if ended_well[first] >= FEWEST_RUNS
        }
        return cls({move for move, count in made.items() if count > 1}, expected)

    def check(self, run: Run, moves: frozenset[Move] | None = None) -> Conformance:
        moves = moves_of(run) if moves is None else moves
        strange, skipped = set(moves - self._moves), list[str]()
        if run.outcome is RunOutcome.DONE and (expected := self._expected.get(run.steps[0].name)):
            skipped = sorted(expected.difference([step for _, step in moves]))
        if not strange and not skipped:
            return Conformance(run, 1.0, [])
        score, deviations, new = (len(moves) - len(strange)) / (len(moves) + len(skipped)), [], set[str]()
        for step in run.steps:
            if step.name not in self._steps and step.name not in new:
                new.add(step.name)
                deviations.append(Deviation("new step", step.name, step.after, step.agent, step.start))
            elif (step.after, step.name) in strange and step.name not in new and step.after not in new:
                strange.remove((step.after, step.name))
                deviations.append(Deviation("new order", step.name, step.after, step.agent, step.start))
        deviations += [Deviation("skipped", name, "", run.id, run.steps[-1].start) for name in skipped]
        return Conformance(run, score, deviations)

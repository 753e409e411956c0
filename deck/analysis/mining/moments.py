"""From a mined row back to the runs behind it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from deck.analysis.mining.steps import Run, Step
from deck.analysis.mining.variants import Path, kept_of, names_of


class Moment(NamedTuple):
    run: Run
    step: Step
    times: int = 1  # that the run did this


def of_step(runs: Iterable[Run], name: str) -> list[Moment]:
    """Each run's slowest, slowest first."""
    held = ((run, [step for step in run.steps if step.name == name]) for run in runs)
    found = [Moment(run, max(steps, key=_length), len(steps)) for run, steps in held if steps]
    return sorted(found, key=lambda moment: -_length(moment.step))


def of_move(runs: Iterable[Run], before: str, name: str) -> list[Moment]:
    return _firsts((run, [s for s in run.steps if s.name == name and s.after == before]) for run in runs)


def of_call(runs: Iterable[Run], parent: str, name: str) -> list[Moment]:
    return _firsts((run, [s for s in run.steps if s.name == name and s.parent == parent]) for run in runs)


def of_sequence(runs: Iterable[Run], path: Path) -> list[Moment]:
    def starts(run: Run) -> Iterator[Step]:
        names = names_of(run)
        kept = kept_of(names) if path[-1] in names else []
        collapsed = tuple(names[position] for position in kept)
        return (run.steps[at] for n, at in enumerate(kept) if collapsed[n : n + len(path)] == path)

    return _firsts((run, list(starts(run))) for run in runs)


def of_runs(runs: Iterable[Run]) -> list[Moment]:
    """At the last failure, or else at the last step."""
    return _firsts((run, [s for s in run.steps if s.failed][-1:] or run.steps[-1:]) for run in runs)


def _firsts(held: Iterable[tuple[Run, list[Step]]]) -> list[Moment]:
    """Latest first."""
    found = [Moment(run, steps[0], len(steps)) for run, steps in held if steps]
    return sorted(found, key=lambda moment: -moment.step.start)


def _length(step: Step) -> float:
    return step.seconds or 0.0

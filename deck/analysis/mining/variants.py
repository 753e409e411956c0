"""The paths that runs take, whole and in short pieces."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from msgspec import Struct

from deck.analysis.mining.repeats import LONGEST_CYCLE
from deck.analysis.mining.steps import Run, RunOutcome

Path = tuple[str, ...]

SEQUENCE_LENGTHS = (3, 4, 5)
MOST_SEQUENCES = 40
HAPPY, FAILING = "happy path", "failing"

_name_of = attrgetter("name")


class Variant(Struct):
    steps: Path
    runs: list[Run]
    done: int
    failed: int
    name: str = ""


class Recurring(Struct):
    """A short sequence that many runs hold."""

    steps: Path
    runs: int = 0
    count: int = 0
    failed: int = 0  # of the runs


def kept_of(names: Sequence[str]) -> list[int]:
    """The positions that are left when a step or a short cycle that repeats at once is given only once."""
    kept, path = list[int](), list[str]()
    for position, name in enumerate(names):
        repeated = name in path[-LONGEST_CYCLE:]
        kept.append(position)
        path.append(name)
        for period in range(1, min(len(path) // 2, LONGEST_CYCLE) + 1) if repeated else ():
            if path[-1 - period] == name and path[-period:] == path[-2 * period : -period]:
                del path[-period:], kept[-period:]
                break
    return kept


def names_of(run: Run) -> Path:
    return tuple(map(_name_of, run.steps))


def variants_of(runs: Iterable[Run]) -> list[Variant]:
    """Commonest first."""
    collapsed, by_path = dict[Path, Path](), dict[Path, list[Run]]()
    for run in runs:
        if (names := names_of(run)) not in collapsed:
            collapsed[names] = tuple([names[position] for position in kept_of(names)])
        by_path.setdefault(collapsed[names], []).append(run)
    variants = []
    for path, taken_by in sorted(by_path.items(), key=lambda item: (-len(item[1]), item[0])):
        outcomes = [run.outcome for run in taken_by]
        done, failed = outcomes.count(RunOutcome.DONE), outcomes.count(RunOutcome.FAILED)
        variants.append(Variant(path, taken_by, done, failed, FAILING if failed > done else ""))
    # A run in which nothing was called took no path, and one run alone is no habit.
    worked = (one for one in variants if len(one.steps) > 1 and one.done > 1 and not one.name)
    if happy := max(worked, key=attrgetter("done"), default=None):
        happy.name = HAPPY
    return variants


def sequences_of(variants: Iterable[Variant]) -> list[Recurring]:
    """Those in the most runs first. One that only ever occurs inside a longer one is left out."""
    found: dict[Path, Recurring] = {}
    for variant in variants:
        for steps, count in Counter(_pieces(variant.steps)).items():
            if steps not in found:
                found[steps] = Recurring(steps)
            one, runs = found[steps], len(variant.runs)
            one.runs += runs
            one.count += count * runs
            one.failed += variant.failed
    frequent = [one for one in found.values() if one.count > 1]
    parts = ((part, one) for one in frequent for part in (one.steps[1:], one.steps[:-1]))
    inside = {part for part, one in parts if part in found and found[part].count == one.count}
    frequent = [one for one in frequent if one.steps not in inside]
    return sorted(frequent, key=lambda one: (-one.runs, -one.count, one.steps))[:MOST_SEQUENCES]


def _pieces(path: Path) -> Iterator[Path]:
    for length in SEQUENCE_LENGTHS:
        yield from zip(*(path[offset:] for offset in range(length)), strict=False)

"""Where the time and the money go, step by step."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

from msgspec import Struct

from deck.analysis.mining.percentiles import percentile
from deck.analysis.mining.steps import Step


class Timing(Struct):
    """An agent's step covers its own calls, in time and in spend."""

    step: str
    count: int
    failed: int
    seconds: list[float]  # in order, of those whose length is known
    human: float
    tokens: float
    cost: float
    unpriced: float

    def at(self, share: float) -> float | None:
        return percentile(self.seconds, share) if self.seconds else None


def timings_of(steps: Iterable[Step]) -> list[Timing]:
    """Slowest first, by p95."""
    by_name = defaultdict[str, list[Step]](list)
    for step in steps:
        by_name[step.name].append(step)
    timings = []
    for name, found in by_name.items():
        if found[0].is_agent:  # a child may be here as a step of its parent, and as a run of its own
            found = list({(step.agent, step.key): step for step in found}.values())
        seconds = sorted([step.seconds for step in found if step.seconds is not None])
        sums = (sum(map(attrgetter(part), found)) for part in ("human", "tokens", "cost", "unpriced"))
        timings.append(Timing(name, len(found), sum(map(attrgetter("failed"), found)), seconds, *sums))
    return sorted(timings, key=lambda timing: (-(timing.at(0.95) or 0), timing.step))

"""Where the time and the money go, step by step."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct, field

from deck.analysis.mining.steps import Step

SORTED_AT_ONCE = 4096  # no other thread runs during a sort, and sorted stretches merge quickly


class Timing(Struct):
    """An agent's step covers its own calls, in time and in spend."""

    step: str
    count: int = 0
    failed: int = 0
    seconds: list[float] = field(default_factory=list)  # in order, of those whose length is known
    human: float = 0.0
    tokens: float = 0.0
    cost: float = 0.0
    unpriced: float = 0.0

    def at(self, share: float) -> float | None:
        return percentile(self.seconds, share) if self.seconds else None


def timings_of(steps: Iterable[Step], pause: Callable[[], None]) -> list[Timing]:
    """Slowest first, by p95."""
    timings: dict[str, Timing] = {}
    for step in _each_once(steps):
        timing = timings.get(step.name) or timings.setdefault(step.name, Timing(step.name))
        timing.count += 1
        timing.failed += step.failed
        timing.human += step.human
        timing.tokens += step.tokens
        timing.cost += step.cost
        timing.unpriced += step.unpriced
        if step.seconds is not None:
            timing.seconds.append(step.seconds)
            if len(timing.seconds) % SORTED_AT_ONCE == 0:
                timing.seconds[-SORTED_AT_ONCE:] = sorted(timing.seconds[-SORTED_AT_ONCE:])
    for timing in timings.values():
        pause()
        timing.seconds.sort()
    return sorted(timings.values(), key=lambda timing: (-(timing.at(0.95) or 0), timing.step))


def _each_once(steps: Iterable[Step]) -> Iterator[Step]:
    """A child may be here as a step of its parent, and as a run of its own."""
    agents = {}
    for step in steps:
        if step.is_agent:
            agents[step.agent, step.key] = step
        else:
            yield step
    yield from agents.values()


def percentile(ordered: Sequence[float], share: float) -> float:
    """Interpolates linearly between the values either side of `share`, which is from 0 to 1."""
    position = share * (len(ordered) - 1)
    below = int(position)
    low, high = ordered[below], ordered[min(below + 1, len(ordered) - 1)]
    return low + (high - low) * (position - below)

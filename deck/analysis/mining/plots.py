"""Small plots in text, for the report and the screen alike."""

from bisect import bisect_right
from itertools import pairwise
from math import log10

from deck.analysis.mining.timings import Timing
from deck.present.units import duration

_SHORTEST = 0.01


def bar(share: float, width: int) -> str:
    return ("▇" * round(min(share, 1) * width) or ("▏" if share > 0 else "")).ljust(width)


def spread(timing: Timing, longest: float, width: int) -> str:
    """Solid as far as the p50, and shaded to the p95, on a log scale."""

    def reach(seconds: float | None) -> int:
        if seconds is None:
            return 0
        decades = log10(max(longest, 1.0) / _SHORTEST)
        return min(max(round(log10(max(seconds, _SHORTEST) / _SHORTEST) / decades * width), 1), width)

    return ("▇" * reach(timing.at(0.5))).ljust(reach(timing.at(0.95)), "░").ljust(width)


def histogram(ordered: list[float], columns: int) -> list[int]:
    """How many fall in each of some equal stretches of a log scale, from the first to the last."""
    low, high = max(ordered[0], 0.001), max(ordered[-1], 0.001)
    edges = [bisect_right(ordered, low * (high / low) ** (n / columns)) for n in range(1, columns)]
    return [later - earlier for earlier, later in pairwise([0, *edges, len(ordered)])]


def length(seconds: float | None) -> str:
    if seconds is None:
        return "?"
    return f"{seconds * 1000:.0f}ms" if seconds < 0.9995 else duration(seconds)


def path_text(steps: tuple[str, ...], most: int = 14) -> str:
    """Tools are the commonest steps, so their type goes without saying."""
    names = [step.removeprefix("tool:") for step in steps[:most]]
    return " → ".join(names) + (f" … {len(steps) - most} more" if len(steps) > most else "")

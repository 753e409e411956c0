from collections.abc import Sequence


def percentile(ordered: Sequence[float], share: float) -> float:
    """Interpolates linearly between the values either side of `share`, which is from 0 to 1."""
    position = share * (len(ordered) - 1)
    below = int(position)
    low, high = ordered[below], ordered[min(below + 1, len(ordered) - 1)]
    return low + (high - low) * (position - below)

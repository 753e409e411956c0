"""Claude Code's context windows."""

import re

STANDARD, LONG = 200_000, 1_000_000

_LONG_ON_REQUEST = re.compile(r"(?:opus-4[-.]6|sonnet-4(?:[-.][056])?)(?![-.]?\d{1,2}\b)")


def is_long_on_request(model: str) -> bool:
    """Whether the model gets the standard window unless the user asks for the long one."""
    return bool(_LONG_ON_REQUEST.search(model))


def usual_window(model: str, listed: int | None) -> int | None:
    """`listed` is what the model can take. What Claude Code assumes of another maker's is not recorded."""
    if model.endswith("[1m]"):
        return LONG
    if is_long_on_request(model):
        return STANDARD
    return listed if "claude" in model.lower() else None

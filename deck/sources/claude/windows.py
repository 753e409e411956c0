"""Claude Code's context windows."""

import re
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from deck.sources.recorder import Recorder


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


class Window(Struct, array_like=True):
    """States the window of a model that has two, once the record shows which is in use."""

    asked_for_long: bool = False
    long_model: str = ""  # the one that was last stated to have the long window

    def requested(self, model: str, betas: list[str] | None) -> None:
        if betas is not None and is_long_on_request(model):
            self.asked_for_long = any(beta.startswith("context-1m") for beta in betas)

    def command_said(self, output: str) -> None:
        if "Set model to" in output[:60]:
            self.asked_for_long = "1M context" in output or "[1m]" in output

    def answered(self, agent: "Recorder", model: str, context: int) -> None:
        if (
            (self.asked_for_long or context > STANDARD)
            and model != self.long_model
            and is_long_on_request(model)
        ):
            self.asked_for_long, self.long_model = True, model
            agent.profile(model=model, context_window=LONG)
        elif not self.asked_for_long and model == self.long_model != "":
            self.long_model = ""
            agent.profile(model=model, context_window=STANDARD)

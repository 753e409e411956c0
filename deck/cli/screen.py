"""What the commands that open the screen share."""

import functools
import gc
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from deck.widgets.view_table import VIEWS

_ALIASES = {"hierarchy": "seats"}


@dataclass
class ScreenOptions:
    view: str | None
    step: bool
    ascii_only: bool
    read_only: bool


def screen_options(run: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of the screen, as its `screen` argument."""

    @click.option("--view", type=click.Choice([*VIEWS, *_ALIASES]), help="The first view.")
    @click.option("--step", is_flag=True, help="No animation and no timed playback.")
    @click.option("--ascii", "ascii_only", is_flag=True, help="Draw with ASCII alone.")
    @click.option("--read-only", is_flag=True, help="Show terminals, but type nothing and start nothing.")
    @functools.wraps(run)
    def with_screen(
        *, view: str | None, step: bool, ascii_only: bool, read_only: bool, **others: Any
    ) -> None:
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise click.UsageError("the screen needs a terminal. In a pipe, use `deck ls`")
        gc.disable()  # until the screen is imported, which makes no garbage
        os.environ.setdefault("ESCDELAY", "30")
        os.environ.setdefault("TEXTUAL_FPS", "500")  # deck paces its own frames, so none should wait again
        run(screen=ScreenOptions(_ALIASES.get(view or "", view), step, ascii_only, read_only), **others)

    return with_screen

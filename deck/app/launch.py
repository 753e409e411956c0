"""Puts the app together, and runs it."""

import gc
import os
import sys
from collections.abc import Callable

from deck.app.app import DeckApp, choose_palette
from deck.app.feature import Feature
from deck.app.features.attaching import Attaching
from deck.app.features.driving import Driving
from deck.app.features.navigation import Navigation
from deck.app.features.shell import Shell
from deck.app.features.transport import Transport
from deck.app.shutdown import hang_up_on_write_errors
from deck.config.sections.screen import Section
from deck.widgets.state import DeckState

Maker = Callable[[DeckApp], Feature]


def make_app(state: DeckState, *feeds: Maker, ascii_only: bool = False) -> DeckApp:
    """`feeds` are the features that fill the fleet, and any that only this command has."""
    screen = state.config.get(Section)
    state.step = state.step or screen.step or os.environ.get("TEXTUAL_ANIMATIONS") == "none"
    unicode = (sys.__stderr__.encoding if sys.__stderr__ else "utf-8").lower().startswith("utf")
    state.palette = choose_palette(screen.theme, ascii_only=ascii_only or screen.ascii or not unicode)
    return DeckApp(state, [*feeds, Navigation, Transport, Attaching, Driving, Shell])


def run(app: DeckApp) -> None:
    # Events are not tracked by the collector of cycles, but the lists that hold them are, and are long.
    gc.freeze()
    gc.enable()
    sys.setswitchinterval(0.001)  # the threads that read keys and write output wait this long for a turn
    hang_up_on_write_errors()
    app.run()
    for details in app.state.faults.tracebacks.values():
        print(details, file=sys.stderr)
    sys.exit(app.return_code)

"""Puts the app together, and runs it."""

import gc
import os
import sys
from collections.abc import Callable

from deck.app.app import DeckApp
from deck.app.controller import Controller
from deck.app.controllers.answers import Answers
from deck.app.controllers.attach import FullScreen
from deck.app.controllers.clipboard import Clipboard
from deck.app.controllers.drive import Drive
from deck.app.controllers.inbox import InboxKeys
from deck.app.controllers.launches import Launches
from deck.app.controllers.marked_rows import MarkedRows
from deck.app.controllers.navigation import Navigation
from deck.app.controllers.playback import Playback
from deck.app.controllers.prompts import PromptReader
from deck.app.controllers.reading import Reading
from deck.app.controllers.search import Searches
from deck.app.controllers.split import Split
from deck.app.controllers.stop import Stop
from deck.app.shutdown import hang_up_on_write_errors
from deck.config.sections.screen import Section
from deck.widgets.kit.colours import choose_colours
from deck.widgets.state import DeckState

ControllerFactory = Callable[[DeckState], Controller]

# Where two can take an action, the earlier does: `back` closes the split only when nothing else is open.
ALWAYS_PRESENT = (
    *(MarkedRows, InboxKeys, PromptReader, Answers, Searches, Navigation, Reading, Playback),
    *(Split, FullScreen, Drive, Launches, Stop, Clipboard),
)


def make_app(state: DeckState, *controllers: ControllerFactory, ascii_only: bool = False) -> DeckApp:
    """`controllers` are those that fill the fleet, and any that only this command has."""
    screen = state.config.get(Section)
    state.step = state.step or screen.step or os.environ.get("TEXTUAL_ANIMATIONS") == "none"
    unicode = (sys.__stderr__.encoding if sys.__stderr__ else "utf-8").lower().startswith("utf")
    state.colours = choose_colours(screen.theme, ascii_only=ascii_only or screen.ascii or not unicode)
    return DeckApp(state, [make(state) for make in (*controllers, *ALWAYS_PRESENT)])


def run(app: DeckApp) -> None:
    # The garbage collector does not track events, but it would walk the long lists that hold them.
    gc.freeze()
    gc.enable()
    sys.setswitchinterval(0.001)  # the threads that read keys and write output wait this long for a turn
    hang_up_on_write_errors()
    app.run()
    for details in app.state.faults.tracebacks.values():
        print(details, file=sys.stderr)
    sys.exit(app.return_code)

from functools import partial

import click

from deck.cli.screen import ScreenOptions, screen_options
from deck.config.file import Config


@click.command("demo")
@screen_options
def command(screen: ScreenOptions) -> None:
    """Open the live screen on a mock fleet. It reads none of your agents' files.

    \b
    Example:
      deck demo --view graph
    """
    from deck.app.controllers.alerts import Alerts
    from deck.app.controllers.feeds.demo import Demo
    from deck.app.controllers.feeds.prices import Prices
    from deck.app.controllers.limits import Limits
    from deck.app.launch import make_app, run
    from deck.exchange.bundled import bundled_scenes
    from deck.exchange.loader import open_targets
    from deck.widgets.state import DeckState

    [scene] = open_targets([str(bundled_scenes()["demo"])]).recordings
    state = DeckState(Config.load(), step=screen.step, view=screen.view or "tree", read_only=screen.read_only)
    run(make_app(state, partial(Demo, scene=scene), Prices, Alerts, Limits, ascii_only=screen.ascii_only))

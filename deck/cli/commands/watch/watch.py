import time
from functools import partial

import click

from deck.cli.options import host_option
from deck.cli.scope import make_scope
from deck.cli.screen import ScreenOptions, screen_options
from deck.cli.times import When, WhenType
from deck.collector.wire import EVENTS_FOR, Watch, frame
from deck.config.file import Config
from deck.hosts.transport import start_collector


@click.command("watch")
@click.option("--since", type=WhenType(), help="A time, or a span such as 7d. [default: 24h, and all alive]")
@click.option("--all", "everything", is_flag=True, help="All of history.")
@host_option
@click.option("--serve", is_flag=True, help="Run the event bus beside the screen.")
@screen_options
def command(
    since: When | None, everything: bool, hosts: tuple[str, ...], serve: bool, screen: ScreenOptions
) -> None:
    """Open the live screen. `deck` alone does the same.

    \b
    Examples:
      deck
      deck --host build-box --view waves
    """
    config, scope = Config.load(), make_scope(since=since, everything=everything, hosts=hosts)
    window = round(time.time() - scope.since, 0)
    watch = Watch(scope.since, summaries_before=time.time() - EVENTS_FOR)
    early = start_collector(frame(watch))  # it reads while the screen is being imported

    from deck.app.controllers.alerts import Alerts
    from deck.app.controllers.expiry import Expiry
    from deck.app.controllers.feeds.collectors import Collectors
    from deck.app.controllers.feeds.history import History
    from deck.app.controllers.feeds.prices import Prices
    from deck.app.controllers.feeds.shared_marks import SharedMarks
    from deck.app.controllers.limits import Limits
    from deck.app.controllers.notifications import Notifications
    from deck.app.controllers.preferences import Preferences
    from deck.app.launch import ControllerFactory, make_app, run
    from deck.widgets.state import DeckState

    state = DeckState(
        config, window=window, step=screen.step, view=screen.view or "tree", read_only=screen.read_only
    )
    watching = partial(Collectors, watch=watch, names=hosts, early=early)
    controllers: list[ControllerFactory] = [
        watching,
        History,
        Prices,
        SharedMarks,
        Preferences,
        Notifications,
        Alerts,
        Limits,
        Expiry,
    ]
    if serve:
        from deck.app.controllers.feeds.bus import BusServer

        controllers.append(partial(BusServer, names=hosts))
    run(make_app(state, *controllers, ascii_only=screen.ascii_only))

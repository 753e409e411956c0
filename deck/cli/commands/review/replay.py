from dataclasses import replace
from functools import partial
from math import inf

import click

from deck.cli.scope import Scope, scope_options
from deck.cli.screen import ScreenOptions, screen_options


@click.command("replay")
@scope_options
@screen_options
def command(scope: Scope, screen: ScreenOptions) -> None:
    """Open a run in Waves, paused at its start, or at --at.

    A TARGET is an agent's id or a prefix of its native id; a transcript, scene, agent-tracer log or
    AgentFlow trace; a folder of them; or a bundled scene: delegation-wave, seat-hierarchy, seven-verbs.

    \b
    Examples:
      deck replay delegation-wave
      deck replay 3f2a --at 90s
    """
    if not scope.targets:
        raise click.UsageError("name a TARGET, such as an id from `deck ls`, or delegation-wave")
    from deck.app.controllers.alerts import Alerts
    from deck.app.controllers.feeds.collectors import Collectors
    from deck.app.controllers.feeds.prices import Prices
    from deck.app.controllers.feeds.replay import Replay
    from deck.app.launch import ControllerFactory, make_app, run
    from deck.cli.reports.load import load
    from deck.model.origin import LOCAL
    from deck.widgets.state import DeckState

    loaded = load(replace(scope, at=None))
    opened, frame = loaded.opened, loaded.frame
    start = opened.start or min(agent.started or inf for agent in frame.agents())
    end = max([frame.totals.updated, *(recording.end for recording in opened.recordings)])
    start = min(start, end)
    titles = [recording.title for recording in opened.recordings] or [root.label for root in frame.roots]
    state = DeckState(
        loaded.config, loaded.fleet, window=inf, targets=scope.targets, span=(start, end + 0.001),
        title=titles[0] if len(titles) == 1 else f"{len(titles)} runs", mock=opened.mock, step=screen.step,
        view=screen.view or "waves", read_only=screen.read_only, outcome_at=frame.clock,
    )  # fmt: skip
    state.playhead.seek(min(max(scope.at.after(start) if scope.at else start + 0.0005, start), end + 0.001))
    controllers: list[ControllerFactory] = [partial(Replay, recordings=opened.recordings)]
    if opened.others:  # a collector has the bodies, and the way to the terminals
        names = sorted({agent.host for agent in frame.agents()} & set(scope.hosts) - {LOCAL})
        controllers.insert(
            0, partial(Collectors, watch=replace(scope, targets=tuple(opened.others)).watch, names=names)
        )
    run(make_app(state, *controllers, Prices, Alerts, ascii_only=screen.ascii_only))

"""Loads what a scope names into a fleet, for a report."""

import gc
import time
from dataclasses import dataclass
from functools import partial
from math import inf

from deck.cli.output import show_progress
from deck.cli.scope import Scope
from deck.collector.intake import take
from deck.collector.setup import collect_once, local_collector
from deck.config.file import Config
from deck.model.fleet import LOCAL, Fleet
from deck.model.frame import Frame
from deck.model.targets import narrow


@dataclass
class Loaded:
    """The fleet may hold more than the scope, such as relatives. The frame's roots are what is in scope."""

    config: Config
    fleet: Fleet
    frame: Frame


def load(scope: Scope) -> Loaded:
    gc.disable()  # a report is short-lived, and makes no garbage worth a pass over every event
    config, fleet = Config.load(), Fleet()
    collect_once(local_collector(config, partial(take, fleet, LOCAL)), scope.watch, show_progress)
    return Loaded(config, fleet, frame_of(fleet, scope))


def frame_of(fleet: Fleet, scope: Scope) -> Frame:
    def in_scope(frame: Frame, *, strict: bool) -> Frame:
        return (
            narrow(frame, fleet, scope.targets, strict=strict) if scope.targets else frame.since(scope.since)
        )

    live = in_scope(fleet.live(time.time()), strict=True)
    if scope.at is None:
        return live
    start = min((agent.started or inf for agent in live.agents()), default=inf)
    return in_scope(fleet.frame_at(scope.at.after(start if start < inf else live.clock)), strict=False)

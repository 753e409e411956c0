"""Loads what a scope names into a fleet, for a report."""

import gc
import time
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf

import click

from deck.analysis.prices import PriceBook
from deck.cli.output import show_progress
from deck.cli.scope import Scope
from deck.collector.intake import take
from deck.collector.setup import collect_once, local_collector
from deck.config.file import Config
from deck.exchange.opening import Opened, open_targets
from deck.exchange.recording import put_into
from deck.model.fleet import LOCAL, Fleet
from deck.model.frame import Frame
from deck.model.targets import narrow


@dataclass
class Loaded:
    """The fleet may hold more than the scope, such as relatives. The frame's roots are what is in scope."""

    config: Config
    fleet: Fleet
    frame: Frame
    prices: PriceBook
    opened: Opened = field(default_factory=Opened)  # the scenes, logs and traces among the targets


def load(scope: Scope) -> Loaded:
    gc.disable()  # a report is short-lived, and makes no garbage worth a pass over every event
    config, fleet = Config.load(), Fleet()
    opened = open_targets(scope.targets)
    put_into(fleet, opened.recordings)
    if opened.others or not scope.targets:
        watch = replace(scope, targets=tuple(opened.others)).watch
        collect_once(local_collector(config, partial(take, fleet, LOCAL)), watch, show_progress)
    if opened.mock:
        click.echo("deck: MOCK DATA: this scene was authored, not recorded", err=True)
    prices = PriceBook(config)
    prices.price(fleet)
    return Loaded(config, fleet, frame_of(fleet, scope, opened), prices, opened)


def frame_of(fleet: Fleet, scope: Scope, opened: Opened) -> Frame:
    def in_scope(frame: Frame, *, strict: bool) -> Frame:
        return (
            narrow(frame, fleet, scope.targets, strict=strict) if scope.targets else frame.since(scope.since)
        )

    live = in_scope(fleet.live(opened.clock(time.time())), strict=True)
    if scope.at is None:
        return live
    start = opened.start or min((agent.started or inf for agent in live.agents()), default=inf)
    return in_scope(fleet.frame_at(scope.at.after(start if start < inf else live.clock)), strict=False)

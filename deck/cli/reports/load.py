"""Loads what a scope names into a fleet, for a report."""

import gc
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf

import click

from deck.analysis.cost.prices import PriceBook
from deck.cli.reports.output import show_progress
from deck.cli.scope import Scope
from deck.collector.setup import collect_once, local_collector
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.config.sections.hosts import Section as HostsSection
from deck.exchange.loader import OpenedFiles, open_targets
from deck.exchange.recording import put_into
from deck.hosts.intake.intake import take
from deck.model.fleet import LOCAL, Fleet
from deck.model.frame import Frame
from deck.present.targets import narrow


@dataclass
class LoadedFleet:
    """The fleet may hold more than the scope, such as relatives. The frame's roots are what is in scope."""

    config: Config
    fleet: Fleet
    frame: Frame
    prices: PriceBook
    opened: OpenedFiles = field(default_factory=OpenedFiles)  # the scenes, logs and traces among the targets
    links: dict[str, str] = field(default_factory=dict)  # as `Hosts.links`, of the hosts that were read


def load(scope: Scope) -> LoadedFleet:
    gc.disable()  # a report is short-lived, and makes no garbage worth a pass over every event
    config, fleet = Config.load(), Fleet()
    opened = open_targets(scope.targets)
    put_into(fleet, opened.recordings)
    links = {}
    if opened.others or not scope.targets:
        watch = replace(scope, targets=tuple(opened.others)).watch
        links = _collect(fleet, config, watch, scope.hosts)
    if opened.mock:
        click.echo("deck: MOCK DATA: this scene was authored, not recorded", err=True)
    prices = PriceBook(config)
    prices.price(fleet)
    return LoadedFleet(config, fleet, frame_of(fleet, scope, opened), prices, opened, links)


def _collect(fleet: Fleet, config: Config, watch: Watch, names: Sequence[str]) -> dict[str, str]:
    only_files = watch.targets and all(map(os.path.isabs, watch.targets))  # which are this machine's
    if only_files or not (names or config.get(HostsSection).names):
        collect_once(local_collector(config, partial(take, fleet, LOCAL)), watch, show_progress)
        return {LOCAL: ""}
    from deck.cli.ssh_questions import terminal_ask
    from deck.hosts.once import read_everywhere

    return read_everywhere(fleet, config, watch, names, terminal_ask(), show_progress).links


def frame_of(fleet: Fleet, scope: Scope, opened: OpenedFiles) -> Frame:
    def in_scope(frame: Frame, *, strict: bool) -> Frame:
        return (
            narrow(frame, fleet, scope.targets, strict=strict) if scope.targets else frame.since(scope.since)
        )

    live = in_scope(fleet.live(opened.clock(time.time())), strict=True)
    if scope.at is None:
        return live
    start = opened.start or min((agent.started or inf for agent in live.agents()), default=inf)
    return in_scope(fleet.frame_at(scope.at.after(start if start < inf else live.clock)), strict=False)

"""Loads what a scope names into a fleet, for a report."""

import gc
import os
import time
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from math import inf
from typing import TYPE_CHECKING

from deck.analysis.cost.prices import PriceBook
from deck.cli.reports.output import show_progress, warn
from deck.cli.scope import Scope
from deck.collector.collector import Collector
from deck.collector.setup import collect_once, local_collector
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.config.preferences import PendingName, PreferenceStore, match_pending_names
from deck.config.sections.hosts import Section as HostsSection
from deck.config.store import StoreError
from deck.exchange.loader import OpenedFiles, open_targets
from deck.exchange.recording import put_into
from deck.hosts.intake.intake import take
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.origin import LOCAL
from deck.model.preferences import Preference
from deck.present.targets import narrow

if TYPE_CHECKING:
    from deck.hosts.hosts import Hosts


@dataclass
class LoadedFleet:
    """The fleet may hold more than the scope, such as relatives. The frame's roots are what is in scope."""

    config: Config
    fleet: Fleet
    frame: Frame
    prices: PriceBook
    opened: OpenedFiles = field(default_factory=OpenedFiles)  # the scenes, logs and traces among the targets
    links: dict[str, str] = field(default_factory=dict)  # as `Hosts.links`, of the hosts that were read


WhileConnected = Callable[[LoadedFleet, "Hosts | None"], Coroutine[None, None, None]]


def load(
    scope: Scope, *, while_connected: WhileConnected | None = None, summaries: bool = False
) -> LoadedFleet:
    """`while_connected` runs before any other host is hung up on, so that it can ask them for more.

    `summaries` is for a report that reads only agents, and none of their events. It is far quicker.
    """
    gc.disable()  # a report is short-lived, and makes no garbage worth a pass over every event
    config, fleet = Config.load(), Fleet()
    opened = open_targets(scope.targets)
    put_into(fleet, opened.recordings)
    watch = replace(scope, targets=tuple(opened.others)).watch
    if summaries and not scope.targets and scope.at is None:
        watch = Watch(watch.since, summaries_before=inf)
    links: dict[str, str] = {}
    prices, wanted = PriceBook(config), set[str]()
    preferences, pending = _read_preferences() if not opened.recordings else ({}, [])
    pinned = {agent for agent, one in preferences.items() if one.pinned and scope.or_pinned}

    @cache
    def loaded() -> LoadedFleet:
        if opened.mock:
            warn("MOCK DATA: this scene was authored, not recorded")
        prices.price(fleet)
        fleet.prefer(_with_pending_names(fleet, preferences, pending) if pending else preferences)
        return LoadedFleet(config, fleet, frame_of(fleet, scope, opened), prices, opened, links)

    def read_inexact(collector: Collector) -> bool:
        """Reads this machine's events where summaries will not do. False if there were no more such."""
        if not fleet.summaries and not pinned:
            return False
        prices.price(fleet)
        if inexact := (fleet.inexact() | pinned) - wanted:
            wanted.update(inexact)
            collector.want(wanted)
            collector.read_all()
            collector.index.close()
        return bool(inexact)

    async def use(hosts: "Hosts", collector: Collector) -> None:
        while read_inexact(collector):
            hosts.want(wanted)
            await hosts.wait_for_events(wanted)
        links.update(hosts.links)
        if while_connected:
            await while_connected(loaded(), hosts)

    if opened.others or not scope.targets:
        only_files = watch.targets and all(map(os.path.isabs, watch.targets))  # which are this machine's
        if not only_files and (scope.hosts or config.get(HostsSection).names):
            from deck.cli.ssh_questions import terminal_ask
            from deck.hosts.once import read_everywhere

            read_everywhere(fleet, config, watch, scope.hosts, terminal_ask(), show_progress, use)
            return loaded()
        collector = local_collector(config, partial(take, fleet, LOCAL))
        collect_once(collector, watch, show_progress)
        while read_inexact(collector):
            pass
        links[LOCAL] = ""
    if while_connected:
        import asyncio  # most reports start sooner without it

        asyncio.run(while_connected(loaded(), None))
    return loaded()


def _read_preferences() -> tuple[dict[str, Preference], list[PendingName]]:
    try:
        with closing(PreferenceStore()) as store:
            return store.read(), store.read_pending()
    except StoreError as error:
        warn(f"names, pins and hidden marks are left out: {error}")
        return {}, []


def _with_pending_names(
    fleet: Fleet, preferences: dict[str, Preference], names: list[PendingName]
) -> dict[str, Preference]:
    with suppress(StoreError), closing(PreferenceStore()) as store:
        for pending, agent in match_pending_names(names, fleet.live(time.time()).roots):
            store.assign(pending, agent)
        return store.read()
    return preferences


def frame_of(fleet: Fleet, scope: Scope, opened: OpenedFiles) -> Frame:
    def in_scope(frame: Frame, *, strict: bool) -> Frame:
        return (
            narrow(frame, fleet, scope.targets, strict=strict)
            if scope.targets
            else frame.since(scope.since, or_pinned=scope.or_pinned)
        )

    live = in_scope(fleet.live(opened.clock(time.time())), strict=True)
    if scope.at is None:
        return live
    start = opened.start or min((agent.started or inf for agent in live.agents()), default=inf)
    return in_scope(fleet.frame_at(scope.at.after(start if start < inf else live.clock)), strict=False)

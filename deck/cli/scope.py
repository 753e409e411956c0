"""What a command is about: its TARGETs, `--since`, `--all`, `--at` and `--host`."""

import functools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

import click

from deck.cli.options import host_option
from deck.cli.times import When, WhenType
from deck.collector.wire import Watch
from deck.exchange.bundled import bundled_scenes

DEFAULT_WINDOW = 86_400.0


@dataclass(frozen=True)
class Scope:
    targets: tuple[str, ...] = ()  # ids, prefixes of native ids, and absolute paths
    since: float = -inf
    at: When | None = None
    hosts: tuple[str, ...] = ()
    or_pinned: bool = False  # pinned families are in it, however old

    @property
    def paths(self) -> list[str]:
        return list(filter(os.path.isabs, self.targets))

    @property
    def watch(self) -> Watch:
        return Watch(inf if self.targets else self.since, self.targets)


def make_scope(
    targets: tuple[str, ...] = (),
    since: When | None = None,
    everything: bool = False,
    at: When | None = None,
    hosts: tuple[str, ...] = (),
) -> Scope:
    if everything and since:
        raise click.UsageError("give --since or --all, not both")
    for target in targets:
        if not target or (os.sep in target and ":" not in target and not os.path.exists(target)):
            raise click.BadParameter(f"no such file or folder: {target!r}", param_hint="TARGET")
    named = tuple(map(_meant_by, targets))
    now = at.seconds if at and not at.is_span else time.time()
    start = since.before(now) if since else now - DEFAULT_WINDOW
    return Scope(named, -inf if everything or (named and not since) else start, at, hosts)


def _meant_by(target: str) -> str:
    """A bundled scene's name yields to a file, but not to a folder: many a project has one called demo."""
    if not os.path.isfile(target) and (scene := bundled_scenes().get(target)):
        return scene
    return os.path.realpath(target) if os.path.exists(target) else target


def scope_options(run: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options that every report has, as its `scope` argument."""

    @click.argument("targets", nargs=-1, metavar="[TARGET]...")
    @click.option(
        "--since", type=WhenType(), help="A time, or a span such as 7d. [default: 24h, and all alive]"
    )
    @click.option("--all", "everything", is_flag=True, help="All of history.")
    @click.option("--at", type=WhenType(), help="As things stood then: a time, or a span from the start.")
    @host_option
    @functools.wraps(run)
    def with_scope(*, targets: Any, since: Any, everything: Any, at: Any, hosts: Any, **others: Any) -> None:
        run(scope=make_scope(targets, since, everything, at, hosts), **others)

    return with_scope

"""Finds the installed sources."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points

from deck.config.file import Config, ConfigError, suggest
from deck.config.sections.sources import Section
from deck.config.store import StoreError
from deck.model.problems import Problem, UserError
from deck.sources.engine import NO_ENGINE, Engine
from deck.sources.footprint import Footprint
from deck.sources.source import Source
from deck.sources.storage.found_roots import found_roots

GROUP = "deck.sources"


def load_sources(
    config: Config, environment: Mapping[str, str] = os.environ
) -> tuple[list[Source], list[Problem]]:
    """One source that fails to load leaves the others running."""
    loaded = [try_loading(point, config, environment) for point in source_points(config)]
    sources = [_with_found_roots(one) for one in loaded if not isinstance(one, Problem)]
    return sources, [one for one in loaded if isinstance(one, Problem)]


def source_points(config: Config) -> list[EntryPoint]:
    points = sorted(entry_points(group=GROUP), key=lambda point: point.name)
    for engine in config.get(Section).roots.keys() - {point.name for point in points}:
        advice = suggest(engine, [point.name for point in points])
        raise config.error(f"sources.roots.{engine}", f"no such engine. {advice}")
    return points


def try_loading(point: EntryPoint, config: Config, environment: Mapping[str, str]) -> Source | Problem:
    try:
        source: Source = point.load()(environment, config)
    except ConfigError:
        raise
    except Exception as error:
        return Problem(point.value, f"the {point.name} source failed to load: {error!r}")
    return source


def footprint_of(point: EntryPoint) -> Footprint | None:
    """None if its package lists none, or fails to load, which loading the source then reports."""
    try:
        found: Footprint = import_module(point.module.rpartition(".")[0]).FOOTPRINTS[point.name]
    except Exception:
        return None
    return found


def load_source(engine: str, config: Config) -> Source:
    return _with_found_roots(_source_class(engine)(os.environ, config))


def _with_found_roots(source: Source) -> Source:
    with suppress(StoreError):  # the collector reports it
        for root in found_roots().get(source.engine, ()):
            source.add_root(root)
    return source


@cache
def description_of(engine: str) -> Engine:
    """An engine whose source does not load here has no tools and no commands."""
    try:
        return _source_class(engine).description
    except UserError:
        return NO_ENGINE


@cache
def _source_class(engine: str) -> type[Source]:
    for point in entry_points(group=GROUP, name=engine):
        try:
            found: type[Source] = point.load()
        except Exception as error:
            raise UserError(f"the {engine} source failed to load: {error!r}") from None
        return found
    raise UserError(f"deck has no source for {engine}, so it does not know its screen")

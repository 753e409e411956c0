"""Finds the installed sources."""

import os
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points

from deck.config.file import Config, ConfigError, suggest
from deck.config.sections.sources import Section
from deck.model.problems import Problem, UserError
from deck.sources.engine import NO_ENGINE, Engine
from deck.sources.source import Source

GROUP = "deck.sources"


def load_sources(
    config: Config, environment: Mapping[str, str] = os.environ
) -> tuple[list[Source], list[Problem]]:
    """One source that fails to load leaves the others running."""
    sources, problems = [], []
    points = sorted(entry_points(group=GROUP), key=lambda point: point.name)
    for engine in config.get(Section).roots.keys() - {point.name for point in points}:
        advice = suggest(engine, [point.name for point in points])
        raise config.error(f"sources.roots.{engine}", f"no such engine. {advice}")
    for point in points:
        try:
            sources.append(point.load()(environment, config))
        except ConfigError:
            raise
        except Exception as error:
            problems.append(Problem(point.value, f"the {point.name} source failed to load: {error!r}"))
    return sources, problems


def load_source(engine: str, config: Config) -> Source:
    return _source_class(engine)(os.environ, config)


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

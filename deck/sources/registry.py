"""Finds the installed sources."""

import os
from collections.abc import Mapping
from importlib.metadata import entry_points

from deck.config.file import Config, ConfigError, suggest
from deck.config.sections.sources import Section
from deck.model.problems import Problem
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

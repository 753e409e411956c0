"""Loads an engine's source once the engine shows up, and finds the roots that its processes use."""

import os
from collections.abc import Iterator, Mapping
from importlib.metadata import EntryPoint

from deck.config.file import Config
from deck.config.sections.sources import Section
from deck.config.store import StoreError, store_path
from deck.model.problems import Problem
from deck.sources.footprint import Footprint, expanded, home_in, paths_in
from deck.sources.live.processes import ProcessTable
from deck.sources.registry import footprint_of, source_points, try_loading
from deck.sources.source import Source
from deck.sources.storage.archive import has_copies
from deck.sources.storage.found_roots import found_roots, keep_root


class Discovery:
    def __init__(self, config: Config, environment: Mapping[str, str] = os.environ) -> None:
        self._config, self._environment, self._home = config, environment, home_in(environment)
        self.sources: dict[str, Source] = {}
        self.problems: list[Problem] = []
        self._absent: dict[str, EntryPoint] = {point.name: point for point in source_points(config)}
        self._footprints = {
            name: found for name, point in self._absent.items() if (found := footprint_of(point))
        }
        self._found: dict[str, list[str]] = {}
        try:
            self._found = found_roots()
        except StoreError as error:
            self._report(error)
        named = config.get(Section).roots
        for name in list(self._absent):
            if (
                name in named
                or name in self._found
                or config.has_table(name)
                or self._shows(name)
                or has_copies(name)
            ):
                self._load(name)

    def given_roots(self) -> dict[str, list[str]]:
        """Those from the environment and the config, which stay the same as engines and roots are found."""
        roots = {name: source.given_roots for name, source in self.sources.items()}
        for name, footprint in self._footprints.items():
            named = [expanded(root, self._home) for root in self._config.get(Section).roots.get(name, [])]
            roots[name] = [*footprint.paths(self._home, self._environment), *named]
        return dict(sorted(roots.items()))

    def absent_roots(self) -> dict[str, str]:
        """The likeliest folder of each engine that has not shown up."""
        paths = {name: self._footprints[name].paths(self._home, self._environment) for name in self._absent}
        return {name: found[0] for name, found in paths.items() if found}

    def load_all(self) -> None:
        for name in list(self._absent):
            self._load(name)

    def look(self, processes: ProcessTable) -> bool:
        """Whether there is somewhere new to read."""
        arrived = [name for name in self._absent if self._shows(name)]
        for name in arrived:
            self._load(name)
        added = [self._add_root(name, root) for name, root in self._roots_in_use(processes)]
        return bool(arrived) or any(added)

    def _shows(self, name: str) -> bool:
        return name not in self._footprints or self._footprints[name].exists(self._home, self._environment)

    def _load(self, name: str) -> None:
        loaded = try_loading(self._absent.pop(name), self._config, self._environment)
        if isinstance(loaded, Problem):
            self.problems.append(loaded)
            return
        self.sources[name] = loaded
        for root in self._found.get(name, ()):
            loaded.add_root(root)

    def _roots_in_use(self, processes: ProcessTable) -> Iterator[tuple[str, str]]:
        engines = {name: source.description for name, source in self.sources.items()}
        footprints = {name: Footprint(engine.roots, engine.programs) for name, engine in engines.items()}
        for name, footprint in (footprints | self._footprints).items():
            for pid in processes.named(*footprint.programs) if footprint.programs else ():
                variables = processes.variables(pid, footprint.variables)
                # Another home is kept apart on purpose, as for a sandbox, a container or a test.
                if os.path.normpath(variables.get("HOME", "")) == os.path.normpath(self._home):
                    for path in paths_in(
                        [one for one in footprint.roots if "$" in one], self._home, variables
                    ):
                        root = path if os.path.isabs(path) else os.path.join(processes.cwd(pid), path)
                        if os.path.isabs(root) and os.path.isdir(root):
                            yield name, os.path.normpath(root)

    def _add_root(self, name: str, root: str) -> bool:
        if name in self._absent:
            self._load(name)
        if name not in self.sources or not self.sources[name].add_root(root):
            return False
        try:
            keep_root(name, root)
        except StoreError as error:
            self._report(error)
        return True

    def _report(self, error: StoreError) -> None:
        if (problem := Problem(str(store_path("roots")), str(error))) not in self.problems:
            self.problems.append(problem)

import os
import time
from functools import partial
from math import inf

from deck.collector.collector import Collector
from deck.collector.index.database import Index, index_path
from deck.collector.setup import collect_once
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.hosts.intake.intake import take
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL
from tests.support.processes import Processes


class Watching:
    """The real collector, index and fleet over the scratch HOME. Each `look` goes on from the last."""

    def __init__(self, *source_types, processes=None, since=-inf, targets=()):
        self.fleet, self.scope = Fleet(), Watch(since, targets)
        self.processes = Processes() if processes is None else processes
        sources = [kind(os.environ, Config.load()) for kind in source_types]
        index = Index(index_path(sources))
        self.collector = Collector(sources, index, self.processes, partial(take, self.fleet, LOCAL))

    def look(self, now=None):
        """The agents, by native id."""
        collect_once(self.collector, self.scope, lambda done, total: None)
        return {agent.native_id: agent for agent in self.fleet.live(now or time.time()).agents()}

    def events(self):
        return {agent: list(track.events) for agent, track in self.fleet.tracks.items()}

    def problems(self):
        return [problem.message for _, problem in self.fleet.problems()]

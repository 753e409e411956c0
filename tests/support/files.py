"""Writes and opens scenes, logs and traces."""

import json

from deck.analysis.signals import refusals_in, signals_in
from deck.exchange.loader import open_targets
from deck.exchange.recording import put_into
from deck.model.fleet import Fleet


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    return path


class Replay:
    """Files in a fleet. Moments are seconds from the start; by default, the end."""

    def __init__(self, *paths):
        self.opened, self.fleet = open_targets(map(str, paths)), Fleet()
        put_into(self.fleet, self.opened.recordings)

    def frame(self, at=None):
        if at is None:
            return self.fleet.live(self.opened.clock(max(one.end for one in self.opened.recordings)))
        return self.fleet.frame_at(self.opened.start + at)

    def agents(self, at=None):
        return {agent.label: agent for agent in self.frame(at).agents()}

    def statuses(self, at=None):
        return {label: agent.status for label, agent in self.agents(at).items()}

    def signals(self, at=None):
        return signals_in(self.fleet, self.frame(at))

    def refusals(self, at=None):
        return refusals_in(self.fleet, self.frame(at))

    def problems(self):
        return [problem.message for _, problem in self.fleet.problems()]

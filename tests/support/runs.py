"""Puts runs into a fleet, event by event, and judges or mines them."""

import itertools

from deck.analysis.guards.guards import Guards
from deck.analysis.mining import run_history
from deck.analysis.mining.mined import mine
from deck.analysis.mining.profiles import RunProfiles
from deck.analysis.mining.runs import FleetSnapshot
from deck.config.sections.guards import Section
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.observations import Observation, Presence, Terminal
from deck.model.origin import LOCAL, Origin
from deck.model.status import Status
from deck.model.tokens import Tokens

START = 1_780_000_000.0


class World:
    """Each event is a second after the last."""

    def __init__(self, start=START):
        self.fleet, self.t, self.keys = Fleet(), start, itertools.count(1)
        self.fleet.reprice(lambda response: response.tokens.total / 1000 if response.model else None, ())

    def agent(self, name="root", project="shop", engine="claude", parent=None, **profile):
        actor = Actor(self, f"{engine}:{name}").emit(e.Profile, cwd=f"/work/{project}", after=0, **profile)
        actor.emit(e.Label, name, after=0)
        if parent:
            actor.emit(e.Link, parent.id, after=0)
        return actor.prompt(parent.id if parent else e.HUMAN)

    def ran(self, names, times=1, status=Status.DONE, took=1, **options):
        """Whole runs, each of which calls these tools."""
        for _ in range(times):
            actor = self.agent(f"run{next(self.keys)}", **options)
            for name in names.split():
                actor.did(name, took=took)
            actor.end(status)
        return actor

    def see(self, *observations):
        self.fleet.observe(LOCAL, self.t, observations)

    def frame(self, later=0):
        return self.fleet.live(self.t + later)

    def records(self, later=0):
        return FleetSnapshot(self.fleet, self.frame(later))

    def mined(self, later=0):
        return mine(self.records(later).runs())

    def profiles(self):
        return RunProfiles(run_history.profiles_of(run for _, run in run_history.summaries(self.records())))

    def alerts(self, later=0, profiles=None, **settings):
        guards = Guards(self.fleet, Section(**settings), profiles)
        guards.update(self.frame(later))
        return guards.alerts

    def tripped(self, later=0, profiles=None, **settings):
        return [(alert.guard, alert.agent) for alert in self.alerts(later, profiles, **settings)]


class Actor:
    def __init__(self, world, agent):
        self.world, self.id = world, agent

    def emit(self, kind, /, *fields, after=1, **more):
        self.world.t += after
        self.world.fleet.add(Origin(LOCAL, "test", self.id), [kind(self.world.t, self.id, *fields, **more)])
        return self

    def prompt(self, sender=e.HUMAN, after=1):
        return self.emit(e.Delivery, next(self.world.keys), sender, e.Verb.PROMPT, "Go on", after=after)

    def call(self, name="Bash", given=None, after=1, **more):
        """Returns its key. Unless it is `given`, its input is like no other's."""
        key = next(self.world.keys)
        given = f"input {key}" if given is None else given
        self.emit(e.ToolCall, key, name, given, digest=(given and e.key_of(given)) or 0, after=after, **more)
        return key

    def result(self, key, got="ok", took=1, failed=False):
        return self.emit(e.ToolResult, key, failed, digest=e.key_of(got) if got else 0, after=took)

    def did(self, name="Bash", given=None, got="ok", took=1, failed=False, **more):
        return self.result(self.call(name, given, **more), got, took, failed)

    def spend(self, tokens, model="priced"):
        """A dollar a thousand."""
        return self.emit(e.Response, next(self.world.keys), model, Tokens(tokens), after=0.001)

    def spawn(self, name, **profile):
        return self.world.agent(name, parent=self, **profile)

    def end(self, status=Status.DONE, why="its turn ended"):
        return self.emit(e.StatusChange, status, why)

    def process(self, presence=Presence.BUSY, pid=42, **more):
        terminal = None if presence is Presence.GONE else Terminal(pid, 1.0)
        return Observation(self.id, presence, f"process {pid} is {presence}", terminal=terminal, **more)


def node(kind, name, start, end, *children, **more):
    """Of an AgentFlow trace; times are milliseconds from START."""
    times = {"startTime": START * 1000 + start, "endTime": None if end is None else START * 1000 + end}
    status = "running" if end is None else "completed"
    return {"type": kind, "name": name, **times, "status": status, "children": children, **more}


def trace(**nodes):
    return {"id": "node_001", "rootNodeId": next(iter(nodes)), "nodes": nodes}

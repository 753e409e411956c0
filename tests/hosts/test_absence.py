"""That a host runs no process proves something only of the agents that it could be running."""

import time

from deck.hosts.intake.replicas import Replicas
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.observations import Observation, Presence, every_agent_of
from deck.model.status import Status
from tests.hosts.test_intake import AGENT, Far, agent

NONE_RUNS = Observation(every_agent_of("claude"), Presence.GONE, "no process runs here")
UNMATCHED = Observation(every_agent_of("claude"), Presence.UNSEEN, "no process was matched to it")


def test_one_hosts_empty_process_table_does_not_kill_anothers_agent():
    replicas = Replicas(Fleet())
    Far(replicas, "a").finish(NONE_RUNS)
    b = Far(replicas, "b").send([e.Request(time.time(), AGENT)]).finish(UNMATCHED)
    assert agent(replicas).status is Status.RUNNING
    b.finish(NONE_RUNS)
    assert agent(replicas).status is Status.DEAD


def test_in_a_shared_home_it_takes_every_host_to_prove_a_death():
    replicas, record = Replicas(Fleet()), [e.Request(time.time(), AGENT)]
    Far(replicas, "a").send(record).finish(NONE_RUNS)
    b = Far(replicas, "b").finish(UNMATCHED)
    assert agent(replicas).status is Status.DEAD
    b.send(record)
    assert agent(replicas).status is Status.RUNNING
    b.finish(NONE_RUNS)
    assert agent(replicas).status is Status.DEAD
    b.end(time.time())
    assert (agent(replicas).status, agent(replicas).certain) == (Status.RUNNING, False)

"""Only a cron job's run has a record of its process."""

from typing import TYPE_CHECKING

from deck.model.observations import Observation, Presence, every_agent_of
from deck.sources.hermes.records import Execution, job_id, local_time
from deck.sources.live.liveness import SLACK, Liveness
from deck.sources.live.processes import ProcessTable

if TYPE_CHECKING:
    from deck.sources.hermes.source import HermesSource  # noqa: F401


class HermesLiveness(Liveness["HermesSource"]):
    def observe(self, processes: ProcessTable) -> list[Observation]:
        stores = self.source.own_stores()
        found = [_observe(run, processes) for store in stores for run in store.runs_under_way()]
        # A schedule is read whatever its age: one that nothing has touched for days is the one to hear of.
        why, schedules = "no record names its process", tuple(store.cron for store in stores)
        rest = Observation(every_agent_of(self.engine.name), Presence.UNSEEN, why, paths=schedules)
        return [*found, rest] if stores else []


def _observe(run: Execution, processes: ProcessTable) -> Observation:
    agent, terminal, born = job_id(run.job_id), processes.terminal(run.pid), run.process_started_at
    exact = processes.domain() is not None and born is not None
    if terminal and (
        processes.start_ticks(run.pid) == str(born)
        if exact
        else terminal.started <= (local_time(run.claimed_at) or 0) + SLACK
    ):
        return Observation(agent, Presence.ALIVE, f"process {run.pid} is alive", exact, terminal.started)
    # The ledger does not say whose pids it holds: they may be a container's.
    return Observation(agent, Presence.GONE, f"its process {run.pid} is gone", certain=False)

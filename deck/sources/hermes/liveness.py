"""Only a cron job's run has a record of its process."""

from deck.model.observations import Observation, Presence, every_agent_of
from deck.sources.hermes.records import ENGINE, Execution, job_id, local_time
from deck.sources.hermes.store import Store
from deck.sources.live.liveness import SLACK
from deck.sources.live.processes import ProcessTable


def observe_jobs(stores: list[Store], processes: ProcessTable) -> list[Observation]:
    found = [_observe(run, processes) for store in stores for run in store.runs_under_way()]
    # A schedule is read whatever its age, since an old one may mean that the scheduler has stopped.
    why, schedules = "no record names its process", tuple(store.cron for store in stores)
    rest = Observation(every_agent_of(ENGINE), Presence.UNSEEN, why, paths=schedules)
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

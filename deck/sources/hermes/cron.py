"""Cron jobs, their runs, and the ticker that starts them."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

import msgspec
from msgspec import Raw, Struct
from msgspec.json import Decoder

from deck.model import events as e
from deck.model.observations import Observation, Presence
from deck.model.problems import Problem
from deck.model.status import Status
from deck.model.text import brief
from deck.sources.compression import open_content
from deck.sources.hermes.records import Execution, Job, hermes_id, job_id
from deck.sources.parser import TICK, Clock
from deck.sources.processes import ProcessTable
from deck.sources.records import decode, parse_time
from deck.sources.source import SourceError

JOBS, EXECUTIONS = "jobs.json", "executions.db"
BEAT, SUCCESS = "ticker_heartbeat", "ticker_last_success"
TICKS_EVERY, STALE_AFTER = 60.0, 200.0  # Hermes's own figures, in seconds
JOBS_LIMIT = 64 << 20


class _Jobs(Struct):
    jobs: list[Raw]


_JOBS, _JOB = Decoder[_Jobs | list[Raw]](_Jobs | list[Raw]), Decoder(Job)


def read_jobs(path: str, problems: list[Problem]) -> list[Job]:
    with open_content(path) as (file, _):
        content = file.read(JOBS_LIMIT)
    document = decode(content, _JOBS)
    if document is None:
        raise SourceError('is not JSON of the form {"jobs": [...]}. Mend it, or run `hermes cron list`')
    jobs = []
    for number, raw in enumerate(document if isinstance(document, list) else document.jobs, 1):
        try:
            jobs.append(_JOB.decode(raw))
        except msgspec.DecodeError as error:
            problems.append(Problem(path, f"job {number} is skipped: {error}"))
    return jobs


def job_events(jobs: list[Job], executions: list[Execution], saved: float) -> Iterator[e.Event]:
    """`saved` dates a job that bears no time of its own."""
    runs_of = defaultdict(list)
    for run in sorted(executions, key=lambda run: parse_time(run.claimed_at) or 0):
        runs_of[run.job_id].append(run)
    # Hermes takes a job off its list once it has run as often as it should.
    gone = [
        Job(name, enabled=False, state="completed") for name in runs_of.keys() - {str(j.id) for j in jobs}
    ]
    for job in (*jobs, *sorted(gone, key=lambda job: str(job.id))):
        yield from _history(job, runs_of[str(job.id)], saved)


def _history(job: Job, runs: list[Execution], saved: float) -> Iterator[e.Event]:
    agent, running = job_id(job.id), bool(runs) and runs[-1].under_way
    times = (job.created_at, runs[0].claimed_at if runs else None, job.last_run_at, job.next_run_at)
    clock = Clock(min([saved, *filter(None, map(_moment, times))]))

    def at(stamp: str | None) -> float:
        clock.t = max(clock.t + TICK, _moment(stamp) or 0)
        return clock.t

    kind, cwd, model = brief(job.schedule_display or "cron"), brief(job.workdir or "", 4096), job.model or ""
    # During a run there is a process to watch, which is better evidence than the job's word.
    yield e.Profile(
        clock.t, agent, e.Role.JOB, kind, cwd, lingers=True, self_reported=not running, model=brief(model)
    )
    yield e.Label(clock.tick(), agent, brief(job.name or job.prompt or f"job {job.id}"), e.Rank.CHOSEN)
    last = e.StatusChange(clock.tick(), agent, Status.IDLE, "it has not run yet")
    yield last
    for run in runs:
        yield e.StatusChange(
            at(run.started_at or run.claimed_at), agent, Status.RUNNING, "a run is under way"
        )
        if not run.under_way:
            yield (last := e.StatusChange(at(run.finished_at), agent, *_outcome(run.status, run.error)))
    if running:
        return
    if (_moment(job.last_run_at) or 0) > last.t:  # releases before the ledger, and runs that bypass it
        outcome = _outcome("failed" if job.last_status == "error" else "completed", job.last_error)
        yield (last := e.StatusChange(at(job.last_run_at), agent, *outcome))
    undelivered = job.last_delivery_error and f"its output was not delivered: {job.last_delivery_error}"
    if job.state == "error":
        yield e.StatusChange(clock.tick(), agent, Status.FAILED, brief(job.last_error or "it is broken", 400))
    elif job.state == "paused" or (job.enabled is False and job.state != "completed"):
        why = brief(f"paused: {job.paused_reason}" if job.paused_reason else "paused")
        yield e.StatusChange(at(job.paused_at), agent, Status.STOPPED, why)
    elif last.status is not Status.IDLE:
        return
    elif undelivered:
        yield e.StatusChange(clock.tick(), agent, Status.FAILED, brief(undelivered, 400))
    elif job.state == "completed":
        yield e.StatusChange(clock.tick(), agent, Status.DONE, "it has no more runs to make")
    elif due := _due(job.next_run_at):
        t, deadline = clock.tick(), due.timestamp() + STALE_AFTER
        yield e.StatusChange(t, agent, Status.IDLE, f"next run due {due:%Y-%m-%d %H:%M %z}")
        yield e.Heartbeat(clock.tick(), agent, max(round(due.timestamp() - t), TICKS_EVERY), deadline)


def _outcome(status: str, error: str | None) -> tuple[Status, str]:
    if status == "completed":
        return Status.IDLE, "its last run completed"
    if status == "unknown":  # set only once the run's process is proven gone
        return Status.DEAD, "the process of its last run vanished"
    return Status.FAILED, brief(f"its last run failed: {error or 'no reason given'}", 400)


def _due(stamp: str | None) -> datetime | None:
    """To Hermes, a time without a zone is local."""
    with suppress(ValueError, OverflowError, OSError):
        moment = datetime.fromisoformat(stamp or "")
        return moment if moment.tzinfo else moment.astimezone()
    return None


def _moment(stamp: str | None) -> float | None:
    return parse_time(moment.isoformat()) if (moment := _due(stamp)) else None


def observe_run(run: Execution, processes: ProcessTable) -> Observation:
    agent, terminal, born = job_id(run.job_id), processes.terminal(run.pid), run.process_started_at
    exact = processes.domain() is not None and born is not None
    if terminal is None:
        is_it = False
    elif exact:
        is_it = processes.start_ticks(run.pid) == str(born)
    else:
        is_it = terminal.started <= (_moment(run.claimed_at) or 0) + 2
    if terminal and is_it:
        return Observation(agent, Presence.ALIVE, f"process {run.pid} is alive", exact, terminal.started)
    # The ledger does not say whose pids it holds: they may be a container's.
    return Observation(agent, Presence.GONE, f"its process {run.pid} is gone", certain=False)


def ticker_events(folder: str, profile: str) -> Iterator[e.Event]:
    beat, success = _epoch_in(os.path.join(folder, BEAT)), None
    if beat is None:
        raise SourceError("does not hold a time in seconds since the epoch")
    with suppress(FileNotFoundError):
        success = _epoch_in(os.path.join(folder, SUCCESS))
    # It has no id. The inode keeps two machines' tickers apart, and a shared folder's as one.
    agent, clock = (
        hermes_id(f"ticker-{e.key_of(f'{folder} {os.stat(folder).st_ino}') >> 28:08x}"),
        Clock(beat),
    )
    yield e.Profile(beat, agent, e.Role.JOB, "scheduler", self_reported=True)
    yield e.Label(clock.tick(), agent, brief(f"Hermes scheduler {profile}"), e.Rank.CHOSEN)
    if success and beat - success > STALE_AFTER:
        why = f"it ticks, but no tick has succeeded for {(beat - success) / 60:.0f} minutes"
        yield e.StatusChange(clock.tick(), agent, Status.FAILED, why)
    else:
        yield e.StatusChange(clock.tick(), agent, Status.IDLE, "it looks for due jobs every minute")
        yield e.Heartbeat(clock.tick(), agent, TICKS_EVERY, beat + STALE_AFTER)


def _epoch_in(path: str) -> float | None:
    with open_content(path) as (file, _), suppress(ValueError):
        return parse_time(float(file.read(64)))
    return None

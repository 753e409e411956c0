"""Cron jobs, their runs, and the ticker that starts them."""

import os
from collections import defaultdict
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct
from msgspec.json import Decoder

from deck.model import events as e
from deck.model.problems import Problem
from deck.model.status import Status
from deck.model.text import brief
from deck.sources.hermes.records import Execution, Job, hermes_id, job_id, local_datetime, local_time
from deck.sources.parser import Output
from deck.sources.recorder import recorder_for
from deck.sources.records import decode, parse_time
from deck.sources.source import SourceError
from deck.sources.storage.compression import open_content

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


def job_events(jobs: list[Job], executions: list[Execution], saved: float) -> list[e.Event]:
    """`saved` dates a job that bears no time of its own."""
    runs_of = defaultdict(list)
    for run in sorted(executions, key=lambda run: parse_time(run.claimed_at) or 0):
        runs_of[run.job_id].append(run)
    # Hermes takes a job off its list once it has run as often as it should.
    gone = [
        Job(name, enabled=False, state="completed") for name in runs_of.keys() - {str(j.id) for j in jobs}
    ]
    out = Output({})
    for job in (*jobs, *sorted(gone, key=lambda job: str(job.id))):
        _record_job(job, runs_of[str(job.id)], saved, out)
    return out.events


def _record_job(job: Job, runs: list[Execution], saved: float, out: Output) -> None:
    running = bool(runs) and runs[-1].under_way
    times = (job.created_at, runs[0].claimed_at if runs else None, job.last_run_at, job.next_run_at)
    agent = recorder_for(job_id(job.id), out)
    agent.advance(min([saved, *filter(None, map(local_time, times))]))

    def change(stamp: str | None, status: Status, why: str) -> tuple[Status, float]:
        agent.advance(local_time(stamp))
        agent.status(status, why)
        return status, agent.clock.t

    # During a run there is a process to watch, which is better evidence than the job's own status.
    kind = job.schedule_display or "cron"
    agent.profile(
        role=e.Role.JOB, type=kind, cwd=job.workdir, model=job.model, lingers=True, self_reported=not running
    )
    agent.label(job.name or job.prompt or f"job {job.id}", e.Rank.CHOSEN)
    status, since = change(None, Status.IDLE, "it has not run yet")
    for run in runs:
        change(run.started_at or run.claimed_at, Status.RUNNING, "a run is under way")
        if not run.under_way:
            status, since = change(run.finished_at, *_outcome(run.status, run.error))
    if running:
        return
    if (local_time(job.last_run_at) or 0) > since:  # releases before the ledger, and runs that bypass it
        outcome = _outcome("failed" if job.last_status == "error" else "completed", job.last_error)
        status, since = change(job.last_run_at, *outcome)
    if job.state == "error":
        agent.status(Status.FAILED, brief(job.last_error or "it is broken", 400))
    elif job.state == "paused" or (job.enabled is False and job.state != "completed"):
        change(
            job.paused_at,
            Status.STOPPED,
            brief(f"paused: {job.paused_reason}" if job.paused_reason else "paused"),
        )
    elif status is not Status.IDLE:
        return
    elif job.last_delivery_error:
        agent.status(Status.FAILED, brief(f"its output was not delivered: {job.last_delivery_error}", 400))
    elif job.state == "completed":
        agent.status(Status.DONE, "it has no more runs to make")
    elif due := local_datetime(job.next_run_at):
        agent.status(Status.IDLE, f"next run due {due:%Y-%m-%d %H:%M %z}")
        interval = max(round(due.timestamp() - agent.clock.t), TICKS_EVERY)
        agent.heartbeat(interval, overdue_at=due.timestamp() + STALE_AFTER)


def _outcome(status: str, error: str | None) -> tuple[Status, str]:
    if status == "completed":
        return Status.IDLE, "its last run completed"
    if status == "unknown":  # set only once the run's process is proven gone
        return Status.DEAD, "the process of its last run vanished"
    return Status.FAILED, brief(f"its last run failed: {error or 'no reason given'}", 400)


def ticker_events(folder: str, profile: str) -> list[e.Event]:
    beat, success = _epoch_in(os.path.join(folder, BEAT)), None
    if beat is None:
        raise SourceError("does not hold a time in seconds since the epoch")
    with suppress(FileNotFoundError):
        success = _epoch_in(os.path.join(folder, SUCCESS))
    # It has no id. The inode keeps two machines' tickers apart, and a shared folder's as one.
    agent = recorder_for(
        hermes_id(f"ticker-{e.key_of(f'{folder} {os.stat(folder).st_ino}') >> 28:08x}"), out := Output({})
    )
    agent.advance(beat)
    agent.profile(role=e.Role.JOB, type="scheduler", self_reported=True)
    agent.label(f"Hermes scheduler {profile}", e.Rank.CHOSEN)
    if success and beat - success > STALE_AFTER:
        agent.status(
            Status.FAILED, f"it ticks, but no tick has succeeded for {(beat - success) / 60:.0f} minutes"
        )
    else:
        agent.status(Status.IDLE, "it looks for due jobs every minute")
        agent.heartbeat(TICKS_EVERY, overdue_at=beat + STALE_AFTER)
    return out.events


def _epoch_in(path: str) -> float | None:
    with open_content(path) as (file, _), suppress(ValueError):
        return parse_time(float(file.read(64)))
    return None

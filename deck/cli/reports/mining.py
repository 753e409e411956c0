"""What `deck mine` prints."""

import gc
import re
import shlex
import shutil
import time
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import click

from deck.analysis.guards.guard_limits import RULES
from deck.analysis.mining import moments
from deck.analysis.mining.mined import Mined, grouped, mine, report_json, runs_for
from deck.analysis.mining.plots import bar, length, path_text, spread
from deck.analysis.mining.profiles import ENOUGH_RUNS, RunProfiles
from deck.analysis.mining.runs import FleetSnapshot
from deck.analysis.mining.steps import Run, RunOutcome, by_tool
from deck.analysis.mining.traced import run_of_trace
from deck.analysis.mining.variants import FAILING, HAPPY
from deck.cli.reports.baselines import learn
from deck.cli.reports.load import load
from deck.cli.reports.output import Cell, print_json, print_table, problems_json, warn_of
from deck.cli.scope import Scope
from deck.config.file import suggest
from deck.exchange import agentflow
from deck.exchange.loader import OpenedFiles, open_targets
from deck.model import events as e
from deck.model.origin import LOCAL
from deck.model.problems import Problem, UserError
from deck.model.text import clean
from deck.present import units


class Found(NamedTuple):
    runs: list[Run]
    to_group: list[Run]
    files: dict[str, str]  # by agent, for those that only their file can name
    problems: list[tuple[str, Problem]]


def report(scope: Scope, by: str | None, path: str | None, top: int, as_json: bool) -> None:
    runs, to_group, files, problems = _runs(scope, by)
    groups, known = grouped(to_group, by) if by else {}, RunProfiles.load()
    if path is not None:
        _runs_behind(runs, files, path, as_json)
    elif as_json:
        apart = [{by: name, **report_json(group, known)} for name, group in groups.items()]
        fields = {**report_json(runs, known), **({"groups": apart} if by else {})}
        print_json(**fields, problems=problems_json(problems))
    elif not runs:
        click.echo("No runs in this range. Try `deck mine --all`.", err=True)
    else:
        for number, (name, group) in enumerate((groups or {"": runs}).items()):
            _print(("\n" if number else "") + (f"{clean(name)}: " if name else ""), mine(group, known), top)
    warn_of(problems)


def _runs(scope: Scope, by: str | None) -> Found:
    """Traces alone need no fleet: they state every status, and no two share an event."""
    gc.disable()
    opened = OpenedFiles() if scope.hosts or by == "type" else open_targets(scope.targets)
    found = [one for one in opened.recordings if one.events]
    engine = e.agent_id(agentflow.ENGINE, "")
    if (
        not found
        or opened.others
        or any(one.closed or not one.events[0].agent.startswith(engine) for one in found)
    ):
        loaded = load(scope)
        runs = (records := FleetSnapshot(loaded.fleet, loaded.frame)).runs()
        origins = ((run.id, loaded.fleet.origins_of(run.id)) for run in runs if scope.paths)
        files = {
            agent: max(held, key=lambda one: len(loaded.fleet.origins[one])).name
            for agent, held in origins
            if held
        }
        return Found(runs, runs_for(records, by) if by == "type" else runs, files, loaded.fleet.problems())
    traces = [one.events for one in found]
    clock = scope.at.after(opened.start or 0.0) if scope.at else time.time()
    if scope.at:
        traces = [[event for event in events if event.t <= clock] for events in traces]
    begun = filter(None, (run_of_trace(events, clock) for events in traces))
    problems = [(LOCAL, problem) for one in opened.recordings for problem in one.problems]
    files = {one.events[0].agent: one.path for one in found}
    runs = sorted(begun, key=attrgetter("start", "id"))
    return Found(runs, runs, files, problems)


def _print(title: str, mined: Mined, top: int) -> None:
    from deck.analysis.mining.diagram import draw

    counts = [f"{count:,} {outcome}" for outcome in RunOutcome if (count := mined.count(outcome))]
    click.secho(f"{title}{units.plural(len(mined.runs), 'run')}: {', '.join(counts)}", bold=True)
    totals = {timing.step: timing.count for timing in mined.timings}
    drawing = draw(mined.follows, totals, shutil.get_terminal_size().columns, min(top, 30))
    if drawing.rows:
        _heading("What follows what", drawing.left_out, "arrow")
        click.echo("\n".join((row.left + row.middle + row.right).rstrip() for row in drawing.rows))
        _heading("What is nested in what", len(mined.calls) - top)
        nested = [(a, b, f"{count:,}") for (a, b), count in mined.calls.most_common(top)]
        print_table(("STEP", "HOLDS", "COUNT"), nested, right=(2,), shrink=(0, 1))
    shown = [one for n, one in enumerate(mined.variants) if n < top or one.name == HAPPY]
    shown += [one for one in mined.variants[top:] if one.name == FAILING][: top // 2]
    _heading("Variants, with repeats collapsed", len(mined.variants) - len(shown))
    rows: list[list[Cell]] = [
        [f"{len(one.runs):,}", bar(len(one.runs) / len(mined.runs), 8), f"{one.failed or ''}",
         (one.name, "green" if one.name == HAPPY else "red"), path_text(one.steps)]
        for one in shown
    ]  # fmt: skip
    print_table(("RUNS", "", "FAILED", "", "PATH"), rows, right=(0, 2), shrink=(4,))
    if mined.sequences:
        _heading("Frequent sequences", len(mined.sequences) - top)
        rows = [
            [f"{s.runs:,}", f"{s.failed or ''}", f"{s.count:,}", path_text(s.steps)] for s in mined.sequences
        ]
        print_table(("RUNS", "FAILED", "TIMES", "SEQUENCE"), rows[:top], right=(0, 1, 2), shrink=(3,))
    _heading("Bottlenecks", len(mined.timings) - top)
    header = ("STEP", "COUNT", "FAILED", "P50", "P95", "LOG SCALE", "ON A HUMAN", "TOKENS", "COST")
    print_table(header, list(_timing_rows(mined))[:top], right=(1, 2, 3, 4, 6, 7, 8), shrink=(0,))
    if mined.conformance:
        conforming = len(mined.conformance) - len(deviating := mined.deviating)
        _heading(f"Conformance: {conforming:,} of {len(mined.conformance):,} conform", len(deviating) - top)
        rows = [
            [f"{one.score:.0%}", one.run.label, one.run.id, ", ".join(map(str, one.deviations[:6]))]
            for one in deviating[:top]
        ]
        if rows:
            print_table(("SCORE", "RUN", "ID", "DEVIATIONS"), rows, right=(0,), shrink=(1, 3))


def _heading(text: str, left_out: int, noun: str = "row") -> None:
    rest = f"  ({units.plural(left_out, noun)} left out)" if left_out > 0 else ""
    click.echo(f"\n{click.style(text, bold=True)}{rest}")


def _timing_rows(mined: Mined) -> Iterator[list[Cell]]:
    longest = mined.timings[0].at(0.95) or 0
    for one in mined.timings:
        spend = [units.count(one.tokens), units.dollars(one.cost, round(one.unpriced))]
        yield [
            one.step, f"{one.count:,}", f"{one.failed or ''}", length(one.at(0.5)), length(one.at(0.95)),
            spread(one, longest, 12), length(one.human) if one.human else "",
            *(spend if one.tokens else "??"),
        ]  # fmt: skip


def _runs_behind(runs: list[Run], files: dict[str, str], text: str, as_json: bool) -> None:
    kinds = {step.name for run in runs for step in run.steps}
    tools = {step.tool or step.name for run in runs for step in run.steps}
    names = kinds | tools
    typed = [name.strip() for name in re.split("-?>|→", text)]
    path = tuple(name if name in names or ":" in name else f"tool:{name}" for name in typed)
    for name in path:
        if name not in names:
            advice = suggest(name, names) if names else "Try --all"
            raise UserError(f"no run in this range has a step {name!r}. {advice}")
    if not kinds.issuperset(path):
        if not tools.issuperset(path):
            raise UserError("name the steps all by kind, as tool:shell, or all by tool, as tool:Bash")
        runs = list(map(by_tool, runs))
    if len(path) == 1:
        found = moments.of_step(runs, *path)
    else:
        found = moments.of_move(runs, *path) if len(path) == 2 else moments.of_sequence(runs, path)
    if as_json:
        rows = [
            {"run": run.id, "agent": step.agent, "at": units.iso(step.start), "count": times,
             "ms": None if step.seconds is None else round(step.seconds * 1000, 2), "outcome": run.outcome}
            for run, step, times in found
        ]  # fmt: skip
        print_json(runs=rows)
        return
    table = [
        (
            run.label,
            run.outcome,
            f"{times}",
            length(step.seconds),
            f"{shlex.quote(files.get(run.id, run.id))} --at {units.iso(step.start + 0.001)}",
        )
        for run, step, times in found
    ]
    print_table(("RUN", "OUTCOME", "TIMES", "TOOK", "DECK REPLAY"), table, right=(2, 3), shrink=(0,))


def profiles(*, as_json: bool, quiet: bool) -> None:
    learned = sorted(learn().all(), key=lambda profile: -profile.runs)
    if as_json:
        print_json(
            profiles=[{"scope": p.scope, "runs": p.runs, "failed": p.failures, "p95": p.p95} for p in learned]
        )
    elif quiet or not learned:
        click.echo(f"The profiles cover {units.plural(learned[0].runs if learned else 0, 'run')}.", err=True)
    else:
        names = [name for name, rule in RULES.items() if rule.factor]
        rows = [
            [p.scope, f"{p.runs:,}", f"{p.failures / p.runs:.0%}",
             *(f"{round(p.p95[name], 1):g}" if name in p.p95 else "" for name in names)]
            for p in learned
        ]  # fmt: skip
        header = ("PROFILE", "RUNS", "FAILED", *map(str.upper, names))
        print_table(header, rows, right=range(1, len(header)), shrink=(0,))
        click.echo(f"Sizes are p95s, given from {ENOUGH_RUNS} runs on.", err=True)

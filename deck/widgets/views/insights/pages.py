"""The pages of the Insights view: mined rows, each of which knows the runs behind it."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import NamedTuple

from deck.analysis.mining import moments
from deck.analysis.mining.conformance import FEWEST_RUNS, Conformance
from deck.analysis.mining.diagram import draw
from deck.analysis.mining.mined import Mined
from deck.analysis.mining.moments import Moment
from deck.analysis.mining.plots import bar, length, path_text, spread
from deck.analysis.mining.steps import Move
from deck.analysis.mining.timings import Timing
from deck.analysis.mining.variants import FAILING, HAPPY
from deck.present import units
from deck.widgets.kit.line import Line, Span, fit, paragraph

MOST_ROWS = 300
FAILING_FIRST = 3


class Subject(NamedTuple):
    """What a row is about."""

    key: Hashable
    title: str
    behind: Callable[[], list[Moment]]  # may take a while
    timing: Timing | None = None


class PageRow(NamedTuple):
    line: Line
    subject: Subject | None = None


def _said(text: str, width: int) -> list[PageRow]:
    return [PageRow(line) for line in paragraph(text, width, "muted")]


def _step(mined: Mined, timing: Timing) -> Subject:
    return Subject(timing.step, timing.step, partial(moments.of_step, mined.runs, timing.step), timing)


def _move(mined: Mined, move: Move) -> Subject:
    return Subject(move, " → ".join(move), partial(moments.of_move, mined.runs, *move))


def flow(mined: Mined, width: int) -> Iterator[PageRow]:
    timings = {timing.step: timing for timing in mined.timings}
    drawing = draw(mined.follows, {step: timing.count for step, timing in timings.items()}, width - 1, 8)
    if not drawing.rows:
        yield from _said("No run has called anything yet.", width)
        return
    for row in drawing.rows:
        subject = _step(mined, timings[row.step]) if row.step else row.move and _move(mined, row.move)
        look = "accent" if row.middle.lstrip()[:1] != "┃" else "title" if row.step else ""
        yield PageRow(
            [Span(f" {row.left}", "signal"), Span(row.middle, look), Span(row.right, "accent")], subject
        )
    yield PageRow([])
    yield from _said("↻ counts a step that follows itself. Every move, commonest first:", width)
    for move, line in _counted(mined.follows.most_common(MOST_ROWS), "→", width):
        yield PageRow(line, _move(mined, move)._replace(key=(move, "listed")))


def nesting(mined: Mined, width: int) -> Iterator[PageRow]:
    for move, line in _counted(mined.calls.most_common(MOST_ROWS), "›", width):
        yield PageRow(line, Subject(move, " › ".join(move), partial(moments.of_call, mined.runs, *move)))
    if not mined.calls:
        yield from _said("No run has called anything yet.", width)


def _counted(moves: list[tuple[Move, int]], link: str, width: int) -> Iterator[tuple[Move, Line]]:
    for move, count in moves:
        plot = [Span(f"{bar(count / moves[0][1], 10)} ", "accent")] if width >= 56 else []
        first, second = (path_text((step,)) for step in move)
        yield move, [Span(f" {units.count(count):>4} "), *plot, Span(f"{first} {link} {second}")]


def bottlenecks(mined: Mined, width: int) -> Iterator[PageRow]:
    """Columns leave from the right."""
    sizes = (7, 8, 13, 7, 9, 7, 6)
    shown = max(n for n in range(2, len(sizes) + 1) if n == 2 or sum(sizes[:n]) + 22 <= width)
    room = min(width - sum(sizes[:shown]) - 1, 34)

    def line(name: Span, *cells: Span) -> Line:
        pairs = zip(cells[:shown], sizes, strict=False)
        return [*fit([name], room), *(span for cell, size in pairs for span in fit([cell], size, right=True))]

    heads = (" STEP", "P50", "P95", "LOG SCALE  ", "COUNT", "COST", "HUMAN", "FAIL")
    yield PageRow(line(*(Span(head, "faint") for head in heads)))
    for one in mined.timings[:MOST_ROWS]:
        cells = (
            Span(length(one.at(0.5)), "muted"), Span(length(one.at(0.95))),
            Span(spread(one, mined.timings[0].at(0.95) or 0, 11), "accent"),
            Span(units.count(one.count), "muted"),
            Span(units.dollars(one.cost, round(one.unpriced)) if one.tokens else "?", "muted"),
            Span(units.age(one.human) if one.human >= 1 else "", "warning"),
            Span(units.count(one.failed) if one.failed else "", "bad"),
        )  # fmt: skip
        yield PageRow(
            line(Span(f" {one.step if room > 20 else path_text((one.step,))}"), *cells), _step(mined, one)
        )


def _path_line(runs: int, failed: int, mined: Mined, text: Line, width: int) -> Line:
    plot = [Span(f"{bar(runs / len(mined.runs), 8)} ", "accent")] if width >= 56 else []
    count = f"✗{units.count(failed)} " if failed else ""
    failures = Span(count.ljust(5) if width >= 56 else count, "bad")
    return [Span(f" {units.count(runs):>4} "), *plot, failures, *text]


def variants(mined: Mined, width: int) -> Iterator[PageRow]:
    yield PageRow([Span(" RUNS  PATH, REPEATS COLLAPSED", "faint")])
    named = [one for one in mined.variants if one.name == HAPPY]
    named += [one for one in mined.variants if one.name == FAILING][:FAILING_FIRST]
    for one in {one.steps: one for one in [*named, *mined.variants[:MOST_ROWS]]}.values():
        name = [Span(f"{one.name}: ", "bad bold" if one.name == FAILING else "good bold")] if one.name else []
        text = [*name, Span(path_text(one.steps[1:]) or f"{one.steps[0]}, with no calls")]
        subject = Subject(one.steps, path_text(one.steps, 40), partial(moments.of_runs, one.runs))
        yield PageRow(_path_line(len(one.runs), one.failed, mined, text, width), subject)


def sequences(mined: Mined, width: int) -> Iterator[PageRow]:
    if not mined.sequences:
        yield from _said("No sequence of three steps has recurred yet.", width)
        return
    yield PageRow([Span(" RUNS  SEQUENCE", "faint")])
    for one in mined.sequences:
        text, behind = path_text(one.steps), partial(moments.of_sequence, mined.runs, one.steps)
        yield PageRow(
            _path_line(one.runs, one.failed, mined, [Span(text)], width), Subject(one.steps, text, behind)
        )


def conformance(mined: Mined, width: int) -> Iterator[PageRow]:
    checked, deviating = len(mined.conformance), mined.deviating
    if not checked:
        yield from _said(f"It takes {FEWEST_RUNS} runs to make a model.", width)
        return
    yield from _said(
        f"{checked - len(deviating):,} of {checked:,} runs make only moves that others make.", width
    )
    for one in deviating[:MOST_ROWS]:
        found = ", ".join(map(str, one.deviations[:12]))
        plot = [Span(f"{bar(one.score, 8)} ", "accent")] if width >= 56 else []
        line = [Span(f" {one.score:>4.0%} "), *plot, Span(one.run.label[:30]), Span(f"  {found}", "muted")]
        yield PageRow(line, Subject(one.run.id, found, partial(_deviations, one)))


def _deviations(checked: Conformance) -> list[Moment]:
    steps = {(step.agent, step.start, step.name): step for step in checked.run.steps}
    last = checked.run.steps[-1]
    return [Moment(checked.run, steps.get((one.agent, one.t, one.step), last)) for one in checked.deviations]


PAGES: dict[str, Callable[[Mined, int], Iterator[PageRow]]] = {
    "Bottlenecks": bottlenecks,
    "Flow": flow,
    "Variants": variants,
    "Sequences": sequences,
    "Nesting": nesting,
    "Conformance": conformance,
}

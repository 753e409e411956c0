"""Steps and runs: what is mined."""

import sys
from enum import StrEnum
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from deck.model.events import ToolCall, ToolKind

DETACHED = (1 << 60) - 1  # the `within` of a step that ran in a run, but inside none of its steps

_start_of = attrgetter("start")
move_to = attrgetter("after", "name")


class Step(Struct, gc=False, eq=False):
    """An agent, or one of its calls."""

    name: str  # its type and its name, as in tool:shell
    agent: str
    key: int
    within: int  # the key of the step that it is nested in
    start: float
    seconds: float | None = None  # without `human`. None if the record never says when it ended
    failed: bool = False
    is_agent: bool = False
    tokens: float = 0.0
    cost: float = 0.0
    unpriced: float = 0.0  # the tokens that have no price
    human: float = 0.0  # seconds known to have been spent waiting on a human
    tool: str = ""  # for a call, its name as its engine has it, as in tool:Bash
    # Set by `arrange`
    parent: str = ""
    after: str = ""  # the step that it directly follows


class RunOutcome(StrEnum):
    DONE = "done"
    FAILED = "failed"
    STOPPED = "stopped"  # or its record breaks off
    OPEN = "open"


class Run(Struct, gc=False, eq=False):
    """An agent, with everything that it and its descendants did."""

    id: str
    label: str
    engine: str
    project: str
    outcome: RunOutcome
    steps: list[Step]  # each before those nested in it, and siblings in order of time
    project_key: str = ""

    @property
    def start(self) -> float:
        return self.steps[0].start

    @property
    def ended(self) -> bool:
        return self.outcome is not RunOutcome.OPEN


Move = tuple[str, str]


def names_of_call(call: ToolCall) -> tuple[str, str]:
    """As a step, which goes by the tool's kind where that is known, and as its engine has it."""
    own = sys.intern(f"{call.type}:{call.name}")
    return own if call.kind is ToolKind.OTHER else sys.intern(f"{call.type}:{call.kind}"), own


def by_tool(run: Run) -> Run:
    """The same run, with each call under its engine's name for the tool."""
    if all(step.tool in ("", step.name) for step in run.steps):
        return run
    top, *rest = (replace(step, name=step.tool or step.name) for step in run.steps)
    return replace(run, steps=arrange(top, rest))


def arrange(top: Step, rest: list[Step]) -> list[Step]:
    """Put a run's steps in order, and say what each is nested in and what it follows.

    A step follows the one that began just before it. Where steps are nested in siblings that overlap,
    each sibling's are a thread of their own: parallel agents' calls do not follow one another.
    """
    inner: dict[int, list[Step]] = {}
    for step in sorted(rest, key=_start_of):
        key = top.key if step.within == DETACHED else step.within
        if key in inner:
            inner[key].append(step)
        else:
            inner[key] = [step]
    ordered, stack = [], [top]
    holders: list[tuple[Step, list[Step]]] = []
    while stack:
        ordered.append(step := stack.pop())
        if nested := inner.pop(step.key, None):
            holders.append((step, nested))
            stack += reversed(nested)
    latest: dict[int, Step] = {}  # of those nested in a step, at any depth
    for holder, nested in reversed(holders):
        before = last = newest = holder
        for step in nested:
            step.parent = "" if step.within == DETACHED else holder.name
            step.after = last.name if last.start <= step.start else before.name
            before, last = step, latest.get(step.key, step)
            if last.start >= newest.start:
                newest = last
        latest[holder.key] = newest
    return ordered


def moves_of(run: Run) -> frozenset[Move]:
    return frozenset(map(move_to, run.steps[1:]))

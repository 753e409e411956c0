"""Describes pi and omp: folders, tools, refusals, processes and command line."""

from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.content.patches import replaces, writes
from deck.sources.engine import About, Engine, RefusalRule, Tool
from deck.sources.pi import FOOTPRINTS
from deck.sources.pi.liveness import OmpLiveness, PiLiveness
from deck.sources.pi.paths import OMP, PI
from deck.sources.pi.terminal import OmpTerminal
from deck.sources.program import CommandLine

_TOOLS = {
    "bash": Tool(ToolKind.SHELL),
    "read": Tool(ToolKind.READ, path="path"),
    "edit": Tool(ToolKind.EDIT, path="path", patch=replaces("oldText", "newText")),
    "write": Tool(ToolKind.EDIT, path="path", patch=writes("content")),
    "structured_output": Tool(ends_turn=True),
    **dict.fromkeys(("grep", "find", "ls"), Tool(ToolKind.SEARCH)),
}
_REFUSALS = (
    RefusalRule(Refuser.HUMAN, r"^(?:Tool|Eval prelude) call denied by user"),
    RefusalRule(
        Refuser.RULE,
        r'^(?:Tool|Eval prelude) "[^"\n]{1,200}" '
        r"(?:is blocked by (?:user|tool) policy|requires approval|has pending provider safety checks)",
    ),
    RefusalRule(Refuser.HOOK, r"^Tool execution was blocked"),
)

# pi's extensions may use the names of omp's tools for anything.
PI_ENGINE = Engine(
    name=PI,
    about=About(
        title="pi",
        page="omp",
        proves_life="A process in the session's folder (inferred)",
        cannot_prove="Which session a process has open",
    ),
    roots=FOOTPRINTS[PI].roots,
    transcript_folders=("sessions", "archive/sessions"),
    tools=_TOOLS,
    refusals=_REFUSALS,
    programs=FOOTPRINTS[PI].programs,
    liveness=PiLiveness,
    # Nothing shows which session a pi process has open, so it has no `terminal`, and deck types nothing.
    command_line=CommandLine(
        resume=("pi", "--session"),
        headless=("-p", "--print", "--mode"),
        start=("pi",),
        fork=("pi", "--fork"),
        # The space keeps it from being taken for an option, a command or an `@file`. bun would drop a `--`.
        prompt=(" {}",),
    ),
)

OMP_ENGINE = Engine(
    name=OMP,
    about=About(
        title="omp",
        proves_life="The process that has the transcript open",
        cannot_prove="Its approval dialog",
    ),
    roots=FOOTPRINTS[OMP].roots,
    transcript_folders=PI_ENGINE.transcript_folders,
    tools={
        **_TOOLS,
        "edit": Tool(ToolKind.EDIT, path="path", patch=replaces("old_string", "new_string")),
        "glob": Tool(ToolKind.SEARCH),
        **dict.fromkeys(("web_search", "fetch"), Tool(ToolKind.WEB)),
        "task": Tool(ToolKind.SPAWN, Waits.CHILDREN),
        "ask": Tool(ToolKind.QUESTION, Waits.HUMAN),
        **dict.fromkeys(("todo", "todo_write"), Tool(ToolKind.PLAN)),
    },
    refusals=_REFUSALS,
    programs=FOOTPRINTS[OMP].programs,
    liveness=OmpLiveness,
    command_line=PI_ENGINE.command_line._replace(
        resume=("omp", "--resume"), start=("omp",), fork=("omp", "--fork")
    ),
    terminal=OmpTerminal,
)

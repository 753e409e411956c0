"""Describes OpenCode: folders, tools, refusals, processes and command line."""

from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.engine import CommandLine, Engine, RefusalRule, Refused, Tool
from deck.sources.opencode.liveness import OpenCodeLiveness
from deck.sources.opencode.records import ENGINE, ToolState
from deck.sources.opencode.terminal import OpenCodeTerminal
from deck.sources.patches import applies_envelope, replaces, writes
from deck.sources.terminal import ESCAPE

OPENCODE = Engine(
    name=ENGINE,
    roots=("$XDG_DATA_HOME/opencode", "~/.local/share/opencode"),
    tools={
        "bash": Tool(ToolKind.SHELL),
        "read": Tool(ToolKind.READ, path="filePath"),
        **dict.fromkeys(
            ("edit", "multiedit"),
            Tool(ToolKind.EDIT, path="filePath", patch=replaces("oldString", "newString")),
        ),
        "write": Tool(ToolKind.EDIT, path="filePath", patch=writes("content")),
        **dict.fromkeys(("apply_patch", "patch"), Tool(ToolKind.EDIT, patch=applies_envelope)),
        **dict.fromkeys(("grep", "glob", "list"), Tool(ToolKind.SEARCH)),
        **dict.fromkeys(("webfetch", "websearch"), Tool(ToolKind.WEB)),
        "task": Tool(ToolKind.SPAWN, Waits.CHILDREN),
        "question": Tool(ToolKind.QUESTION, Waits.HUMAN),
        "plan_exit": Tool(ToolKind.PLAN, Waits.HUMAN),
        **dict.fromkeys(("todowrite", "todoread"), Tool(ToolKind.PLAN)),
    },
    refusals=(RefusalRule(Refuser.RULE, "specified a rule|depth limit reached"),),
    programs=("opencode", ".opencode", ".opencode-wrapped", "opencode.exe", "opencode-cli"),
    start_up=60.0,  # to opening its store and its log
    liveness=OpenCodeLiveness,
    command_line=CommandLine(
        resume=("opencode", "--session"), headless=("run", "serve", "web", "acp"), interrupt=(ESCAPE, ESCAPE)
    ),
    terminal=OpenCodeTerminal,
)

REFLEX_MS = 200  # no human reads a prompt and answers it sooner

_OPENING = 200  # a refusal says so at once. Further on, an error may only be quoting one


def refusal_in(state: ToolState) -> tuple[Refused | None, str]:
    """The refusal of a call, if any, and why the turn ends with it, if it does."""
    error, times = state.error or "", state.time
    opening = error[:_OPENING]
    if opening.startswith("Subagent failed"):
        return None, ""
    if "rejected permission" in opening:
        if feedback := error.partition("following feedback:")[2].strip():
            return Refused(Refuser.HUMAN, feedback), ""
        if times.start and times.end and times.end - times.start < REFLEX_MS:
            why = "Rejected at once, as `opencode run` does with whatever needs permission."
            return Refused(Refuser.RULE, why), "a permission was rejected automatically"
        why = "Rejected at the prompt, with no reason given."
        return Refused(Refuser.HUMAN, why), "its permission prompt was rejected"
    if "dismissed this question" in opening:
        return Refused(Refuser.HUMAN, "Dismissed without an answer."), "its question was dismissed"
    refused = OPENCODE.refusal_in(opening)
    return refused._replace(why=error) if refused else None, ""

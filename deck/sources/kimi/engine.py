"""Describes Kimi Code: folders, tools, refusals, processes and command line."""

from collections.abc import Iterable
from typing import Any

from deck.model.bodies import Patch
from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.content.patches import replaces, writes
from deck.sources.engine import About, Engine, RefusalRule, Tool
from deck.sources.kimi import FOOTPRINTS
from deck.sources.kimi.liveness import KimiLiveness
from deck.sources.kimi.terminal import KimiTerminal
from deck.sources.live.answers import answerer_in
from deck.sources.program import CommandLine
from deck.sources.records import dig

_NOT_RUN = r'^Tool "[^"]*" was not run because '


def _written(path: str, arguments: Any) -> Iterable[Patch]:
    read = replaces("", "content") if dig(arguments, "mode") == "append" else writes("content")
    return read(path, arguments)


KIMI = Engine(
    name="kimi",
    about=About(
        title="Kimi Code",
        proves_life="Its presence marker, checked against the process's start time",
        proves_prompt="Its log",
        cannot_prove="A wait to retry a request",
    ),
    roots=FOOTPRINTS["kimi"].roots,
    transcript_folders=("sessions",),
    tools={
        "Bash": Tool(ToolKind.SHELL),
        **dict.fromkeys(("Read", "ReadMediaFile"), Tool(ToolKind.READ, path="path")),
        "Edit": Tool(ToolKind.EDIT, path="path", patch=replaces("old_string", "new_string")),
        "Write": Tool(ToolKind.EDIT, path="path", patch=_written),
        **dict.fromkeys(("Grep", "Glob"), Tool(ToolKind.SEARCH)),
        **dict.fromkeys(("FetchURL", "WebSearch"), Tool(ToolKind.WEB)),
        **dict.fromkeys(("Agent", "AgentSwarm"), Tool(ToolKind.SPAWN, Waits.CHILDREN)),
        "WaitFor": Tool(waits=Waits.CHILDREN),
        "AskUserQuestion": Tool(ToolKind.QUESTION, Waits.HUMAN),
        # A plan's call is written only once the user has answered it.
        **dict.fromkeys(("TodoList", "EnterPlanMode", "ExitPlanMode"), Tool(ToolKind.PLAN)),
    },
    refusals=(
        RefusalRule(
            Refuser.HUMAN,
            _NOT_RUN
            + r"the user rejected the approval request(?:.*? (?:Reason|User feedback): (?P<why>.*))?",
        ),
        RefusalRule(Refuser.RULE, _NOT_RUN + r"(?!approval failed|the approval request was cancelled)"),
        RefusalRule(Refuser.RULE, r'^Tool "[^"]*" was denied by permission'),
        RefusalRule(Refuser.HOOK, r"^Blocked by \w+ hook"),
    ),
    programs=FOOTPRINTS["kimi"].programs,
    liveness=KimiLiveness,
    # `--prompt` exits after one turn, and `kimi fork` opens nothing, so neither is listed.
    command_line=CommandLine(start=("kimi",), resume=("kimi", "--session"), headless=("-p", "--prompt")),
    terminal=KimiTerminal,
    answerer=answerer_in("deck.sources.kimi.prompts", "KimiPrompts"),
)

from collections.abc import Iterable
from typing import Any

from deck.model.bodies import Patch
from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.cline import FOOTPRINTS
from deck.sources.cline.liveness import ClineLiveness
from deck.sources.content.patches import applies_envelope, replaces, whole_file
from deck.sources.engine import About, Engine, RefusalRule, Tool
from deck.sources.program import CommandLine
from deck.sources.records import dig, string


def _edits(path: str, arguments: Any) -> Iterable[Patch]:
    """With neither text to replace nor a line to insert at, the editor creates the file."""
    if dig(arguments, "old_text") is None and dig(arguments, "insert_line") is None:
        return [whole_file(path, string(dig(arguments, "new_text")), "add")]
    return replaces("old_text", "new_text")(path, arguments)


CLINE = Engine(
    name="cline",
    about=About(
        title="Cline",
        proves_life="The pid in its manifest (inferred)",
        proves_prompt="An open question call (inferred)",
        cannot_prove="A permission prompt. It is known from published files only",
    ),
    roots=FOOTPRINTS["cline"].roots,
    programs=FOOTPRINTS["cline"].programs,
    tools={
        "run_commands": Tool(ToolKind.SHELL),
        "read_files": Tool(ToolKind.READ),
        "search_codebase": Tool(ToolKind.SEARCH),
        "fetch_web_content": Tool(ToolKind.WEB),
        "editor": Tool(ToolKind.EDIT, path="path", patch=_edits),
        "apply_patch": Tool(ToolKind.EDIT, patch=applies_envelope),
        "ask_question": Tool(ToolKind.QUESTION, Waits.HUMAN),
        "spawn_agent": Tool(ToolKind.SPAWN, Waits.CHILDREN),
        "team_run_task": Tool(ToolKind.SPAWN, Waits.CHILDREN),
        "team_await_runs": Tool(waits=Waits.CHILDREN),
        "submit_and_exit": Tool(ends_turn=True),
    },
    refusals=(
        RefusalRule(Refuser.HUMAN, r'^Tool "[^"]*" was denied by user'),
        RefusalRule(Refuser.RULE, r'^Tool "[^"]*" (?:is disabled by policy|requires approval)'),
        RefusalRule(Refuser.HOOK, r"^Tool \S+ was blocked by a runtime hook"),
    ),
    liveness=ClineLiveness,
    command_line=CommandLine(
        start=("cline", "--tui"),
        resume=("cline", "--tui", "--id"),
        prompt=("--", "{}"),
        prompt_on_resume=False,
        headless=("--json", "--acp"),
        server=("--cline-hub-daemon", "--acp"),
    ),
)

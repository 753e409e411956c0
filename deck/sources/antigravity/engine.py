from collections.abc import Iterable
from typing import Any

from deck.model.bodies import Patch
from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.antigravity import FOOTPRINTS
from deck.sources.antigravity.liveness import AntigravityLiveness
from deck.sources.content.patches import replaces, writes
from deck.sources.engine import About, Engine, RefusalRule, Tool
from deck.sources.program import CommandLine
from deck.sources.records import dig

_replaces = replaces("TargetContent", "ReplacementContent")


def _replaces_chunks(path: str, arguments: Any) -> Iterable[Patch]:
    chunks = dig(arguments, "ReplacementChunks")
    chunks = chunks if isinstance(chunks, list) else [arguments]
    edits = [{**one, "all": one.get("AllowMultiple")} for one in chunks if isinstance(one, dict)]
    return _replaces(path, {"edits": edits})


ANTIGRAVITY = Engine(
    name="antigravity",
    about=About(
        title="Antigravity",
        proves_life="A process's open files or arguments (inferred)",
        proves_prompt="An open question call (inferred)",
        cannot_prove="A command's prompt; the end of a turn. It is known from published files only",
    ),
    roots=FOOTPRINTS["antigravity"].roots,
    programs=FOOTPRINTS["antigravity"].programs,
    transcript_folders=("brain",),
    tools={
        "run_command": Tool(ToolKind.SHELL),
        "view_file": Tool(ToolKind.READ, path="AbsolutePath"),
        "list_dir": Tool(ToolKind.SEARCH),
        "grep_search": Tool(ToolKind.SEARCH),
        "find_by_name": Tool(ToolKind.SEARCH),
        "search_web": Tool(ToolKind.WEB),
        "read_url_content": Tool(ToolKind.WEB),
        "write_to_file": Tool(ToolKind.EDIT, path="TargetFile", patch=writes("CodeContent")),
        "replace_file_content": Tool(ToolKind.EDIT, path="TargetFile", patch=_replaces_chunks),
        "multi_replace_file_content": Tool(ToolKind.EDIT, path="TargetFile", patch=_replaces_chunks),
        "invoke_subagent": Tool(ToolKind.SPAWN),
        "ask_question": Tool(ToolKind.QUESTION, Waits.HUMAN),
        "ask_permission": Tool(waits=Waits.HUMAN),
    },
    refusals=(RefusalRule(Refuser.HUMAN, r"(?i)\buser denied permission\b"),),
    liveness=AntigravityLiveness,
    command_line=CommandLine(
        start=("agy",),
        resume=("agy", "--conversation"),
        prompt=("--prompt-interactive={}",),
        prompt_on_resume=False,
        headless=("-p", "--print"),
    ),
)

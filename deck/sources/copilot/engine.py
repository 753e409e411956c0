"""Describes GitHub Copilot CLI: folders, tools, refusals, processes and command line."""

from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.content.patches import applies_envelope, replaces, writes
from deck.sources.copilot import FOOTPRINTS
from deck.sources.copilot.liveness import CopilotLiveness
from deck.sources.copilot.terminal import CopilotTerminal
from deck.sources.engine import About, Engine, RefusalRule, Tool
from deck.sources.live.answers import answerer_in
from deck.sources.program import CommandLine

COPILOT = Engine(
    name="copilot",
    about=About(
        title="Copilot CLI",
        proves_life="The process that holds the session's lock",
        proves_prompt="Its log",
    ),
    roots=FOOTPRINTS["copilot"].roots,
    transcript_folders=("session-state",),
    tools={
        **dict.fromkeys(("bash", "powershell", "read_bash", "write_bash", "stop_bash"), Tool(ToolKind.SHELL)),
        "view": Tool(ToolKind.READ, path="path"),
        "edit": Tool(ToolKind.EDIT, path="path", patch=replaces("old_str", "new_str")),
        "create": Tool(ToolKind.EDIT, path="path", patch=writes("file_text")),
        "apply_patch": Tool(ToolKind.EDIT, patch=applies_envelope),
        **dict.fromkeys(("grep", "rg", "glob"), Tool(ToolKind.SEARCH)),
        **dict.fromkeys(("web_fetch", "web_search"), Tool(ToolKind.WEB)),
        "task": Tool(ToolKind.SPAWN, Waits.CHILDREN),
        "read_agent": Tool(waits=Waits.CHILDREN),
        "task_complete": Tool(ends_turn=True),
        "ask_user": Tool(ToolKind.QUESTION, Waits.HUMAN),
        "exit_plan_mode": Tool(ToolKind.PLAN, Waits.HUMAN),
    },
    # A refusal at a prompt has a record of its own.
    refusals=(
        RefusalRule(Refuser.HOOK, r"(?s)^Denied by preToolUse hook:? ?(?P<why>.*)"),
        RefusalRule(
            Refuser.RULE, r"^Permission (?:denied and could not request|to run this tool was denied)"
        ),
    ),
    programs=FOOTPRINTS["copilot"].programs,
    liveness=CopilotLiveness,
    command_line=CommandLine(
        start=("copilot",),
        resume=("copilot", "--resume"),
        headless=("-p", "--prompt", "--acp", "--headless", "--server"),
        server=("--acp", "--headless", "--server"),
        interrupt=(b"\x03",),  # Escape must be pressed twice, which at rest opens the rewind menu
        new_id=("--session-id", "{}"),
        name=("--name={}",),
        prompt=("--interactive={}",),
    ),
    terminal=CopilotTerminal,
    answerer=answerer_in("deck.sources.copilot.answerer", "CopilotAnswerer"),
)

"""Describes Gemini CLI: folders, tools, refusals, processes and command line."""

from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.content.patches import replaces, writes
from deck.sources.engine import About, Engine, RefusalRule, Tool
from deck.sources.gemini import FOOTPRINTS
from deck.sources.gemini.liveness import GeminiLiveness
from deck.sources.gemini.retention import RETENTION
from deck.sources.gemini.terminal import GeminiTerminal
from deck.sources.live.answers import answerer_in
from deck.sources.program import CommandLine

SPAWNS = ("invoke_agent", "delegate_to_agent", "codebase_investigator", "generalist", "cli_help")

GEMINI = Engine(
    name="gemini",
    about=About(
        title="Gemini CLI",
        proves_life="A process in the session's folder",
        proves_prompt="The pane's title",
        cannot_prove="A prompt outside tmux; which of several sessions a process shows",
    ),
    provider="gcp.gemini",
    roots=FOOTPRINTS["gemini"].roots,
    transcript_folders=("tmp",),
    tools={
        "run_shell_command": Tool(ToolKind.SHELL),
        "read_file": Tool(ToolKind.READ, path="file_path"),
        "read_many_files": Tool(ToolKind.READ),
        "replace": Tool(ToolKind.EDIT, path="file_path", patch=replaces("old_string", "new_string")),
        "write_file": Tool(ToolKind.EDIT, path="file_path", patch=writes("content")),
        **dict.fromkeys(
            ("glob", "grep_search", "search_file_content", "list_directory"), Tool(ToolKind.SEARCH)
        ),
        **dict.fromkeys(("web_fetch", "google_web_search"), Tool(ToolKind.WEB)),
        **dict.fromkeys(SPAWNS, Tool(ToolKind.SPAWN, Waits.CHILDREN)),
        "ask_user": Tool(ToolKind.QUESTION, Waits.HUMAN),
        "exit_plan_mode": Tool(ToolKind.PLAN, Waits.HUMAN),
        **dict.fromkeys(("enter_plan_mode", "write_todos"), Tool(ToolKind.PLAN)),
    },
    refusals=(
        RefusalRule(
            Refuser.HUMAN, r"^\[Operation Cancelled\] Reason: (?P<why>User (?:denied|did not allow).*)"
        ),
        RefusalRule(
            Refuser.RULE, r'^Tool execution (?:for ".*?" )?(?:denied by policy|requires user confirmation)'
        ),
        RefusalRule(
            Refuser.HOOK, r"(?s)^(?:Tool execution blocked|Agent execution stopped by hook): (?P<why>.*)"
        ),
    ),
    programs=FOOTPRINTS["gemini"].programs,
    start_up=60.0,
    liveness=GeminiLiveness,
    command_line=CommandLine(
        start=("gemini",),
        resume=("gemini", "--resume"),
        headless=("-p", "--prompt", "--acp", "--experimental-acp"),
        new_id=("--session-id", "{}"),
        prompt=("--prompt-interactive={}",),
        prompt_on_resume=False,  # it races the resume, and part of the turn goes to another file
    ),
    terminal=GeminiTerminal,
    answerer=answerer_in("deck.sources.gemini.answerer", "GeminiAnswerer"),
    retention=RETENTION,
)

"""Describes Codex: folders, tools, refusals, processes and command line."""

from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.codex import FOOTPRINTS
from deck.sources.codex.live.jobs import stop_job
from deck.sources.codex.live.liveness import CodexLiveness
from deck.sources.codex.live.terminal import CodexTerminal
from deck.sources.codex.records import ENGINE
from deck.sources.content.patches import applies_envelope
from deck.sources.engine import About, Engine, RefusalRule, Tool
from deck.sources.live.answers import answerer_in
from deck.sources.program import CommandLine

CODEX = Engine(
    name=ENGINE,
    about=About(
        title="Codex",
        proves_life="The holder of the thread's lock",
        proves_prompt="The daemon, or the pane's title",
        cannot_prove="A prompt with neither daemon nor tmux",
    ),
    usual_window=lambda model, listed: None,  # it uses less than the model can take, and records how much
    provider="openai",
    roots=FOOTPRINTS[ENGINE].roots,
    transcript_folders=("sessions", "archived_sessions"),
    tools={
        **dict.fromkeys(
            ("exec_command", "write_stdin", "shell", "shell_command", "local_shell", "container.exec"),
            Tool(ToolKind.SHELL),
        ),
        "view_image": Tool(ToolKind.READ, path="path"),
        "read_file": Tool(ToolKind.READ, path="file_path"),
        "apply_patch": Tool(ToolKind.EDIT, patch=applies_envelope),
        **dict.fromkeys(("grep_files", "list_dir"), Tool(ToolKind.SEARCH)),
        "web_search": Tool(ToolKind.WEB),
        "spawn_agent": Tool(ToolKind.SPAWN),
        "wait_agent": Tool(waits=Waits.CHILDREN),
        "request_user_input": Tool(ToolKind.QUESTION, Waits.HUMAN),
        "request_user_input_async": Tool(ToolKind.QUESTION),
        "update_plan": Tool(ToolKind.PLAN),
    },
    refusals=(
        RefusalRule(
            Refuser.RULE, "policy forbids|approval policy is|user approval settings|by configuration"
        ),
        RefusalRule(Refuser.RULE, "approval request failed"),  # nobody could be asked
        RefusalRule(Refuser.HOOK, r"blocked by \w+ hook"),
        RefusalRule(Refuser.AGENT, "rejected due to unacceptable risk|automatic approval review denied"),
        RefusalRule(Refuser.HUMAN, "rejected by user|user (?:rejected|cancelled) MCP tool call"),
        RefusalRule(Refuser.SANDBOX, "failed in sandbox|SandboxDenied"),
    ),
    programs=FOOTPRINTS[ENGINE].programs,
    start_up=10.0,  # to a terminal UI's first thread
    liveness=CodexLiveness,
    command_line=CommandLine(
        join=("codex", "resume"),
        resume=("codex", "resume"),
        headless=("exec", "e", "review", "app-server"),
        server=("app-server", "mcp-server"),
        start=("codex",),  # its own `--worktree` takes no name, and makes no branch
        fork=("codex", "fork"),
        prompt=("--", "{}"),
    ),
    terminal=CodexTerminal,
    stop_job=stop_job,
    answerer=answerer_in("deck.sources.codex.live.answerer", "CodexAnswerer"),
)

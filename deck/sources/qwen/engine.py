"""Describes Qwen Code: folders, tools, refusals, processes and command line."""

from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.content.patches import replaces, writes
from deck.sources.engine import About, Engine, RefusalRule, Tool
from deck.sources.live.answers import answerer_in
from deck.sources.program import CommandLine
from deck.sources.qwen import FOOTPRINTS
from deck.sources.qwen.liveness import QwenLiveness
from deck.sources.qwen.terminal import QwenTerminal

SPAWNS = ("agent", "task")

QWEN = Engine(
    name="qwen",
    about=About(
        title="Qwen Code",
        proves_life="Its pid file, checked against the process's start time",
        proves_prompt="The pane's title",
        cannot_prove="A prompt, or an interrupted request, outside tmux",
    ),
    roots=FOOTPRINTS["qwen"].roots,
    transcript_folders=("projects",),
    tools={
        "run_shell_command": Tool(ToolKind.SHELL),
        "read_file": Tool(ToolKind.READ, path="file_path"),
        "edit": Tool(ToolKind.EDIT, path="file_path", patch=replaces("old_string", "new_string")),
        "write_file": Tool(ToolKind.EDIT, path="file_path", patch=writes("content")),
        **dict.fromkeys(("glob", "grep_search", "list_directory"), Tool(ToolKind.SEARCH)),
        **dict.fromkeys(("web_fetch", "web_search"), Tool(ToolKind.WEB)),
        **dict.fromkeys(SPAWNS, Tool(ToolKind.SPAWN, Waits.CHILDREN)),
        "ask_user_question": Tool(ToolKind.QUESTION, Waits.HUMAN),
        "exit_plan_mode": Tool(ToolKind.PLAN, Waits.HUMAN),
        **dict.fromkeys(("enter_plan_mode", "todo_write"), Tool(ToolKind.PLAN)),
    },
    refusals=(
        RefusalRule(Refuser.HUMAN, r"^\[Operation Cancelled\] Reason: (?P<why>User did not allow.*)"),
        RefusalRule(
            Refuser.RULE, r"^Qwen Code requires permission to use .* but that permission was declined"
        ),
        RefusalRule(Refuser.RULE, r'^Tool "[^"]+" is denied'),
        RefusalRule(Refuser.HOOK, r"^(?:Tool execution blocked|Permission denied) by hook"),
    ),
    programs=FOOTPRINTS["qwen"].programs,
    start_up=120.0,
    liveness=QwenLiveness,
    command_line=CommandLine(
        start=("qwen",),
        resume=("qwen", "--resume"),
        fork=("qwen", "--fork-session", "--resume"),
        headless=("-p", "--prompt", "--acp", "--experimental-acp"),
        server=("serve", "--acp", "--experimental-acp"),
        prompt=("--prompt-interactive={}",),
    ),
    terminal=QwenTerminal,
    answerer=answerer_in("deck.sources.qwen.answerer", "QwenAnswerer"),
)

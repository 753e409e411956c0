"""Describes Claude Code: folders, tools, refusals, processes and command line."""

import re

from deck.model.events import Refuser, Role, ToolKind, Waits
from deck.sources.claude import FOOTPRINTS
from deck.sources.claude.live.jobs import stop_job
from deck.sources.claude.live.liveness import ClaudeLiveness
from deck.sources.claude.live.terminal import ClaudeTerminal
from deck.sources.claude.records import ENGINE, Decision, Record
from deck.sources.claude.retention import RETENTION
from deck.sources.claude.windows import usual_window
from deck.sources.content.patches import replaces, unrecorded, writes
from deck.sources.engine import About, Engine, RefusalRule, Refused, Tool
from deck.sources.live.answers import answerer_in
from deck.sources.program import CommandLine

SPAWNS = ("Agent", "Task")

CLAUDE = Engine(
    name=ENGINE,
    about=About(
        title="Claude Code",
        proves_life="Its pid file, checked against the process's start time",
        proves_prompt="The pid file",
        cannot_prove="Which agent asks, when several have a call open",
    ),
    usual_window=usual_window,
    provider="anthropic",
    roots=FOOTPRINTS[ENGINE].roots,
    transcript_folders=("projects",),
    tools={
        **dict.fromkeys(("Bash", "PowerShell", "BashOutput", "KillShell", "KillBash"), Tool(ToolKind.SHELL)),
        "Read": Tool(ToolKind.READ, path="file_path"),
        "NotebookRead": Tool(ToolKind.READ, path="notebook_path"),
        **dict.fromkeys(
            ("Edit", "MultiEdit"),
            Tool(ToolKind.EDIT, path="file_path", patch=replaces("old_string", "new_string")),
        ),
        "Write": Tool(ToolKind.EDIT, path="file_path", patch=writes("content")),
        "NotebookEdit": Tool(ToolKind.EDIT, path="notebook_path", patch=unrecorded),
        **dict.fromkeys(("Grep", "Glob", "LS"), Tool(ToolKind.SEARCH)),
        **dict.fromkeys(("WebFetch", "WebSearch"), Tool(ToolKind.WEB)),
        **dict.fromkeys(SPAWNS, Tool(ToolKind.SPAWN, Waits.CHILDREN)),
        "TaskOutput": Tool(waits=Waits.CHILDREN),
        "StructuredOutput": Tool(ends_turn=True),
        "AskUserQuestion": Tool(ToolKind.QUESTION, Waits.HUMAN),
        "ExitPlanMode": Tool(ToolKind.PLAN, Waits.HUMAN),
        **dict.fromkeys(("EnterPlanMode", "TodoWrite", "TaskCreate", "TaskUpdate"), Tool(ToolKind.PLAN)),
    },
    # Releases without `toolDenialKind` say it only in words.
    refusals=(
        RefusalRule(
            Refuser.HOOK,
            r"(?s)^PreToolUse:\S+ hook (?:blocking )?error(?: from command)?:? "
            r"(?:\[.*?\]: |\".*?\": )?(?P<why>.*)",
        ),
        RefusalRule(Refuser.RULE, r"(?s)^Permission to use .* has been denied"),
        RefusalRule(Refuser.RULE, r"^(?:This command requires approval|Claude requested permissions? to )"),
    ),
    programs=FOOTPRINTS[ENGINE].programs,
    start_up=120.0,  # to its pid file, unless it asks something first
    retention=RETENTION,
    liveness=ClaudeLiveness,
    command_line=CommandLine(
        join=("claude", "attach"),
        resume=("claude", "--resume"),
        headless=("-p", "--print", "--bg-spare", "--bg-pty-host"),
        server=("daemon",),
        start=("claude",),
        fork=("claude", "--fork-session", "--resume"),
        new_id=("--session-id", "{}"),
        name=("--name={}",),
        worktree=("--worktree={}",),
        no_worktree="Workspace trust not yet accepted",
        prompt_on_stdin=True,
    ),
    terminal=ClaudeTerminal,
    answerer=answerer_in("deck.sources.claude.live.answerer", "ClaudeAnswerer"),
    stop_job=stop_job,
)

_ROLES = {"Explore": Role.SCOUT, "Plan": Role.DESIGNER}
_FEEDBACK = re.compile(r"(?:the user said|following reason for the rejection):\s*(.+)", re.DOTALL)
_DECLINED = ("The user doesn't want to ", "User chose to stay in plan mode")


def role_of(agent_type: str) -> Role:
    return _ROLES.get(agent_type, Role.TASK)


def refusal_in(record: Record, error: str) -> Refused | None:
    """Tells a refused call from one that merely failed. A record's fields outrank its words."""
    kind, decision = record.tool_denial_kind, record.permission_decision
    source = decision.source if isinstance(decision, Decision) else ""
    if record.tool_call_ended or (isinstance(decision, Decision) and decision.decision == "accept"):
        return None
    in_words = CLAUDE.refusal_in(error)
    if in_words and in_words.by is Refuser.HOOK:
        return in_words
    if kind and source == "hook":
        return Refused(Refuser.HOOK, error)
    if record.tool_denial_by_person or (kind in (None, "user-rejected") and error.startswith(_DECLINED)):
        if "stopped while running" in error:
            return None
        feedback = _FEEDBACK.search(error)
        return Refused(
            Refuser.HUMAN, feedback[1] if feedback else "Declined at the prompt, with no reason given."
        )
    if kind == "user-rejected" and source != "config":
        return Refused(Refuser.HUMAN, error)
    if kind in ("permission-rule", "user-rejected", "automode-blocked"):
        return Refused(Refuser.RULE, error)
    return None if kind else in_words

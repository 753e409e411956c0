"""Describes OpenCode: folders, tools, refusals, processes and command line.

The rest of the package takes every name from the description, so a fork of OpenCode needs only its own.
`name` also names the database, its variable and the state folder.
"""

from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.content.patches import applies_envelope, replaces, writes
from deck.sources.engine import About, Engine, RefusalRule, Tool
from deck.sources.live.answers import answerer_in
from deck.sources.live.terminal import ESCAPE
from deck.sources.opencode import FOOTPRINTS
from deck.sources.opencode.live.jobs import stop_job
from deck.sources.opencode.live.liveness import OpenCodeLiveness
from deck.sources.opencode.live.terminal import OpenCodeTerminal
from deck.sources.program import CommandLine

OPENCODE = Engine(
    name="opencode",
    about=About(
        title="OpenCode",
        proves_life="Version 2: its service. Version 1: a process in its folder that has the store open",
        proves_prompt="The service, or a server named in the config",
        cannot_prove="A prompt with neither; which of two processes in one folder",
    ),
    roots=FOOTPRINTS["opencode"].roots,
    tools={
        **dict.fromkeys(("bash", "shell"), Tool(ToolKind.SHELL)),
        "read": Tool(ToolKind.READ, path="filePath"),
        **dict.fromkeys(
            ("edit", "multiedit"),
            Tool(ToolKind.EDIT, path="filePath", patch=replaces("oldString", "newString")),
        ),
        "write": Tool(ToolKind.EDIT, path="filePath", patch=writes("content")),
        **dict.fromkeys(("apply_patch", "patch"), Tool(ToolKind.EDIT, patch=applies_envelope)),
        **dict.fromkeys(("grep", "glob", "list"), Tool(ToolKind.SEARCH)),
        **dict.fromkeys(("webfetch", "websearch"), Tool(ToolKind.WEB)),
        **dict.fromkeys(("task", "subagent"), Tool(ToolKind.SPAWN, Waits.CHILDREN)),
        "question": Tool(ToolKind.QUESTION, Waits.HUMAN),
        "plan_exit": Tool(ToolKind.PLAN, Waits.HUMAN),
        **dict.fromkeys(("todowrite", "todoread"), Tool(ToolKind.PLAN)),
    },
    refusals=(RefusalRule(Refuser.RULE, "specified a rule|depth limit reached"),),
    programs=FOOTPRINTS["opencode"].programs,
    start_up=60.0,  # to opening its store and its log
    liveness=OpenCodeLiveness,
    command_line=CommandLine(
        join=("opencode", "--session"),
        resume=("opencode", "--session"),
        headless=("run", "serve", "web", "acp"),
        interrupt=(ESCAPE, ESCAPE),
        server=("serve", "web", "acp"),
        start=("opencode",),
        fork=("opencode", "--fork", "--session"),
        no_fork="Unrecognized flag: --fork",  # version 2
        prompt=("--prompt={}",),
        prompt_on_resume=False,  # version 1 drops it without a word
        is_slow=True,
    ),
    terminal=OpenCodeTerminal,
    stop_job=stop_job,
    answerer=answerer_in("deck.sources.opencode.live.answerer", "OpenCodeAnswerer"),
)

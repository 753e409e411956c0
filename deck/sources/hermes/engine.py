"""Describes Hermes: folders, tools, refusals and retention."""

from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.content.patches import replaces, writes
from deck.sources.engine import About, Engine, RefusalRule, Tool
from deck.sources.hermes import FOOTPRINTS
from deck.sources.hermes.records import ENGINE
from deck.sources.hermes.retention import RETENTION

HERMES = Engine(
    name=ENGINE,
    about=About(
        title="Hermes",
        proves_life="A job's execution and the ticker",
        cannot_prove="Whether an open session still runs",
    ),
    roots=FOOTPRINTS[ENGINE].roots,
    tools={
        "terminal": Tool(ToolKind.SHELL),
        "read_file": Tool(ToolKind.READ, path="path"),
        "patch": Tool(ToolKind.EDIT, path="path", patch=replaces("old_string", "new_string")),
        "write_file": Tool(ToolKind.EDIT, path="path", patch=writes("content")),
        "search_files": Tool(ToolKind.SEARCH),
        **dict.fromkeys(("web_search", "web_extract"), Tool(ToolKind.WEB)),
        "delegate_task": Tool(ToolKind.SPAWN, Waits.CHILDREN),
        "clarify": Tool(ToolKind.QUESTION, Waits.HUMAN),
        **dict.fromkeys(("todo", "todo_list"), Tool(ToolKind.PLAN)),
    },
    refusals=(
        RefusalRule(Refuser.HUMAN, r"^BLOCKED: (?:User denied|[\w ]{1,40} denied by user)"),
        RefusalRule(Refuser.RULE, r"^BLOCKED"),
    ),
    retention=RETENTION,
)

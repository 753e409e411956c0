"""What the end of a call means: a refusal, a child's result or a patch."""

import re
from collections.abc import Iterator

from deck.model.bodies import Patch
from deck.model.events import Refuser
from deck.model.hunks import hunks_in
from deck.sources.content.patches import whole_file
from deck.sources.engine import Engine, Refused
from deck.sources.opencode.records import Metadata, ToolState
from deck.sources.records import ANYTHING, decode, dig, string

REFLEX_MS = 200  # no human reads a prompt and answers it sooner
CHILD_PREAMBLE = "You are a subagent spawned by another session."  # before a task, in version 2

_OPENING = 200  # a refusal says so at once. Further on, an error may only be quoting one
_BACKGROUND_RESULT = re.compile(r'<(?:task id|subagent sessionID)="([^"]+)" state="(?!running)')
_STILL_RUNNING = re.compile(r'<task id="[^"]*" state="running"')
_RESULT_START = re.compile(r"<task_(?:result|error)>|^<subagent [^\n]*>")
_RESULT_END = re.compile(r"</task_(?:result|error)>\s*(?:</task>\s*)?$|<task_metadata>|</subagent>\s*$")


def refusal_in(state: ToolState, engine: Engine) -> tuple[Refused | None, str]:
    """The refusal of a call, if any, and why the turn ends with it, if it does."""
    error, times = state.error or "", state.time
    opening = error[:_OPENING]
    at_once = bool(times.start and times.end and times.end - times.start < REFLEX_MS)
    if opening.startswith("Subagent failed"):
        return None, ""
    if state.error_type == "permission.rejected":  # the error is a rule's words, or a human's feedback
        by_rule = opening.startswith(("Permission denied: ", "This non-interactive run cannot ask"))
        return Refused(Refuser.RULE if by_rule else Refuser.HUMAN, error), ""
    if "rejected permission" in opening or opening.startswith("The user declined this tool call"):
        if feedback := error.partition("following feedback:")[2].strip():
            return Refused(Refuser.HUMAN, feedback), ""
        if at_once:
            why = f"Rejected at once, as `{engine.name} run` does with whatever needs permission."
            return Refused(Refuser.RULE, why), "a permission was rejected automatically"
        why = "Rejected at the prompt, with no reason given."
        return Refused(Refuser.HUMAN, why), "its permission prompt was rejected"
    if "dismissed this question" in opening:
        return Refused(Refuser.HUMAN, "Dismissed without an answer."), "its question was dismissed"
    refused = engine.refusal_in(opening)
    return refused._replace(why=error) if refused else None, ""


def reporting_child(text: str) -> str:
    """The session whose result an injected message brings, if any."""
    found = _BACKGROUND_RESULT.match(text)
    return found[1] if found else ""


def child_result(output: str) -> str:
    """A child's words, without their wrapping."""
    return _RESULT_END.split(_RESULT_START.split(output, 1)[-1], 1)[0].strip()


def child_goes_on(state: ToolState) -> bool:
    """Whether the call only started a child in the background."""
    said = state.metadata is not None and state.metadata.status == "running"
    return not state.error and (said or bool(_STILL_RUNNING.match(state.outcome())))


def was_cancelled(state: ToolState) -> bool:
    said = (state.error or "").startswith(("Task cancelled", "Tool execution aborted"))
    return said or state.error_type == "aborted"


def patches_in(tool: str, path: str, state: ToolState) -> Iterator[Patch]:
    """What OpenCode itself recorded of an edit."""
    metadata = state.metadata or Metadata()
    if tool == "write" and (metadata.exists is False or state.outcome().startswith("Created file")):
        yield whole_file(path, string(state.arguments().get("content")), "add")
    elif tool == "edit" and (diff := string(decode(metadata.diff, ANYTHING))):
        yield Patch(path, hunks_in(diff))
    elif tool == "edit" and isinstance(files := decode(metadata.files, ANYTHING), list):
        for file in files:
            if diff := string(dig(file, "patch")):
                yield Patch(string(dig(file, "file")) or path, hunks_in(diff))

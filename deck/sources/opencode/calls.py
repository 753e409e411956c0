"""Tool calls and their results, tasks among them."""

import re

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief, reason
from deck.sources.opencode.records import Part, ToolState, opencode_id
from deck.sources.opencode.talk import Call, Letter, Step, Talk
from deck.sources.parser import TICK, Output
from deck.sources.records import summarise_input

REFLEX_MS = 200  # no human reads a prompt and answers it sooner

_WAITS = {"task": e.Waits.CHILDREN, "question": e.Waits.HUMAN, "plan_exit": e.Waits.HUMAN}
_TASK_BODY = re.compile(r"<task_(?:result|error)>")
_TASK_END = re.compile(r"</task_(?:result|error)>\s*(?:</task>\s*)?$|<task_metadata>")
_STILL_RUNNING = re.compile(r'<task id="[^"]*" state="running"')
_OPENING = 200  # a refusal says so at once. Further on, an error may only be quoting one


def prompt_key(child: str, prompt: str) -> int:
    """Parent and child share no id for a prompt, only its text."""
    return e.key_of(f"{child} {prompt.strip()}")


def task_result(output: str) -> str:
    """A child's words, without their wrapping."""
    body = _TASK_BODY.split(output, 1)[-1]
    return _TASK_END.split(body, 1)[0].strip()


def tool_changed(talk: Talk, step: Step, part: Part, state: ToolState, out: Output) -> None:
    call = step.calls.get(part.id)
    if state.status == "pending" or (call and call.over):  # a pending call's input is still streaming
        return
    key, name = e.key_of(part.id), brief(part.tool)
    if call is None:
        call = step.calls[part.id] = Call(talk.clock.tick())
        summary, waits = summarise_input(state.arguments()), _WAITS.get(name, e.Waits.TOOL)
        out.emit(e.ToolCall(call.t, talk.agent, key, name, summary, key, e.digest_of(state.input), waits))
    child = state.metadata.child if state.metadata and name == "task" else None
    if child and isinstance(child, str) and not call.child:
        call.child, arguments = opencode_id(child), state.arguments()
        prompt = str(arguments.get("prompt", "")).strip()
        continued = child in (arguments.get("task_id"), arguments.get("session_id"))
        verb, text = e.Verb.MESSAGE if continued else e.Verb.SPAWN, brief(prompt, SIGNAL_LIMIT)
        out.emit(
            e.Sent(call.t + TICK / 2, talk.agent, prompt_key(call.child, prompt), call.child, verb, text)
        )
    if not state.over:
        return
    call.over = True
    exit_code = state.metadata.exit if state.metadata else 0  # null if the command was aborted
    failed = state.status == "error" or name == "invalid" or exit_code != 0
    digest = e.digest_of(state.error.encode() if state.error else state.output)
    out.emit(e.ToolResult(talk.clock.tick(), talk.agent, key, failed, key, digest))
    if state.error and (refusal := _refusal(step, state, state.error)):
        what = f"{name} {summarise_input(state.arguments())}".strip()
        out.emit(e.Refusal(talk.clock.tick(), talk.agent, refusal[0], what, reason(refusal[1]), key))
    elif call.child:
        _task_returned(talk, call.child, key, state, out)


def _refusal(step: Step, state: ToolState, error: str) -> tuple[e.Refuser, str] | None:
    """Who refused the call, and why. Notes on the step if that ends the turn."""
    opening = error[:_OPENING]
    if opening.startswith("Subagent failed"):
        return None
    if "rejected permission" in opening:
        if feedback := error.partition("following feedback:")[2].strip():
            return e.Refuser.HUMAN, feedback
        if state.time.start and state.time.end and state.time.end - state.time.start < REFLEX_MS:
            step.rejection = "a permission was rejected automatically"
            return e.Refuser.RULE, "Rejected at once, as `opencode run` does with whatever needs permission."
        step.rejection = "its permission prompt was rejected"
        return e.Refuser.HUMAN, "Rejected at the prompt, with no reason given."
    if "dismissed this question" in opening:
        step.rejection = "its question was dismissed"
        return e.Refuser.HUMAN, "Dismissed without an answer."
    if "specified a rule" in opening or "depth limit reached" in opening:
        return e.Refuser.RULE, error
    return None


def _task_returned(talk: Talk, child: str, key: int, state: ToolState, out: Output) -> None:
    outcome = state.outcome()
    if state.error:
        # Only for a child that failed before it could record anything: its own ending wins.
        stopped = state.error.startswith(("Task cancelled", "Tool execution aborted"))
        status, why = (
            (Status.STOPPED, "its task was cancelled") if stopped else (Status.FAILED, brief(outcome))
        )
        out.emit(e.StatusChange(talk.clock.tick(), child, status, why, hearsay=True))
        if stopped:
            return
    elif _STILL_RUNNING.match(outcome):
        return
    text = brief(task_result(outcome), SIGNAL_LIMIT)
    out.emit(e.Sent(talk.clock.tick(), child, key, talk.agent, e.Verb.RESULT, text))
    talk.post(out, Letter(e.Delivery(0, talk.agent, key, child, e.Verb.RESULT, text, key, wakes=False)))

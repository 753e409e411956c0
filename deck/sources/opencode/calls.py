"""Records the successive states of a tool call, and what it did: a child, an edit, a plan."""

from deck.model import events as e
from deck.model.status import Status
from deck.sources.content.work import listed_items
from deck.sources.opencode import tools
from deck.sources.opencode.overwrites import Overwrites
from deck.sources.opencode.records import Part, ToolState
from deck.sources.opencode.steps import NOT_IN_REQUEST, Step
from deck.sources.recorder import OpenCall, Recorder
from deck.sources.records import string


def record_call(agent: Recorder, step: Step, part: Part, state: ToolState, overwrites: Overwrites) -> None:
    if part.id not in step.calls:
        step.calls.append(part.id)
        arguments, tool = state.arguments(), agent.engine.tools.get(part.tool)
        path = string(arguments.get("path")) if tool and tool.path else ""  # version 2's name for it
        agent.call(part.id, part.tool, arguments, raw=state.input, key=e.key_of(part.id), path=path)
    if (call := agent.calls.get(part.id)) is None:
        return
    if call.waits is e.Waits.CHILDREN and not call.child:
        _task_sent(agent, call, state)
    if not state.over:
        return
    exit_code = state.metadata.exit if state.metadata else 0  # null if the command was aborted
    refused, rejection = tools.refusal_in(state, agent.engine) if state.error else (None, "")
    failed = state.status == "error" or part.tool == "invalid" or exit_code != 0
    step.rejection = rejection or step.rejection
    agent.result(
        part.id,
        state.outcome,
        raw=state.error.encode() if state.error else state.output,
        failed=failed,
        refused=refused,
        patches=lambda: tools.patches_in(call.name, call.path, state),
    )
    if call.changed:
        overwrites.edited(call, overwrote=bool(state.metadata and state.metadata.exists is True))
    if not failed and state.metadata and state.metadata.status == "running" and state.metadata.shell:
        agent.shell_started(string(state.metadata.shell), call.summary, call=call)
    if part.tool == "todowrite" and not failed:
        agent.plan(listed_items(state.arguments().get("todos")))
    if call.child and not refused:
        _task_returned(agent, call, state)


def task_key(child: str, prompt: str) -> int:
    """Parent and child share no id for a prompt, only its text."""
    return e.key_of(f"{child} {prompt}")


def _task_sent(agent: Recorder, call: OpenCall, state: ToolState) -> None:
    arguments = state.arguments()
    continues = string(arguments.get("sessionID"))
    child = (state.metadata.child if state.metadata else "") or ("" if state.over else continues)
    if not child:
        return
    call.child, task = e.agent_id(agent.engine.name, child), str(arguments.get("prompt", "")).strip()
    if child in (continues, arguments.get("task_id"), arguments.get("session_id")):
        agent.send(call.child, task, verb=e.Verb.MESSAGE, key=task_key(call.child, task), call=call)
    elif call.name == "task":  # in version 2, the child's own record says that it was spawned
        agent.send(call.child, task, verb=e.Verb.SPAWN, key=task_key(call.child, task), call=call)


def _task_returned(agent: Recorder, call: OpenCall, state: ToolState) -> None:
    outcome = state.outcome()
    if tools.was_cancelled(state):
        agent.child_ended(call.child, Status.STOPPED, "its task was cancelled")
    elif not tools.child_goes_on(state):
        if state.error:
            agent.child_ended(call.child, Status.FAILED, outcome)
        agent.child_returned(
            call.child, tools.child_result(outcome), key=call.key, body=outcome, position=NOT_IN_REQUEST
        )

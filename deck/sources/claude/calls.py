"""Tool calls and their results, spawns among them."""

import re

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief, reason
from deck.sources.claude import mail
from deck.sources.claude.conversation import Conversation, OpenCall
from deck.sources.claude.records import (
    ANYTHING,
    OUTCOME,
    Block,
    Outcome,
    Record,
    call_alias,
    claude_id,
    member_alias,
    text_of,
)
from deck.sources.claude.refusals import refusal_in
from deck.sources.parser import TICK, Output
from deck.sources.records import decode, summarise_input

SPAWNS = ("Agent", "Task")
_ROLES = {"Explore": e.Role.SCOUT, "Plan": e.Role.DESIGNER}
_WAITS = {
    "Agent": e.Waits.CHILDREN,
    "Task": e.Waits.CHILDREN,
    "TaskOutput": e.Waits.CHILDREN,
    "AskUserQuestion": e.Waits.HUMAN,
    "ExitPlanMode": e.Waits.HUMAN,
}
_AGENT_ID = re.compile(r"^agentId: (\w[\w-]*)", re.MULTILINE)


def role_of(agent_type: str) -> e.Role:
    return _ROLES.get(agent_type, e.Role.TASK)


def called(talk: Conversation, block: Block, at: int, out: Output) -> None:
    arguments = decode(block.input, ANYTHING)
    t, name = talk.clock.tick(), brief(block.name)
    call = OpenCall(t, name, summarise_input(arguments))
    waits = _WAITS.get(name, e.Waits.TOOL)
    out.emit(
        e.ToolCall(t, talk.agent, talk.key(block.id), name, call.summary, at, e.digest_of(block.input), waits)
    )
    talk.remember(block.id, call)
    if name in SPAWNS and isinstance(arguments, dict):
        prompt = str(arguments.get("prompt", "")).strip()
        call.text, call.subagent_type = (
            brief(prompt, SIGNAL_LIMIT),
            brief(str(arguments.get("subagent_type", ""))),
        )
        to = call_alias(block.id)
        out.emit(e.Sent(talk.clock.tick(), talk.agent, mail.text_key(prompt), to, e.Verb.SPAWN, call.text))
    elif name == "SendMessage" and isinstance(arguments, dict):
        call.to = str(arguments.get("to") or arguments.get("recipient") or "")
        call.text = brief(
            str(arguments.get("message") or arguments.get("content") or "").strip(), SIGNAL_LIMIT
        )


def returned(talk: Conversation, record: Record, block: Block, at: int, out: Output) -> None:
    call, key, failed = (
        talk.calls.pop(block.tool_use_id, None),
        talk.key(block.tool_use_id),
        bool(block.is_error),
    )
    if record.tool_call_ended == "end_unknown":
        out.emit(e.Restart(talk.clock.tick(), talk.agent))
    out.emit(e.ToolResult(talk.clock.tick(), talk.agent, key, failed, at, e.digest_of(block.content)))
    if call is None and not failed:
        return
    error = text_of(block.content) if failed else ""
    if failed and (refusal := refusal_in(record, error)):
        what = f"{call.name} {call.summary}".strip() if call else "a tool call"
        out.emit(e.Refusal(talk.clock.tick(), talk.agent, refusal[0], what, reason(refusal[1]), key))
    if call and call.name == "SendMessage":
        mail.sent(talk, call, decode(record.tool_use_result, OUTCOME) or _outcome_in_text(block), error, out)
    elif call and call.name in SPAWNS:
        _spawn_returned(talk, record, block, call, at, out)


def _outcome_in_text(block: Block) -> Outcome:
    """A subagent's file may lack `toolUseResult`, and then only the text for the model is left."""
    text = text_of(block.content)
    if named := _AGENT_ID.search(text):
        return Outcome("async_launched" if text.startswith("Async agent") else "completed", named[1])
    return decode(text.encode(), OUTCOME) or Outcome()


def adopt(talk: Conversation, call_id: str, child: str, out: Output) -> None:
    """A record has shown which agent a spawn made."""
    call = talk.calls.get(call_id)
    if call and not call.child:
        _link(talk, call_id, call, child, out)


def _link(talk: Conversation, call_id: str, call: OpenCall, child: str, out: Output) -> None:
    call.child, t = child, call.t
    out.emit(e.Alias(t, child, call_alias(call_id)))
    out.emit(e.Link(t + TICK / 4, child, talk.agent))
    out.emit(e.Profile(t + TICK / 2, child, role_of(call.subagent_type), call.subagent_type))
    if call.summary:
        out.emit(e.Label(t + TICK * 3 / 4, child, brief(call.summary)))


def _spawn_returned(
    talk: Conversation, record: Record, block: Block, call: OpenCall, at: int, out: Output
) -> None:
    outcome = decode(record.tool_use_result, OUTCOME) or _outcome_in_text(block)
    if outcome.status == "teammate_spawned":
        talk.team = outcome.team_name
        out.emit(e.Alias(call.t, talk.agent, member_alias(mail.LEAD, outcome.team_name)))
        # A teammate in its own pane is known here only by name, and is linked by its own file.
        member = member_alias(outcome.name, outcome.team_name)
        key = e.key_of(call.text)
        if "@" in outcome.agent_id:
            out.emit(e.Sent(call.t + TICK * 1.5, talk.agent, key, member, e.Verb.SPAWN, call.text))
            return
    if outcome.agent_id and not call.child:
        _link(talk, block.tool_use_id, call, claude_id(outcome.agent_id), out)
    if not call.child or outcome.status in ("async_launched", "teammate_spawned"):
        return
    status, why = Status.DONE, "its parent took its result"
    if record.tool_call_ended == "end_unknown":
        return
    if block.is_error:
        stopped = record.tool_denial_kind or text_of(block.content).startswith(
            ("[Request interr", "The user doesn")
        )
        status, why = (
            (Status.STOPPED, "its call was stopped") if stopped else (Status.FAILED, "its call failed")
        )
    out.emit(e.StatusChange(talk.clock.tick(), call.child, status, why, hearsay=True))
    key, text = talk.key(block.tool_use_id), mail.report_in(text_of(block.content))
    out.emit(e.Sent(talk.clock.tick(), call.child, key, talk.agent, e.Verb.RESULT, text))
    talk.deliver(out, key, call.child, e.Verb.RESULT, text, at, wakes=False)

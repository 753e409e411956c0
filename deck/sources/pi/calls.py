"""Tool calls and their results: spawns, sends, waits and yields among them."""

from typing import Any

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import brief, reason
from deck.sources.parser import Output
from deck.sources.pi import mail
from deck.sources.pi.conversation import MOST_REMEMBERED, Conversation, OpenCall
from deck.sources.pi.places import OMP
from deck.sources.pi.records import ANYTHING, Block, Details, Message, details_of, text_of
from deck.sources.pi.refusals import refuser_of_call
from deck.sources.records import decode, describe_input, summarise_input

_COORDINATING = ("task", "hub", "irc", "job", "wait")
_PROCESS_SCHEME = "proc://"


def called(talk: Conversation, block: Block, key: int, at: int, out: Output) -> None:
    arguments = decode(block.arguments, ANYTHING)
    call = OpenCall(talk.clock.tick(), key, brief(block.name), summarise_input(arguments), False)
    waits = e.Waits.TOOL
    # pi has none of these tools, and its extensions may use their names for anything.
    if talk.agent.startswith(OMP) and isinstance(arguments, dict):
        waits = _interpret(talk, call, arguments)
    digest = e.digest_of(block.arguments)
    out.emit(e.ToolCall(call.t, talk.agent, key, call.name, call.summary, at, digest, waits))
    talk.calls[block.id] = call
    if len(talk.calls) > MOST_REMEMBERED:
        del talk.calls[next(iter(talk.calls))]


def _interpret(talk: Conversation, call: OpenCall, arguments: dict[str, Any]) -> e.Waits:
    tool, path = call.name, str(arguments.get("path", ""))
    call.outgoing = mail.outgoing(talk, tool, arguments)
    call.coordinates = tool in _COORDINATING or path.startswith((mail.AGENT_SCHEME, _PROCESS_SCHEME))
    if tool == "write" and call.coordinates:
        # Named for what it does, so that nothing counts it as an edit of a file.
        call.name = "send" if call.outgoing else "kill" if path.endswith("/kill") else "proc"
    if call.outgoing:
        call.summary = brief(f"to {call.outgoing.to}: {call.outgoing.text}", 400)
        return e.Waits.PEERS if call.outgoing.awaits_reply else e.Waits.TOOL
    if tool == "advise" and talk.place.is_advisor:
        call.outgoing = mail.advice_in(talk, arguments)
    elif tool == "yield":
        call.summary = brief(describe_input(arguments.get("data") or arguments.get("error") or ""), 400)
    elif tool == "ask":
        return e.Waits.HUMAN
    elif tool == "task":
        return e.Waits.CHILDREN
    elif tool == "wait" or (call.coordinates and arguments.get("op") == "wait"):
        return e.Waits.TOOL if arguments.get("name") else e.Waits.PEERS  # `name` is an OS process
    return e.Waits.TOOL


def returned(talk: Conversation, message: Message, at: int, out: Output) -> None:
    call, failed = talk.calls.pop(message.tool_call_id, None), bool(message.is_error)
    if call is None:
        return
    out.emit(e.ToolResult(talk.clock.tick(), talk.agent, call.key, failed, at, e.digest_of(message.content)))
    error = (text_of(message.content) or "failed") if failed else ""
    if refuser := error and refuser_of_call(error):
        what = f"{call.name} {call.summary}".strip()
        out.emit(e.Refusal(talk.clock.tick(), talk.agent, refuser, what, reason(error), call.key))
    if call.coordinates:
        _coordinated(talk, call, message, error, at, out)
    elif call.name == "advise":
        mail.send_advice(talk, call, error, out)
    elif call.name == "yield" and talk.place.parent and not failed:
        _yielded(talk, call, details_of(message.details), out)
    if talk.ending and not talk.calls:
        talk.change(out, *talk.ending)


def _coordinated(
    talk: Conversation, call: OpenCall, message: Message, error: str, at: int, out: Output
) -> None:
    details = details_of(message.details)
    mail.handed_off(talk, call, details, error, out)
    if call.name == "task":
        spawned = [job.id for job in details.progress if job.status in ("", "pending", "running")]
        talk.background = [*talk.background, *spawned][-MOST_REMEMBERED * 4 :]
    for job in (*details.jobs, *details.cancelled):
        if job.status != "running":
            mail.settle(talk, job.id)
    if call.name == "kill" and not error:
        mail.settle(talk, call.summary.removeprefix(_PROCESS_SCHEME).removesuffix("/kill"))
    letters, results = mail.in_result(text_of(message.content), details)
    for incoming in (*letters, *(result for result in results if result.sender not in talk.reported)):
        mail.receive(talk, incoming, at, out, wakes=False)


def _yielded(talk: Conversation, call: OpenCall, details: Details, out: Output) -> None:
    if details.status == "aborted":
        text = details.error or "It gave no reason."
        out.emit(
            e.Refusal(talk.clock.tick(), talk.agent, e.Refuser.AGENT, "its task", reason(text), call.key)
        )
        talk.ending = Status.FAILED, f"it gave up: {brief(text, 400)}"
    elif isinstance(details.type, list) and details.type and not details.complete:
        return  # one section of its result, with more to come
    else:
        text = talk.last_words if details.data is None else describe_input(details.data)
        talk.ending = Status.DONE, "it yielded its result"
    mail.send_result(talk, text, out)
    talk.yielded = True

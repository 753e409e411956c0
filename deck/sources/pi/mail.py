"""omp's signals: Hub messages in both dialects, subagents' results, and advice."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from deck.model import events as e
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.parser import TICK, Output
from deck.sources.pi.conversation import MOST_REMEMBERED, Conversation, OpenCall, Outgoing
from deck.sources.pi.records import Advice, Details, Letter

AGENT_SCHEME = "agent://"
EVERYONE = "all"

_STEERING = "Parent IRC message:"
_WRAPPED_STEERING = re.compile(r'<irc from="parent"[^>]{0,300}>')
_RESULT = re.compile(r'<task-result id="([^"]{1,300})"[^>]{0,300}? status="([^"]{0,100})"[^>]{0,300}>')
_RESULT_MARKUP = re.compile(r"</?(?:meta|output|preview|abort-reason|merge-summary)\b[^>]{0,300}>")


class Incoming(NamedTuple):
    verb: e.Verb
    sender: str  # its name among peers
    text: str


def outgoing(talk: Conversation, tool: str, arguments: dict[str, Any]) -> Outgoing | None:
    """The message that a call sends, if it sends one."""
    path = str(arguments.get("path", ""))
    if tool == "write" and path.startswith(AGENT_SCHEME):
        to, text = path.removeprefix(AGENT_SCHEME).strip("/"), str(arguments.get("content", ""))
    elif tool in ("hub", "irc") and arguments.get("op") == "send" and arguments.get("to"):
        to, text = str(arguments["to"]), str(arguments.get("message", ""))
    else:
        return None
    key = talk.place.key(e.Verb.MESSAGE, text)
    return Outgoing(brief(to.strip()), key, brief(text, SIGNAL_LIMIT), arguments.get("await") is True)


def started(talk: Conversation, call: OpenCall, out: Output) -> None:
    """A send that awaits its reply has no result until then, and is on its way meanwhile."""
    message = call.outgoing
    if message and message.awaits_reply and message.to != EVERYONE and not message.announced:
        message.announced = True
        _send(talk, call, message, message.to, "", out)


def handed_off(talk: Conversation, call: OpenCall, details: Details, error: str, out: Output) -> None:
    """One signal for each recipient. That the hub took it proves no delivery."""
    message = call.outgoing
    if message is None:
        return
    handoffs = (details.message if isinstance(details.message, Details) else details).receipts
    legs = [(leg.to, (leg.error or "failed") if leg.outcome == "failed" else "") for leg in handoffs]
    if not legs:
        legs = [(message.to, error or ("nobody was there" if message.to == EVERYONE else ""))]
    for to, failure in legs:
        if not message.announced:
            _send(talk, call, message, to, failure, out)
        elif failure:
            talk.note(out, f"its message to {to} failed: {failure}")


def _send(talk: Conversation, call: OpenCall, message: Outgoing, to: str, error: str, out: Output) -> None:
    t, address = call.t + TICK / 2, talk.place.address(to)
    error = brief(error, SIGNAL_LIMIT)
    out.emit(e.Sent(t, talk.agent, message.key, address, e.Verb.MESSAGE, message.text, error=error))


def steering_in(text: str) -> str | None:
    """The body of a parent's message to a busy child, which is written as a prompt."""
    if wrapped := _WRAPPED_STEERING.search(text, 0, 1000):
        return text[wrapped.end() :].rsplit("</irc>", 1)[0].strip()
    _, found, body = text.partition(_STEERING)
    return body.strip() if found else None


def in_notice(kind: str, text: str, details: Details) -> list[Incoming]:
    """What a custom message brought."""
    if kind == "irc:incoming":
        body = details.message if isinstance(details.message, str) else text
        return [_letter(Letter(details.sender or "", body, details.wake_relay))]
    if kind == "advisor":
        return [Incoming(e.Verb.ADVICE, "", _advice(note)) for note in details.notes or [Advice(text)]]
    if kind != "async-result":
        return []
    results = dict(_results_in(text))
    jobs = [(job.job_id or job.id, job.type) for job in details.jobs] or [(name, "task") for name in results]
    return [
        Incoming(e.Verb.RESULT, name, results.get(name, text))
        if job_type == "task"
        else Incoming(e.Verb.WAKE, "", f"background job {name} ended")
        for name, job_type in jobs
    ] or [Incoming(e.Verb.WAKE, "", text)]


def in_result(text: str, details: Details) -> tuple[list[Incoming], list[Incoming]]:
    """What a tool's result brought: messages, and results, which later snapshots of jobs repeat."""
    letters = [_letter(letter) for letter in (details.waited, *details.inbox) if letter]
    said = dict(_results_in(text))
    results = [Incoming(e.Verb.RESULT, job.id, said.get(job.id, text)) for job in details.results if job.id]
    for job in details.jobs:
        if job.type == "task" and job.status != "running" and (outcome := job.result_text or job.error_text):
            results.append(Incoming(e.Verb.RESULT, job.id, dict(_results_in(outcome)).get(job.id, outcome)))
    return letters, results


def receive(talk: Conversation, mail: Incoming, at: int, out: Output, *, wakes: bool) -> None:
    place, about = talk.place, mail.text
    if mail.verb is e.Verb.RESULT:
        about = mail.sender
        settle(talk, mail.sender)
        talk.reported = [*talk.reported[-MOST_REMEMBERED:], mail.sender]
    sender = place.address(mail.sender) if mail.sender else ""
    talk.deliver(out, place.key(mail.verb, about), sender, mail.verb, mail.text, at, wakes)


def settle(talk: Conversation, name: str) -> None:
    talk.background = [other for other in talk.background if other != name]


def send_result(talk: Conversation, text: str, out: Output) -> None:
    """The first goes to the parent. A later one goes to whoever woke the agent."""
    place = talk.place
    to, key = "" if talk.yielded else place.address(place.parent), place.key(e.Verb.RESULT, place.name)
    out.emit(e.Sent(talk.clock.tick(), talk.agent, key, to, e.Verb.RESULT, brief(text, SIGNAL_LIMIT)))


def advice_in(talk: Conversation, arguments: dict[str, Any]) -> Outgoing:
    text = _advice(Advice(str(arguments.get("note", "")), str(arguments.get("severity") or "")))
    return Outgoing(talk.place.parent, talk.place.key(e.Verb.ADVICE, text), brief(text, SIGNAL_LIMIT))


def send_advice(talk: Conversation, call: OpenCall, error: str, out: Output) -> None:
    if advice := call.outgoing:
        t, host, error = call.t + TICK / 2, talk.place.address(advice.to), brief(error, SIGNAL_LIMIT)
        out.emit(e.Sent(t, talk.agent, advice.key, host, e.Verb.ADVICE, advice.text, error=error))


def _advice(advice: Advice) -> str:
    return f"{advice.severity}: {advice.note}" if advice.severity else advice.note


def _letter(letter: Letter) -> Incoming:
    """omp relays a woken subagent's yield as a message, with no send behind it."""
    if letter.relayed and (result := dict(_results_in(letter.body)).get(letter.sender)):
        return Incoming(e.Verb.RESULT, letter.sender, result)
    return Incoming(e.Verb.MESSAGE, letter.sender, letter.body)


def _results_in(text: str) -> Iterator[tuple[str, str]]:
    """The outcome is only in the markup: the sentence before it calls every job completed."""
    for part in text.split("</task-result>"):
        if opening := _RESULT.search(part):
            name, status = opening.groups()
            output = _RESULT_MARKUP.sub("", part[opening.end() :]).strip()
            yield name, output if output and status == "completed" else f"{status}: {output}".rstrip(": ")

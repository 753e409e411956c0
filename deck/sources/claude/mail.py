"""Text that enters an agent's context: prompts, messages and notices of finished work.

The two ends of a signal seldom share an id, so they are keyed by their text.
"""

import re

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.claude.conversation import Conversation, OpenCall
from deck.sources.claude.records import ANYTHING, Outcome, SignalOrigin, claude_id, member_alias
from deck.sources.parser import TICK, Output
from deck.sources.records import decode

NOTICE = "<task-notification>"
LEAD = "team-lead"

_TEAMMATE = re.compile(r'<teammate-message teammate_id="([^"]*)"[^>]*>\n?')
_COORDINATOR = re.compile(r"\AThe coordinator sent a message[^\n]*\n|\n\nAddress this before[^\n]*\Z")
_CONTEXT = re.compile(r"\s*<(system-reminder|ide_[a-z_]+|fork-boilerplate)>")
_HAND_BACK = re.compile(r"^\[Subagent hand-back\][^\n]*\n", re.MULTILINE)
_HOW_TO_CONTINUE = re.compile(r"^agentId: \w", re.MULTILINE)
_ENDINGS = {
    "completed": (Status.DONE, "its parent was told that it finished"),
    "failed": (Status.FAILED, "its parent was told that it failed"),
    "killed": (Status.STOPPED, "its parent was told that it was stopped"),
    "stopped": (Status.DEAD, "its session was resumed, and found it unfinished"),
}


def text_key(text: str) -> int:
    return e.key_of(brief(text, SIGNAL_LIMIT))


def tag(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0]


def without_context(text: str) -> str:
    """What was really said, less the blocks that the CLI puts in front of it."""
    position = 0
    while (block := _CONTEXT.match(text, position)) and (end := text.find(f"</{block[1]}>", position)) > 0:
        position = end + len(block[1]) + 3
    return text[position:].strip().removeprefix("Your directive: ")


def report_in(result: str) -> str:
    """What a subagent said, less the CLI's frame, which alone is longer than a signal's subject."""
    report = _HAND_BACK.split(result, maxsplit=1)[-1]
    return brief(_HOW_TO_CONTINUE.split(report, maxsplit=1)[0].strip(), SIGNAL_LIMIT)


def _notices(text: str) -> list[tuple[int, list[str], str, str]]:
    """Each notice's key, the agents that it is about, their status and its text."""
    found = []
    for part in text.split(NOTICE)[1:]:
        head = part.partition("<result>")[0]
        tasks = re.findall(r"<task-id>([^<]*)</task-id>", head)
        status, summary = tag(head, "status"), tag(head, "summary")
        # Shells and workflows notify in the same way, under ids that begin otherwise.
        agents = [claude_id(task) for task in tasks if task.startswith("a")]
        if tasks:
            key = e.key_of(f"{tasks}{status}{summary}")
            found.append((key, agents, status, report_in(tag(part, "result") or summary)))
    return found


def enqueued(root: Conversation, text: str, t: float, out: Output) -> None:
    """The session's queue took a notice or a prompt. It is sent, and no more than that."""
    if text.startswith(NOTICE):
        for key, agents, status, summary in _notices(text):
            for agent in agents if status in _ENDINGS else ():
                out.emit(e.StatusChange(t, agent, *_ENDINGS[status], hearsay=True))
            if len(agents) == 1 and status != "stopped":
                out.emit(e.Sent(t + TICK, agents[0], key, "", e.Verb.RESULT, summary))
    elif text and not text.startswith(("<", "/")):
        summary = brief(text, SIGNAL_LIMIT)
        out.emit(e.Sent(t, root.agent, text_key(text.strip()), root.agent, e.Verb.PROMPT, summary, e.HUMAN))


def received(
    talk: Conversation, text: str, origin: SignalOrigin | None, at: int, out: Output, wakes: bool
) -> bool:
    """Emit the deliveries in injected text. False if it is not from an agent or a task."""
    kind = origin.kind if origin else ""
    if kind == "task-notification" or (not kind and text.startswith(NOTICE)):
        for key, agents, status, summary in _notices(text):
            own = len(agents) == 1 and status != "stopped"
            sender, verb = (agents[0], e.Verb.RESULT) if own else ("", e.Verb.WAKE)
            talk.deliver(out, key, sender, verb, summary, at, wakes)
    elif origin and kind == "peer":
        key = e.key_of(origin.msg_id) if origin.msg_id else text_key(origin.body)
        sender = "" if origin.msg_id else claude_id(origin.sender)
        talk.deliver(out, key, sender, e.Verb.MESSAGE, origin.body or text, at)
    elif kind == "coordinator":
        body = _COORDINATOR.sub("", text)
        talk.deliver(out, text_key(body), "", e.Verb.MESSAGE, body, at)
    elif kind != "human" and _TEAMMATE.search(text, 0, 400):
        parts = _TEAMMATE.split(text)
        for name, rest in zip(parts[1::2], parts[2::2], strict=True):
            _from_teammate(talk, name, rest.partition("</teammate-message>")[0].strip(), at, out)
    else:
        return False
    return True


def _from_teammate(talk: Conversation, name: str, body: str, at: int, out: Output) -> None:
    sender = member_alias(name, team_of(talk))
    payload = decode(body.encode(), ANYTHING) if body.startswith("{") else None
    if talk.is_child and not talk.prompted:
        talk.prompted = True
        talk.deliver(out, text_key(body), "", e.Verb.SPAWN, body, at)
    elif isinstance(payload, dict) and payload.get("type") == "idle_notification":
        result = str(payload.get("result") or "is idle")
        talk.deliver(out, e.key_of(body), sender, e.Verb.RESULT, result, at)
    else:
        talk.deliver(out, text_key(body), sender, e.Verb.MESSAGE, body, at)


def team_of(talk: Conversation) -> str:
    return talk.team or f"session-{talk.session[:8]}"


def sent(talk: Conversation, call: OpenCall, outcome: Outcome, error: str, out: Output) -> None:
    """A SendMessage call returned. The signal bears the call's time, since it may arrive before this."""
    key, to = text_key(call.text), claude_id(str((outcome.pin or {}).get("id") or call.to))
    if call.to == "main":
        to = claude_id(talk.session)
    elif outcome.routing or (talk.team and not outcome.pin and not outcome.msg_id):
        to = member_alias(call.to.removeprefix("@"), team_of(talk))
    elif outcome.msg_id:
        # The name may be one that only the recipient's process knew, but the id is on both sides.
        key, to = e.key_of(outcome.msg_id), claude_id(f"name/{call.to}")
    error = error or ("" if outcome.success else outcome.message or "not sent")
    out.emit(e.Sent(call.t + TICK / 2, talk.agent, key, to, e.Verb.MESSAGE, call.text, error=brief(error)))

"""Prompts, tasks, messages and results, in both generations of subagent tools.

The two ends of a signal share no id. They pair by recipient and content, ciphertext included, because
order alone would let a later message's receipt stand for one that was never collected.
"""

import posixpath
from typing import Any

from deck.model import events as e
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.codex.records import ROOT_PATH, Completed, Item, codex_id, dig, json_in, parts_of, string
from deck.sources.codex.thread import Letter, OpenCall, Thread, remember
from deck.sources.parser import TICK, Output

NOTIFICATION = "<subagent_notification>"
ERRORED = "Agent errored:"

_SENDERS = ("spawn_agent", "send_message", "followup_task", "assign_task", "send_input")
_CIPHERTEXT = "gAAAAA"
_RESULT_PREFIX = 120  # a long result may be cut short on its way


def prompt_key(client_id: str) -> int:
    return e.key_of(f"codex prompt {client_id}")


def _key(recipient: str, digest: int) -> int:
    return e.key_of(f"codex mail {recipient} {digest}")


def _result_key(author: str, text: str) -> int:
    gist = ERRORED if text.startswith(ERRORED) else text.strip()[:_RESULT_PREFIX]
    return e.key_of(f"codex result {author} {gist}")


# The sender's side


def letter_in(tool: str, arguments: Any) -> Letter | None:
    if tool not in _SENDERS or not isinstance(arguments, dict):
        return None
    target = arguments.get("task_name") or arguments.get("target") or arguments.get("id")
    if not target and tool != "spawn_agent":
        return None
    items = arguments.get("items")
    texts = [string(dig(item, "text")) for item in items] if isinstance(items, list) else []
    text = (string(arguments.get("message")) or "\n".join(filter(None, texts))).strip()
    encrypted = text.startswith(_CIPHERTEXT)
    shown = "" if encrypted else brief(text, SIGNAL_LIMIT)
    return Letter(brief(string(target)), shown, e.key_of(text), encrypted)


def activity(thread: Thread, item: Completed, out: Output) -> None:
    """The only record that gives a second-generation child's id."""
    call = thread.calls.get(item.id or "")
    if not (item.agent_thread_id and item.agent_path and item.kind in ("started", "interacted")):
        return
    other = codex_id(item.agent_thread_id)
    if item.kind == "started":
        t = call.t if call else thread.clock.tick()
        out.emit(e.Link(t + TICK / 8, other, thread.agent))
        introduce(thread, other, item.agent_path, t + TICK / 4, out)
    if call:
        _send(thread, call, other, item.agent_path, out)


def introduce(thread: Thread, child: str, path: str, t: float, out: Output) -> None:
    out.emit(e.Alias(t, child, thread.alias(path)))
    out.emit(e.Label(t + TICK / 8, child, brief(posixpath.basename(path))))


def returned(thread: Thread, call: OpenCall, output: str, at: int, out: Output) -> bool:
    """True if the call was to send something, and could not."""
    if call.name == "wait_agent":
        statuses = dig(json_in(output), "status")
        for child, status in statuses.items() if isinstance(statuses, dict) else ():
            _take_result(thread, child, status, at, out)
    if call.letter is None:
        return False
    answer, target = json_in(output), call.letter.target
    child = string(dig(answer, "agent_id"))
    by_path = call.name != "send_input" and bool(target)
    if child:
        out.emit(e.Link(call.t + TICK / 8, codex_id(child), thread.agent))
    if by_path:
        target = string(dig(answer, "task_name")) or posixpath.join(thread.path or ROOT_PATH, target)
    to = codex_id(child or target) if child or not by_path else thread.alias(target)
    error = brief(output, SIGNAL_LIMIT) if answer is None else ""
    if not (error and call.name == "spawn_agent"):
        thread.results.pop(target, None)
        _send(thread, call, to, target if by_path else child or target, out, error)
    return bool(error)


def _send(thread: Thread, call: OpenCall, to: str, name: str, out: Output, error: str = "") -> None:
    letter, call.letter = call.letter, None
    if letter:
        verb = e.Verb.SPAWN if call.name == "spawn_agent" else e.Verb.MESSAGE
        key, t = _key(name, letter.digest), call.t + TICK / 2
        out.emit(e.Sent(t, thread.agent, key, to, verb, letter.text, "", error, letter.encrypted))


def report(thread: Thread, text: str, out: Output) -> None:
    """A spawned agent's last words go to its parent."""
    key, shown = _result_key(thread.path or thread.id, text), brief(text, SIGNAL_LIMIT)
    out.emit(e.Sent(thread.clock.tick(), thread.agent, key, "", e.Verb.RESULT, shown))


# The recipient's side


def prompted(thread: Thread, text: str, client_id: str | None, at: int, out: Output) -> None:
    """The first generation's tasks and messages arrive just as a human's words do."""
    text, first = text.strip(), not thread.prompted
    key, sender, verb = _key(thread.id, e.key_of(text)), e.HUMAN, e.Verb.PROMPT
    if thread.chore:
        sender, verb = thread.parent, e.Verb.WAKE
    elif client_id:
        key = prompt_key(client_id)
    elif thread.spawned and not thread.path:
        sender, verb = (thread.parent, e.Verb.SPAWN) if first else ("", e.Verb.MESSAGE)
    if first and text and not thread.chore:
        out.emit(e.Label(thread.clock.tick(), thread.agent, brief(text), e.Rank.GUESSED))
    thread.prompted = True
    thread.deliver(out, key, sender, verb, text, at)


def opened(item: Item) -> tuple[str, str, str]:
    """A mail's type, its readable payload, and its ciphertext."""
    parts = parts_of(item.content)
    text = "".join(part.text or "" for part in parts)
    head, found, payload = text.partition("\nPayload:\n")
    kind = head.partition("\n")[0].removeprefix("Message Type:").strip() if found else ""
    return kind, payload if found else text, "".join(part.encrypted_content or "" for part in parts)


def received(thread: Thread, item: Item, at: int, out: Output) -> None:
    (kind, text, ciphertext), author = opened(item), item.author or ""
    if kind == "FINAL_ANSWER":
        key, verb = _result_key(author, text), e.Verb.RESULT
    else:
        key = _key(item.recipient or thread.path or ROOT_PATH, e.key_of((ciphertext or text).strip()))
        verb = e.Verb.SPAWN if kind == "NEW_TASK" and not thread.prompted else e.Verb.MESSAGE
        thread.prompted = True
    thread.deliver(out, key, thread.alias(author) if author else "", verb, text, at, bool(ciphertext))


def notified(thread: Thread, text: str, at: int, out: Output) -> None:
    notice = _notice_in(text)
    if child := string(dig(notice, "agent_path") or dig(notice, "agent_id")):
        _take_result(thread, child, dig(notice, "status"), at, out)


def _notice_in(text: str) -> Any:
    return json_in(text.removeprefix(NOTIFICATION).rpartition("</")[0].strip())


def _result_in(status: object) -> str | None:
    if isinstance(status, dict) and "errored" in status:
        return f"{ERRORED} {string(status['errored'])}"
    return string(status["completed"]) if isinstance(status, dict) and "completed" in status else None


def _take_result(thread: Thread, child: str, status: object, at: int, out: Output) -> None:
    """One result can arrive many times: in a notification, and from every wait."""
    text = _result_in(status)
    if text is not None and thread.results.get(child) != (key := _result_key(child, text)):
        remember(thread.results, child, key)
        sender = thread.alias(child) if child.startswith("/") else codex_id(child)
        thread.deliver(out, key, sender, e.Verb.RESULT, text, at)


def result_body(text: str, key: int) -> str:
    """The whole of one result, out of a notification or a wait's output."""
    if text.startswith(NOTIFICATION):
        return _result_in(dig(_notice_in(text), "status")) or text
    statuses = dig(json_in(text), "status")
    results = (
        {child: _result_in(s) or "" for child, s in statuses.items()} if isinstance(statuses, dict) else {}
    )
    return next((result for child, result in results.items() if _result_key(child, result) == key), text)

"""One thread: its calls, and its messages in both generations of subagent tools.

The two ends of a signal share no id. They pair by recipient and content, ciphertext included, because
order alone would let a later message's receipt stand for one that was never collected.
"""

import posixpath
from collections.abc import Iterable
from typing import Any

from msgspec import Raw, field

from deck.model import events as e
from deck.model.bodies import Patch
from deck.model.text import brief
from deck.sources.codex import tools, work
from deck.sources.codex.records import ROOT_PATH, Completed, Item, codex_id, parts_of, prompt_key
from deck.sources.engine import Refused
from deck.sources.recorder import SHORTEST_UNIQUE_ID, OpenCall, Outgoing, Recorder, remember
from deck.sources.records import dig, json_in, string

NOTIFICATION = "<subagent_notification>"
ERRORED = "Agent errored:"
UNNUMBERED = -1  # the sequence of an entry in a file that does not number its history

_RUN_BY_PROVIDER = ("web_search_call", "image_generation_call")
_ESCALATED = "escalated"  # the memo of a call that asked to run outside the sandbox
_SENDERS = ("spawn_agent", "send_message", "followup_task", "assign_task", "send_input")
_CIPHERTEXT = "gAAAAA"
_RESULT_PREFIX = 120  # a long result may be cut short on its way


class Thread(Recorder):
    id: str = ""
    root: str = ""
    parent: str = ""  # an agent's id
    path: str = ""  # its name among the second generation of subagent tools
    system_task: str = ""
    cwd: str = ""
    model: str = ""
    provider: str = ""
    context_window: int = 0
    sandboxed: bool = False
    auto_reviewed: bool = False  # a guardian answers its requests for approval
    runs_scripts: bool = False  # it is in code mode
    marks_turns: bool = False
    turn: str | None = None  # the id of the one under way
    error: tuple[str, str] | None = None  # of this turn, where it has a record of its own
    proposed: bool = False  # a plan, in this turn
    full_until: float = 0.0  # when the usage windows that were last seen full reset
    has_returned: bool = False  # a call, since the model last spoke
    has_answered: bool = False
    sequence: int = UNNUMBERED  # of the last entry in its history
    background: dict[str, str] = field(default_factory=dict)  # commands that outlive their calls
    declined: str | None = None  # what was, until the call's output says more
    command_failed: bool = False  # by itself, since the last output
    results: dict[str, int] = field(default_factory=dict)  # the last taken from each child
    commands: work.Commands = field(default_factory=work.Commands)
    records_patches: bool = False  # so a call's input is not needed to tell what changed

    @property
    def is_spawned(self) -> bool:
        return bool(self.parent and not self.system_task)

    def address(self, path: str) -> str:
        """A path is unique only within its root."""
        return codex_id(self.root if path == ROOT_PATH else self.root + path)

    # Calls

    def tool_used(self, item: Item, place: int) -> None:
        arguments, call_id = tools.input_of(item), item.call_id or ""
        name, summary = tools.describe(brief(item.name or item.type.removesuffix("_call")), arguments)
        if resumed := dig(arguments, "cell_id") or dig(arguments, "session_id"):
            summary = self.background.get(str(resumed), summary)
        if outgoing := _message_in(name, arguments):
            summary = outgoing.to or brief(outgoing.text)
        key = _call_key(self.id, call_id, place)
        raw = b"".join((item.arguments, item.input, item.action))
        tool, path = tools.as_edit(item, name, arguments)
        call = self.call(call_id, name, arguments, raw=raw, key=key, summary=summary, tool=tool, path=path)
        call.outgoing, call.memo = outgoing, _ESCALATED if b"require_escalated" in raw else ""
        work.called(self, self.commands, call_id, call, arguments)
        self.runs_scripts = self.runs_scripts or item.name == "exec"
        if item.type in _RUN_BY_PROVIDER:
            self.result(call_id)

    def tool_copied(self, item: Item, original: str) -> None:
        """A call in the history that a fork opens with. Only a unique id can match it to the original's."""
        if len(call_id := item.call_id or "") >= SHORTEST_UNIQUE_ID:
            name, summary = tools.describe(
                brief(item.name or item.type.removesuffix("_call")), tools.input_of(item)
            )
            key = _call_key(original, call_id, place=0)
            self.out.emit(
                e.ToolCall(self.clock.tick(), self.agent, key, name, brief(summary or ""), copied=True)
            )

    def ran(self, item: Completed) -> None:
        """A command or patch ended. Its id need not be its call's, and its turn may be long over."""
        in_background = str(item.process_id) in self.shells
        work.command_ended(self, self.commands, item)
        if item.status == "declined":
            self.declined = tools.command_line(item.command)
        elif item.exit_code and self.calls:
            self.command_failed = self.command_failed or not in_background or bool(self.commands.polls)
        elif item.status == "completed":
            self.patched(item.id, item.changes)

    def patched(self, call_id: str | None, changes: Raw) -> None:
        """A script's patch has an id of its own, so it is taken to be the latest call's."""
        if not len(changes):
            return
        latest = next(reversed(self.calls.values()), None) if self.runs_scripts else None
        call, patches = self.calls.get(call_id := call_id or "", latest), tuple(work.patches_in(changes))
        key = e.key_of(f"{self.id} {call_id} {self.at if len(call_id) < SHORTEST_UNIQUE_ID else ''}")
        self.changed(patches, key=key, call=call)
        self.records_patches = True
        if call and self.wants_bodies:
            call.patches += patches

    def asked_for(self, call: OpenCall) -> Iterable[Patch]:
        return () if self.records_patches else work.asked_for(call)

    def tool_returned(self, item: Item) -> None:
        call = self.calls.get(call_id := item.call_id or "")
        if call is None:
            return
        self.has_returned = True
        parts = [part.text for part in parts_of(item.output) if part.text]
        error, exited_badly = tools.error_in(parts), tools.exited_badly(parts)
        unsent = self._mail_in_output(call, parts[0] if parts else "")
        if background := tools.background_id(parts):
            remember(self.background, background, brief(call.summary))
        refused = tools.refusal_in(error, self.engine) if error else None
        # Codex records a command that failed by itself, and leaves out one that the sandbox stopped.
        confined = self.sandboxed and call.memo != _ESCALATED and not self.command_failed
        if not refused and confined and exited_badly and (denial := tools.denial_in(parts)):
            refused = Refused(e.Refuser.SANDBOX, denial)
        failed, self.command_failed = bool(error) or exited_badly or unsent, False
        self.result(
            call_id, lambda: "\n".join(parts), raw=tools.stable(parts), failed=failed, refused=refused
        )
        work.returned(self, self.commands, call_id, call, parts)
        if refused:
            self.declined = None
        elif self.declined is not None and (error or not self.calls) and self._may_be_declined(call):
            self.settle_declined(call)

    def _may_be_declined(self, call: OpenCall) -> bool:
        """Declining aborts every open call, and only one of them was asked about."""
        asked = self.declined or "\0"
        return asked in call.summary or not any(asked in other.summary for other in self.calls.values())

    def settle_declined(self, call: OpenCall | None = None) -> None:
        if self.declined is not None:
            what = f"{call.name} {self.declined or call.summary}" if call else self.declined or "a patch"
            by, self.declined = e.Refuser.AGENT if self.auto_reviewed else e.Refuser.HUMAN, None
            self.refuse(by, what, "approval was declined", key=call.key if call else 0)

    # Mail that it sends

    def subagent_activity(self, item: Completed) -> None:
        """The only record that gives a second-generation child's id."""
        call, path = self.calls.get(item.id or ""), item.agent_path
        if item.agent_thread_id and path and item.kind in ("started", "interacted"):
            other = codex_id(item.agent_thread_id)
            if item.kind == "started":
                self.spawned(call, other, alias=self.address(path), label=posixpath.basename(path))
            if call:
                self._send_outgoing(call, other, name=path)

    def _mail_in_output(self, call: OpenCall, output: str) -> bool:
        """True if the call was to send something, and could not."""
        if call.name == "wait_agent":
            statuses = dig(json_in(output), "status")
            for child, status in statuses.items() if isinstance(statuses, dict) else ():
                self._take_result(child, status)
        if call.outgoing is None:
            return False
        answer, target = json_in(output), call.outgoing.to
        child, error = string(dig(answer, "agent_id")), brief(output, 500) if answer is None else ""
        by_path = call.name != "send_input" and bool(target)
        if child:
            self.spawned(call, codex_id(child))
        if by_path:
            target = string(dig(answer, "task_name")) or posixpath.join(self.path or ROOT_PATH, target)
        to = codex_id(child or target) if child or not by_path else self.address(target)
        if not (error and call.name == "spawn_agent"):
            self.results.pop(target, None)
            self._send_outgoing(call, to, name=target if by_path else child or target, error=error)
        return bool(error)

    def _send_outgoing(self, call: OpenCall, to: str, *, name: str, error: str = "") -> None:
        mail, call.outgoing = call.outgoing, None
        if mail:
            verb, key = e.Verb.SPAWN if call.name == "spawn_agent" else e.Verb.MESSAGE, _key(name, mail.key)
            self.send(to, mail.text, verb=verb, key=key, error=error, encrypted=mail.encrypted, call=call)

    def report(self, text: str) -> None:
        """A spawned agent's last words go to its parent."""
        self.send("", text, verb=e.Verb.RESULT, key=_result_key(self.path or self.id, text))

    # Mail that it receives

    def user_message(self, text: str, client_id: str | None) -> None:
        """The first generation's tasks and messages arrive just as a human's words do."""
        key, sender, verb = _key(self.id, e.key_of(text.strip())), e.HUMAN, e.Verb.PROMPT
        if self.system_task:
            sender, verb, self.prompted = self.parent, e.Verb.WAKE, True
        elif client_id:
            key = prompt_key(client_id)
        elif self.is_spawned and not self.path:
            sender, verb = ("", e.Verb.MESSAGE) if self.prompted else (self.parent, e.Verb.SPAWN)
        self.prompt(text.strip(), sender=sender, verb=verb, key=key, body=text, **self._arrival(verb))

    def agent_message(self, item: Item) -> None:
        parts, author = parts_of(item.content), item.author or ""
        ciphertext = "".join(part.encrypted_content or "" for part in parts)
        head, has_head, payload = "".join(part.text or "" for part in parts).partition("\nPayload:\n")
        kind = head.partition("\n")[0].removeprefix("Message Type:").strip() if has_head else ""
        text = payload if has_head else head
        if kind == "FINAL_ANSWER":
            key, verb = _result_key(author, text), e.Verb.RESULT
        else:
            key = _key(item.recipient or self.path or ROOT_PATH, e.key_of((ciphertext or text).strip()))
            verb = e.Verb.SPAWN if kind == "NEW_TASK" and not self.prompted else e.Verb.MESSAGE
            self.prompted = True
        sender, encrypted = self.address(author) if author else "", bool(ciphertext)
        body = text or ("(encrypted)" if encrypted else "")
        self.deliver(
            text, sender=sender, verb=verb, key=key, encrypted=encrypted, body=body, **self._arrival(verb)
        )

    def notified(self, text: str) -> None:
        notice = json_in(text.removeprefix(NOTIFICATION).rpartition("</")[0].strip())
        if child := string(dig(notice, "agent_path") or dig(notice, "agent_id")):
            self._take_result(child, dig(notice, "status"))

    def _take_result(self, child: str, status: object) -> None:
        """One result can arrive many times: in a notification, and from every wait."""
        if not isinstance(status, dict) or not ("errored" in status or "completed" in status):
            return
        text = (
            f"{ERRORED} {string(status['errored'])}" if "errored" in status else string(status["completed"])
        )
        if self.results.get(child) != (key := _result_key(child, text)):
            remember(self.results, child, key)
            sender = self.address(child) if child.startswith("/") else codex_id(child)
            self.deliver(text, sender=sender, verb=e.Verb.RESULT, key=key, **self._arrival(e.Verb.RESULT))

    def _arrival(self, verb: str) -> dict[str, Any]:
        # Where turns are marked, only the mark starts one: mail can be left with an agent at rest.
        return {"wakes": not self.marks_turns and verb != e.Verb.RESULT, "position": self.sequence}

    def model_spoke(self) -> None:
        """The only receipt in files that do not number their history."""
        if self.has_returned:  # a response's outputs are all written before the next request
            self.close_lost_calls()
        self.has_answered, self.has_returned = True, False
        self.answered(through=UNNUMBERED, evidence="its model answered after it arrived")


def _key(recipient: str, digest: int) -> int:
    return e.key_of(f"codex mail {recipient} {digest}")


def _result_key(author: str, text: str) -> int:
    gist = ERRORED if text.startswith(ERRORED) else text.strip()[:_RESULT_PREFIX]
    return e.key_of(f"codex result {author} {gist}")


def _call_key(thread: str, call_id: str, place: int) -> int:
    """Proxies for other models number their calls from one in every response."""
    return e.key_of(f"{thread} {call_id} {place if len(call_id) < SHORTEST_UNIQUE_ID else ''}")


def _message_in(tool: str, arguments: Any) -> Outgoing | None:
    if tool not in _SENDERS or not isinstance(arguments, dict):
        return None
    target = arguments.get("task_name") or arguments.get("target") or arguments.get("id")
    if not target and tool != "spawn_agent":
        return None
    items = arguments.get("items")
    texts = [string(dig(item, "text")) for item in items] if isinstance(items, list) else []
    text = (string(arguments.get("message")) or "\n".join(filter(None, texts))).strip()
    encrypted = text.startswith(_CIPHERTEXT)
    return Outgoing(brief(string(target)), "" if encrypted else text, e.key_of(text), encrypted)

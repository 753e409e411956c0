"""One agent in a transcript: its calls, and its dealings with subagents, teammates and other sessions."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import field

from deck.model import events as e
from deck.model.bodies import Patch
from deck.model.status import Status
from deck.model.text import brief
from deck.sources.claude import work
from deck.sources.claude.engine import SPAWNS, refusal_in, role_of
from deck.sources.claude.queue import InputQueue
from deck.sources.claude.records import (
    LEAD,
    OUTCOME,
    Block,
    Outcome,
    Record,
    SignalOrigin,
    call_alias,
    claude_id,
    member_alias,
    text_of,
)  # fmt: skip
from deck.sources.claude.usage import Meter
from deck.sources.claude.windows import Window
from deck.sources.claude.workplace import Workplace
from deck.sources.recorder import OpenCall, Outgoing, Recorder, text_key
from deck.sources.records import ANYTHING, decode, dig, json_in, string

_NOTICES = ("<task-notification>", "<agent-notification>")  # release 2.0 wrote the second
_AGENT_ID = re.compile(r"^agentId: (\w[\w-]*)", re.MULTILINE)
_HAND_BACK = re.compile(r"^\[Subagent hand-back\][^\n]*\n", re.MULTILINE)
_TEAMMATE = re.compile(r'<teammate-message teammate_id="([^"]*)"[^>]*>\n?')
_COORDINATOR = re.compile(r"\AThe coordinator sent a message[^\n]*\n|\n\nAddress this before[^\n]*\Z")
_ENDINGS = {
    "completed": (Status.DONE, "its parent was told that it finished"),
    "failed": (Status.FAILED, "its parent was told that it failed"),
    "killed": (Status.STOPPED, "its parent was told that it was stopped"),
    "stopped": (Status.DEAD, "its session was resumed, and found it unfinished"),
}


class Notice(NamedTuple):
    """Tells of background work that has ended."""

    key: int
    agents: list[str]
    status: str
    text: str
    shells: list[str]

    @property
    def sender(self) -> str:
        """The agent whose own result it is, if any."""
        return self.agents[0] if len(self.agents) == 1 and self.status != "stopped" else ""


class Conversation(Recorder):
    session: str = ""  # the root's native id
    is_child: bool = False
    team: str = ""
    meter: Meter = field(default_factory=Meter)
    window: Window = field(default_factory=Window)
    version: str = ""
    last_message: str = ""  # the id of its latest response
    queue: InputQueue = field(default_factory=InputQueue)
    workplace: Workplace = field(default_factory=Workplace)
    titles: dict[e.Rank, str] = field(default_factory=dict)
    tasks: work.Tasks = field(default_factory=dict)

    def tool_used(self, block: Block) -> None:
        arguments = decode(block.input, ANYTHING)
        call = self.call(block.id, block.name, arguments, raw=block.input)
        if call.name in SPAWNS and isinstance(arguments, dict):
            prompt = str(arguments.get("prompt", "")).strip()
            call.outgoing = Outgoing(call_alias(block.id), prompt, text_key(prompt))
            call.memo = brief(str(arguments.get("subagent_type", "")))
            self.send(call.outgoing.to, prompt, verb=e.Verb.SPAWN)
        elif call.name in ("TodoWrite", "TaskCreate", "TaskUpdate"):
            call.memo = work.memo_of(call.name, arguments)
        elif call.name == "SendMessage":
            to = str(dig(arguments, "to") or dig(arguments, "recipient") or "")
            text = str(dig(arguments, "message") or dig(arguments, "content") or "").strip()
            call.outgoing = Outgoing(to, text, text_key(text))

    def tool_returned(self, record: Record, block: Block) -> None:
        if record.tool_call_ended == "end_unknown":
            self.restarted()
        failed = bool(block.is_error)
        error = text_of(block.content) if failed else ""
        call = self.calls.get(block.tool_use_id)
        self.result(
            block.tool_use_id,
            lambda: text_of(block.content),
            raw=block.content,
            failed=failed,
            refused=refusal_in(record, error) if failed else None,
            patches=lambda: work.patches_in(call, record, block),
        )
        if call and not failed:
            work.call_succeeded(self, self.tasks, call, record, block)
        if call and call.outgoing:
            outcome = decode(record.tool_use_result, OUTCOME) or _outcome_in_text(block)
            if call.name in SPAWNS:
                self._spawn_returned(record, block, call, call.outgoing, outcome)
            else:
                self._message_sent(call, call.outgoing, outcome, error)
        elif call and call.name == "TaskOutput":
            self._output_returned(dig(decode(record.tool_use_result, ANYTHING), "task"))
        if record.tool_ends_turn and not failed:
            self.status(Status.DONE, f"its turn ended with {call.name if call else 'a call'}")

    def _output_returned(self, task: object) -> None:
        status, child = string(dig(task, "status")), string(dig(task, "task_id"))
        if child and dig(task, "task_type") == "local_agent" and status in _ENDINGS:
            self.child_ended(claude_id(child), *_ENDINGS[status])

    def changed(self, patches: Iterable[Patch], *, key: int, call: OpenCall | None = None) -> None:
        super().changed([patch for patch in patches if not work.is_plan_file(patch)], key=key, call=call)

    def adopt(self, call: OpenCall | None, child: str) -> None:
        if call and call.outgoing and not call.child:
            role = role_of(call.memo)
            self.spawned(call, child, alias=call.outgoing.to, label=call.summary, role=role, type=call.memo)

    def _spawn_returned(
        self, record: Record, block: Block, call: OpenCall, task: Outgoing, outcome: Outcome
    ) -> None:
        if outcome.status == "teammate_spawned":
            self.team = outcome.team_name
            self.alias(member_alias(LEAD, self.team), since=call)
            # A teammate in its own pane is known here only by name, and is linked by its own file.
            if "@" in outcome.agent_id:
                self.send(member_alias(outcome.name, self.team), task.text, verb=e.Verb.SPAWN, call=call)
                return
        if outcome.agent_id:
            self.adopt(call, claude_id(outcome.agent_id))
        goes_on = outcome.status in ("async_launched", "teammate_spawned")
        if not call.child or goes_on or record.tool_call_ended == "end_unknown":
            return
        text = text_of(block.content)
        if not block.is_error:
            self.child_ended(call.child, Status.DONE, "its parent took its result")
        elif record.tool_denial_kind or text.startswith(("[Request interr", "The user doesn")):
            self.child_ended(call.child, Status.STOPPED, "its call was stopped")
        else:
            self.child_ended(call.child, Status.FAILED, "its call failed")
        self.child_returned(call.child, report_in(text), key=call.key, body=text)

    def _message_sent(self, call: OpenCall, message: Outgoing, outcome: Outcome, error: str) -> None:
        key, to = message.key, claude_id(str(dig(outcome.pin, "id") or message.to))
        if message.to == "main":
            to = claude_id(self.session)
        elif outcome.routing or (self.team and not outcome.pin and not outcome.msg_id):
            to = self._member(message.to.removeprefix("@"))
        elif outcome.msg_id:
            # The name may be one that only the recipient's process knew, but the id is on both sides.
            key, to = e.key_of(outcome.msg_id), claude_id(f"name/{message.to}")
        error = error or ("" if outcome.success else outcome.message or "not sent")
        self.send(to, message.text, key=key, error=brief(error), call=call)

    def enqueued(self, text: str) -> None:
        """The session's queue took a notice or a prompt."""
        if text.startswith(_NOTICES):
            for notice in _notices_in(text):
                for agent in notice.agents if notice.status in _ENDINGS else ():
                    self.child_ended(agent, *_ENDINGS[notice.status])
                self._shells_ended(notice)
                if notice.sender:
                    self.child_reported(notice.sender, notice.text, key=notice.key)
                if notice.status == "stopped":  # it lists no grandchildren, and they died too
                    self.restarted()
                    self.queue.waiting.clear()
        self.queue.add(self, text)

    def received(self, text: str, origin: SignalOrigin | None, *, wakes: bool) -> bool:
        """Delivers what injected text holds. False if it is not from an agent or a task."""
        kind = origin.kind if origin else ""
        if kind == "task-notification" or (not kind and text.startswith(_NOTICES)):
            for notice in _notices_in(text):
                self._shells_ended(notice)
                verb = e.Verb.RESULT if notice.sender else e.Verb.WAKE
                self.deliver(
                    notice.text, sender=notice.sender, verb=verb, key=notice.key, wakes=wakes, body=text
                )
        elif origin and kind == "peer":
            key = e.key_of(origin.msg_id) if origin.msg_id else text_key(origin.body)
            sender = "" if origin.msg_id else claude_id(origin.sender)
            self.deliver(origin.body or text, sender=sender, key=key, body=text)
        elif kind == "coordinator":
            self.deliver(_COORDINATOR.sub("", text), body=text)
        elif kind != "human" and _TEAMMATE.search(text, 0, 400):
            parts = _TEAMMATE.split(text)
            for name, rest in zip(parts[1::2], parts[2::2], strict=True):
                self._from_teammate(name, rest.partition("</teammate-message>")[0].strip(), body=text)
        else:
            return False
        return True

    def _shells_ended(self, notice: Notice) -> None:
        for shell in notice.shells:
            work.task_ended(self, shell, notice.status, notice.text)

    def _from_teammate(self, name: str, text: str, *, body: str) -> None:
        payload, sender = json_in(text), self._member(name)
        if self.is_child and not self.prompted:
            self.prompted = True
            self.deliver(text, verb=e.Verb.SPAWN, body=body)
        elif dig(payload, "type") == "idle_notification":
            result = str(payload.get("result") or "is idle")
            self.deliver(result, sender=sender, verb=e.Verb.RESULT, key=e.key_of(text), body=body)
        else:
            self.deliver(text, sender=sender, body=body)

    def _member(self, name: str) -> str:
        return member_alias(name, self.team or f"session-{self.session[:8]}")


def tag(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0]


def report_in(result: str) -> str:
    """What a subagent said, less the CLI's frame, which alone is longer than a signal's subject."""
    report = _HAND_BACK.split(result, maxsplit=1)[-1]
    return _AGENT_ID.split(report, maxsplit=1)[0].strip()


def _notices_in(text: str) -> Iterator[Notice]:
    for part in re.split("|".join(_NOTICES), text)[1:]:
        head = part.partition("<result>")[0]
        if tasks := re.findall(r"<(?:task|agent)-id>([^<]*)</", head):
            status, summary = tag(head, "status"), tag(head, "summary")
            # Shells and workflows notify in the same way, under ids that begin otherwise.
            agents = [claude_id(task) for task in tasks if task.startswith("a")]
            shells = [task for task in tasks if task.startswith("b")]
            key = e.key_of(f"{tasks}{status}{summary}")
            yield Notice(key, agents, status, report_in(tag(part, "result") or summary), shells)


def _outcome_in_text(block: Block) -> Outcome:
    """A subagent's file may lack `toolUseResult`, and then only the text for the model is left."""
    text = text_of(block.content)
    if named := _AGENT_ID.search(text):
        return Outcome("async_launched" if text.startswith("Async agent") else "completed", named[1])
    return decode(text.encode(), OUTCOME) or Outcome()

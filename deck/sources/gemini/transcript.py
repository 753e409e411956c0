"""Reads one session of Gemini CLI. A message is appended again, whole, each time that it changes."""

import re
from typing import ClassVar

from msgspec import field
from msgspec.json import Decoder

from deck.model.events import Role, Verb, agent_id, key_of
from deck.model.status import Status
from deck.sources.content.genai import FunctionResponse, displayed_patches, parts_of, response_in, text_in
from deck.sources.content.work import listed_items
from deck.sources.gemini.engine import GEMINI, SPAWNS
from deck.sources.gemini.records import (
    RECORD,
    Call,
    Message,
    Record,
    parent_in,
    project_root_of,
    session_of_headerless,
)
from deck.sources.parser import Output, Parser
from deck.sources.recorder import OpenCall, Recorder, remember
from deck.sources.records import dig, parse_time, string

RECENT_MESSAGES = 16  # only a recent one changes
COPYING = 1.0  # seconds within which a compaction appends the messages that it keeps

_FINISHED = ("success", "error", "cancelled")
_CHILD_ENDINGS = {"completed": Status.DONE, "error": Status.FAILED, "cancelled": Status.STOPPED}
_NOT_PROMPTS = ("<session_context>", "This is the Gemini CLI. We are setting up", "System: ")
_EXIT_CODE = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)


class Session(Recorder):
    parent: str = ""
    recent: dict[str, list[str]] = field(default_factory=dict)  # by message: its calls that have finished
    maybe_over: bool = False  # it ends with a reply, to which calls may yet be added
    reopened: bool = False  # by a resume or a compaction, with no message since
    copying_until: float = 0.0

    def key(self, id: str) -> int:
        """A call's id may be a tool's name and a counter, which is long without being unique."""
        return key_of(self.agent + id)

    def tell(self, message: Message) -> None:
        t = parse_time(message.timestamp) or self.clock.t
        is_new = message.id not in self.recent
        if t < self.copying_until and not message.model:
            return
        if is_new:
            remember(self.recent, message.id, [], RECENT_MESSAGES)
        if message.type == "gemini":
            self._from_model(message, is_new=is_new)
        elif is_new and message.type == "user":
            self._from_user(message)
        elif is_new:
            self._from_engine(message)

    def close_turn(self) -> None:
        """No record ends a turn, so only what follows a reply shows that it was the last."""
        if self.maybe_over:
            self.maybe_over = False
            self.end_turn()

    def _from_model(self, message: Message, *, is_new: bool) -> None:
        if not (message.model or message.tokens or message.tool_calls):
            return  # the engine made it up, to mend the history
        if is_new:
            self.time(message.timestamp)
            self.close_lost_calls()
            self.answered()
            self.copying_until = 0.0
        if message.tokens:
            key = key_of(message.id) if message.id else 0
            self.spend(key, message.model or "", message.tokens.tokens())
        if is_new:
            for thought in message.thoughts or ():
                self.thinking("\n\n".join(filter(None, (thought.subject, thought.description))))
            text = text_in(parts_of(message.content))
            self.reply(text, maybe_last=not self.parent)
            self.in_turn, self.maybe_over = True, bool(text.strip()) and not self.parent
        finished = self.recent[message.id]
        calls = [call for call in message.tool_calls or () if call.id not in finished]
        for call in calls:
            self.maybe_over = False
            if call.id not in self.calls:
                self.advance(call.timestamp)
                self.call(call.id, call.name, call.args)
        for call in calls:
            if call.status in _FINISHED:
                finished.append(call.id)
                self._finish(call)

    def _finish(self, call: Call) -> None:
        self.advance(call.timestamp)
        response, path = response_in(parts_of(call.result)), string(dig(call.args, "file_path"))
        exited_badly = call.name == "run_shell_command" and bool(_EXIT_CODE.search(response.text))
        failed = call.status != "success" or exited_badly
        opened = self.result(
            call.id, response.text, failed=failed, error=response.error,
            patches=lambda: displayed_patches(call.result_display, path),
        )  # fmt: skip
        if call.agent_id and opened:
            self._child_returned(call, opened, response)
        elif call.name in SPAWNS and call.status == "cancelled":
            self.restarted()  # the record names no child, and the child's own just stops
        elif call.name == "write_todos" and not failed:
            self.plan(listed_items(dig(call.args, "todos"), "description"))
        elif call.name == "complete_task" and not failed:
            result = dig(call.args, "result")
            self.reply(string(result) or string(dig(result, "response")))
            self.status(Status.DONE, "it completed its task")

    def _child_returned(self, call: Call, opened: OpenCall, response: FunctionResponse) -> None:
        child, display = agent_id(GEMINI.name, call.agent_id or ""), call.result_display
        self.spawned(opened, child, type=string(dig(call.args, "agent_name")) or call.name)
        # The call is a success even if the child failed.
        own_state = string(dig(display, "state")) if call.status == "success" else call.status
        self.child_ended(child, _CHILD_ENDINGS.get(own_state, Status.DONE), response.text)
        self.child_returned(child, string(dig(display, "result")) or response.text, key=opened.key)

    def _from_user(self, message: Message) -> None:
        parts, reopened, self.reopened = parts_of(message.content), self.reopened, False
        text = text_in(parts_of(message.display_content) or parts)
        if responses := [part.function_response for part in parts if part.function_response]:
            self._close_abandoned(message, [one for one in responses if one.id in self.calls])
        elif text.startswith(_NOT_PROMPTS):
            self.reopened = reopened
        elif text.startswith("<state_snapshot>") or (reopened and "</state_snapshot>" in text):
            self.time(message.timestamp)
            self.compacted(body=text)
            self.copying_until = self.clock.t + COPYING
        elif text.startswith("I ran the following shell command:"):
            self.close_turn()
            self.time(message.timestamp)
            self.ran_locally("ran a shell command", body=text)
        else:
            self._prompted(message, text or "[image]")

    def _prompted(self, message: Message, text: str) -> None:
        self.close_turn()
        self.time(message.timestamp)
        if not self.parent:
            self.prompt(text)
        elif self.prompted:
            self.deliver(text, sender=self.parent, verb=Verb.MESSAGE)
        else:
            self.title_from(text)
            self.assigned(self.parent, text)

    def _close_abandoned(self, message: Message, responses: list[FunctionResponse]) -> None:
        """A resume answers the calls that a killed process left open. Other results are repeats."""
        for response in responses:
            self.advance(message.timestamp)
            self.result(response.id, response.text, error=response.error)
        if responses and all(response.error for response in responses):
            self.left_unfinished()

    def _from_engine(self, message: Message) -> None:
        text = text_in(parts_of(message.content))
        if message.type not in ("info", "warning", "error"):
            self.out.unknown(message.type)
            return
        self.time(message.timestamp)
        if text == "Request cancelled." or text.startswith("[API Error:"):
            self.maybe_over = False
            self.calls.clear()
            failed = message.type == "error"
            self.status(Status.FAILED if failed else Status.STOPPED, text if failed else "it was interrupted")
        elif text:
            self.note(text, body=text)


class Transcript(Parser):
    decoder: ClassVar["Decoder[Record]"] = RECORD
    uses_recorder: ClassVar[bool] = True

    session: Session | None = None

    def feed(self, record: Record, at: int, out: Output) -> None:
        session = self.session or self._open(record, out)
        session.bind(GEMINI, out, at)
        summary = record.update.summary if record.update else record.summary
        if record.type:
            session.tell(record)
        elif record.update and record.update.session_id:
            session.reopened = True
            session.restarted()
        elif record.patch is not None:  # like a rewind, it only drops from the context what was paid for
            session.copying_until = 0.0
        elif record.rewind_to:
            session.note("rewound its conversation")
        for number, message in enumerate(record.messages):
            session.at = number if self.whole_file else at
            session.tell(message)
        if summary and not session.parent:  # a subagent's is its result
            session.label(summary)

    def _open(self, first: Record, out: Output) -> Session:
        self.session = session = Session(
            agent_id(GEMINI.name, first.session_id or session_of_headerless(self.path))
        )
        session.bind(GEMINI, out)
        session.time(first.start_time or first.timestamp)
        parent = parent_in(self.path)
        is_child = parent or first.kind == "subagent"
        session.profile(role=Role.TASK if is_child else Role.MAIN, cwd=project_root_of(self.path))
        if parent:
            session.parent = agent_id(GEMINI.name, parent)
            session.link(session.parent)
        elif first.session_id:
            session.status(Status.DONE, "it has had no prompt", certain=False)
        else:
            session.prompted = True  # the session's own file has its first prompt
        return session


class Document(Transcript):
    """Older releases rewrite one JSON document."""

    whole_file: ClassVar[bool] = True

"""A thread's transcript, which Codex calls a rollout."""

import os
import re
from collections.abc import Sequence
from typing import ClassVar, TypeVar

from msgspec import field
from msgspec.json import Decoder

from deck.model import events as e
from deck.model.text import brief
from deck.sources.codex import calls, commands, mail, turns
from deck.sources.codex import records as r
from deck.sources.codex.inheritance import Inheritance
from deck.sources.codex.spending import Meter
from deck.sources.codex.thread import Thread
from deck.sources.parser import Output, Parser
from deck.sources.records import decode, describe_input

T = TypeVar("T")

_SKIPPED = frozenset({
    "additional_tools", "agent_message", "agent_reasoning", "agent_reasoning_raw_content", "compaction",
    "compaction_summary", "context_compacted", "context_compaction", "dynamic_tool_call_request",
    "dynamic_tool_call_response", "exited_review_mode", "ghost_snapshot", "guardian_assessment",
    "inter_agent_communication_metadata", "item_started", "session_meta", "sub_agent_activity",
    "thread_goal_updated", "thread_name_updated", "thread_settings_applied", "undo_completed",
    "view_image_tool_call", "world_state",
})  # fmt: skip
_INJECTED = re.compile(r"\s*(?:<(?:environment_context|user_instructions|user_shell_command)>|# AGENTS\.md)")
_CWD = re.compile(r"<cwd>([^<]+)</cwd>")


class Rollout(Parser):
    decoder: ClassVar["Decoder[r.Record]"] = r.RECORD

    thread: Thread | None = None
    inheritance: Inheritance | None = None  # while the copy that opens a fork lasts
    meter: Meter = field(default_factory=Meter)
    last_prompt: tuple[str, int] = ("", 0)  # the type of its record, and its digest

    def feed(self, record: r.Record, at: int, out: Output) -> None:
        thread = self.thread or self._begin(record, out)
        if self.inheritance:
            if record.type == "session_meta" and at == 0:
                return
            if self.inheritance.covers(record):
                self._copied(thread, self.inheritance, record, out)
                return
            self.inheritance = None
        if not len(record.payload):
            self._bare(thread, record, at, out)
            return
        kind = record.type
        if kind in _SKIPPED:
            return
        thread.clock.read(record.timestamp, out)
        place = at if record.ordinal is None else record.ordinal
        if kind == "response_item":
            position = record.metadata
            thread.sequence = position.history_sequence if position else None
            if item := _payload(record, r.ITEM, out):
                self._item(thread, item, place, at, out)
            if position and position.sampled_through_sequence:
                thread.sampled_through(position.sampled_through_sequence, out)
        elif kind == "event_msg":
            if happening := _payload(record, r.HAPPENING, out):
                self._happening(thread, happening, record, at, out)
        elif kind == "token_usage_record":
            if usage := _payload(record, r.USAGE_RECORD, out):
                self.meter.record(thread, usage, place, out)
        elif kind == "turn_context":
            if context := _payload(record, r.TURN_CONTEXT, out):
                turns.configured(thread, context, out)
        elif kind == "compacted":
            out.emit(e.Note(thread.clock.tick(), thread.agent, "compacted its context"))
        else:
            out.unknown(kind)

    def _begin(self, record: r.Record, out: Output) -> Thread:
        """The first record names the thread. The file's name only stands in for a damaged one."""
        meta = r.meta_in(record)
        if meta is None:
            out.fault("no session_meta, so its parent and folder are unknown")
            meta = r.Meta(r.thread_named_by(self.path) or os.path.basename(self.path).partition(".")[0])
        thread = self.thread = Thread(meta.id, r.codex_id(meta.id))
        self.inheritance = Inheritance.of(meta, record)
        thread.clock.read(record.timestamp, out)
        turns.introduce(thread, meta, out)
        return thread

    def _copied(self, thread: Thread, inheritance: Inheritance, record: r.Record, out: Output) -> None:
        happening = decode(record.payload, r.HAPPENING) if record.type == "event_msg" else None
        if happening and happening.info:
            self.meter.count(thread, happening.info, inheritance.claimant, out)

    def _bare(self, thread: Thread, record: r.Record, at: int, out: Output) -> None:
        if record.role != "user":
            if record.type:
                self._item(thread, record, at, at, out)
        elif not _INJECTED.match(text := r.text_of(record.content)):
            mail.prompted(thread, text, None, at, out)
        elif cwd := _CWD.search(text):
            turns.configured(thread, r.TurnContext(cwd=cwd[1]), out)

    def _item(self, thread: Thread, item: r.Item, place: int, at: int, out: Output) -> None:
        kind = item.type
        if kind in calls.CALLS:
            thread.model_spoke(out)
            calls.called(thread, item, place, at, out)
        elif kind in calls.OUTPUTS:
            calls.returned(thread, item, at, out)
        elif kind == "reasoning":
            thread.model_spoke(out)
        elif kind == "agent_message":
            mail.received(thread, item, at, out)
        elif kind == "message" and item.role == "assistant":
            thread.model_spoke(out)
            _say(thread, r.text_of(item.content), at, out)
        elif kind == "message":
            if item.role == "user" and (text := r.text_of(item.content)).startswith(mail.NOTIFICATION):
                mail.notified(thread, text, at, out)
        elif not _is_skipped(kind):
            out.unknown(kind)

    def _happening(
        self, thread: Thread, happening: r.Happening, record: r.Record, at: int, out: Output
    ) -> None:
        kind = happening.type
        if kind == "token_count":
            if happening.info:
                thread.widen(happening.info.model_context_window, out)
                # A fork that copies nothing still repeats its original's count until its own first answer.
                inherited = record.ordinal is not None and not thread.answered
                self.meter.count(thread, happening.info, "" if inherited else thread.id, out)
        elif kind == "item_completed":
            self._completed(thread, happening.item or r.Completed(), at, out)
        elif kind in ("task_started", "turn_started"):
            self.last_prompt = "", 0
            turns.started(thread, happening, out)
        elif kind in ("task_complete", "turn_complete"):
            turns.completed(thread, happening, out)
        elif kind == "turn_aborted":
            turns.aborted(thread, happening, out)
        elif kind == "user_message":
            self._prompt(thread, kind, r.string(happening.message), happening.client_id, at, out)
        elif kind == "error":
            thread.error = turns.error_of(happening.message)[0], r.string(happening.codex_error_info)
        elif kind == "entered_review_mode":
            thread.turn = None  # the reviewer's own turn may be recorded inside this one
        elif kind == "thread_rolled_back":
            out.emit(e.Note(thread.clock.tick(), thread.agent, "rolled back to an earlier turn"))
        elif not _is_skipped(kind):
            out.unknown(kind)

    def _completed(self, thread: Thread, item: r.Completed, at: int, out: Output) -> None:
        if item.type == "UserMessage":
            self._prompt(thread, item.type, r.text_of(item.content), item.client_id, at, out)
        elif item.type == "SubAgentActivity":
            mail.activity(thread, item, out)
        elif item.type in ("CommandExecution", "FileChange"):
            calls.ran(thread, item)

    def _prompt(
        self, thread: Thread, kind: str, text: str, client_id: str | None, at: int, out: Output
    ) -> None:
        """A prompt that is recorded in both its old and its new form counts once."""
        (last_kind, last_digest), digest = self.last_prompt, e.key_of(text)
        if last_digest != digest or last_kind == kind:
            self.last_prompt = kind, digest
            mail.prompted(thread, text, client_id, at, out)

    @classmethod
    def body(cls, records: Sequence[r.Record], event: e.Event) -> str:
        record = records[-1]
        if record.type == "event_msg":
            happening = decode(record.payload, r.HAPPENING) or r.Happening()
            return r.text_of(happening.item.content) if happening.item else r.string(happening.message)
        item = (decode(record.payload, r.ITEM) if len(record.payload) else record) or r.Item()
        if item.type in calls.CALLS:
            return describe_input(commands.input_of(item))
        if item.type == "agent_message":
            _, text, ciphertext = mail.opened(item)
            return text or ("(encrypted)" if ciphertext else "")
        text = r.text_of(item.output if item.type in calls.OUTPUTS else item.content)
        is_result = type(event) is e.Delivery and event.verb == e.Verb.RESULT
        return mail.result_body(text, getattr(event, "key", 0)) if is_result else text


def _say(thread: Thread, text: str, at: int, out: Output) -> None:
    if text.strip():
        out.emit(e.Reply(thread.clock.tick(), thread.agent, brief(text), at, not thread.marks_turns))


def _is_skipped(kind: str) -> bool:
    return kind in _SKIPPED or kind.endswith(("_begin", "_end"))


def _payload(record: r.Record, decoder: "Decoder[T]", out: Output) -> T | None:
    payload = decode(record.payload, decoder)
    if payload is None and not _is_skipped((decode(record.payload, r.TYPED) or r.Typed()).type):
        out.fault("a record of an unexpected shape, skipped")
    return payload

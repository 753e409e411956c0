"""A thread's transcript, which Codex calls a rollout."""

import os
import posixpath
import re
from typing import ClassVar, TypeVar

from msgspec import field
from msgspec.json import Decoder

from deck.model import events as e
from deck.model.status import PromptKind, Status
from deck.model.text import brief, reason
from deck.sources.codex import records as r
from deck.sources.codex import work
from deck.sources.codex.engine import CODEX
from deck.sources.codex.forks import CopiedHistory
from deck.sources.codex.limits import full_until, kind_of_error, rate_limit_of, readings_in
from deck.sources.codex.thread import ERRORED, NOTIFICATION, UNNUMBERED, Thread
from deck.sources.codex.usage import Meter
from deck.sources.content.rate_limits import rate_limit_until
from deck.sources.parser import Output, Parser
from deck.sources.recorder import ANSWERED_REQUEST
from deck.sources.records import decode, dig, json_in, string

T = TypeVar("T")

_PLAN_TAG = re.compile(r"^</?proposed_plan>$", re.MULTILINE)
_CALLS = frozenset({
    "function_call", "custom_tool_call", "local_shell_call", "tool_search_call", "web_search_call",
    "image_generation_call",
})  # fmt: skip
_OUTPUTS = frozenset({"function_call_output", "custom_tool_call_output", "tool_search_output"})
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
_ROLES = {"explorer": e.Role.SCOUT, "guardian": e.Role.ADVISOR}
_HOUSEKEEPING = ("compact", "memory_consolidation")
_POLICIES = ("invalid_prompt", "cyber_policy")
_UNCONFINED = ("", "danger-full-access")


class Rollout(Parser):
    decoder: ClassVar["Decoder[r.Record]"] = r.RECORD
    uses_recorder: ClassVar[bool] = True
    verbatim: ClassVar[bool] = True
    verbatim_except: ClassVar[tuple[bytes, ...]] = (b'"recipient"',)  # mail is joined from its parts

    thread: Thread | None = None
    copy: CopiedHistory | None = None  # while the copy that opens a fork lasts
    meter: Meter = field(default_factory=Meter)
    last_prompt: tuple[str, int] = ("", 0)  # the type of its record, and its digest

    def feed(self, record: r.Record, at: int, out: Output) -> None:
        thread, kind = self.thread or self._begin(record, out), record.type
        thread.bind(CODEX, out, at)
        if self.copy:
            if kind == "session_meta" and at == 0:
                return
            if self.copy.covers(record):
                self._copied(thread, record, self.copy)
                return
            self.copy = None
        if not len(record.payload):
            _unwrapped_item(thread, record)
        elif kind not in _SKIPPED:
            thread.time(record.timestamp)
            self._dispatch(thread, record, place=at if record.ordinal is None else record.ordinal)

    def _copied(self, thread: Thread, record: r.Record, copy: CopiedHistory) -> None:
        if record.type == "turn_context" and (context := decode(record.payload, r.TURN_CONTEXT)):
            copy.model = brief(context.model or copy.model)
        elif record.type == "response_item" and copy.original_owner:
            if (item := decode(record.payload, r.ITEM)) and item.type in _CALLS:
                thread.tool_copied(item, copy.original_owner)
        elif record.type == "event_msg" and (event := decode(record.payload, r.EVENT_MESSAGE)):
            if event.thread_settings:
                self.meter.tier = event.thread_settings.service_tier
            elif event.info:
                self.meter.count(thread, event.info, owner=copy.original_owner, copied_model=copy.model)

    def _begin(self, record: r.Record, out: Output) -> Thread:
        """The first record names the thread. The file's name only stands in for a damaged one."""
        meta = r.meta_in(record)
        if meta is None:
            out.fault("no session_meta, so its parent and folder are unknown")
            meta = r.Meta(r.thread_named_by(self.path) or os.path.basename(self.path).partition(".")[0])
        thread = self.thread = Thread(r.codex_id(meta.id), id=meta.id)
        self.copy = CopiedHistory.of(meta, record)
        thread.bind(CODEX, out)
        thread.time(record.timestamp)
        _introduce(thread, meta)
        return thread

    def _dispatch(self, thread: Thread, record: r.Record, place: int) -> None:
        kind, out = record.type, thread.out
        if kind == "response_item":
            position = record.metadata or r.Position()
            thread.sequence = UNNUMBERED if position.history_sequence is None else position.history_sequence
            if item := _payload(record, r.ITEM, out):
                _item(thread, item, place)
            if position.sampled_through_sequence:
                thread.answered(through=position.sampled_through_sequence, evidence=ANSWERED_REQUEST)
        elif kind == "event_msg":
            if event := _payload(record, r.EVENT_MESSAGE, out):
                self._event(thread, event, numbered=record.ordinal is not None)
        elif kind == "token_usage_record":
            if usage := _payload(record, r.USAGE_RECORD, out):
                self.meter.record(thread, usage, place)
        elif kind == "turn_context":
            if context := _payload(record, r.TURN_CONTEXT, out):
                _configured(thread, context)
                self.meter.tier = context.service_tier or self.meter.tier
        elif kind == "compacted":
            thread.compacted()
        else:
            out.unknown(kind)

    def _event(self, thread: Thread, event: r.EventMessage, *, numbered: bool) -> None:
        kind = event.type
        if kind == "token_count":
            thread.full_until = full_until(event.rate_limits)
            # Until its first turn, a fork only repeats what its original last heard.
            if event.rate_limits and (thread.in_turn or thread.prompted):
                thread.out.limits += readings_in(event.rate_limits, thread.clock.t)
            if event.info:
                _set_context_window(thread, event.info.model_context_window)
                # A fork that copies nothing still repeats its original's count until its own first answer.
                inherited = numbered and not thread.has_answered
                self.meter.count(thread, event.info, owner="" if inherited else thread.id)
        elif event.thread_settings:
            self.meter.tier = event.thread_settings.service_tier
        elif kind == "item_completed":
            self._completed(thread, event.item or r.Completed())
        elif kind in ("task_started", "turn_started"):
            self.last_prompt = "", 0
            _turn_started(thread, event)
        elif kind in ("task_complete", "turn_complete"):
            _turn_completed(thread, event)
        elif kind == "turn_aborted":
            _close_turn(thread)
            cause = string(event.reason) or "interrupted"
            how = "interrupted" if cause == "interrupted" else f"cut short: {brief(cause)}"
            thread.status(Status.STOPPED, f"its turn was {how}")
        elif kind == "user_message":
            self._prompt(thread, kind, string(event.message), event.client_id)
        elif kind == "error":
            thread.error = _error_of(event.message)[0], kind_of_error(event.codex_error_info)
        elif kind == "entered_review_mode":
            thread.turn = None  # the reviewer's own turn may be recorded inside this one
        elif kind == "thread_rolled_back":
            thread.note("rolled back to an earlier turn")
        elif kind == "exec_command_end":
            work.command_ended(thread, thread.commands, event)
        elif kind == "patch_apply_end" and event.success is True:
            thread.patched(string(event.call_id), event.changes)
        elif not _is_skipped(kind):
            thread.out.unknown(kind)

    def _completed(self, thread: Thread, item: r.Completed) -> None:
        if item.type == "UserMessage":
            self._prompt(thread, item.type, r.text_of(item.content), item.client_id)
        elif item.type == "SubAgentActivity":
            thread.subagent_activity(item)
        elif item.type in ("CommandExecution", "FileChange"):
            thread.ran(item)
        elif item.type == "Plan":
            thread.proposed = True

    def _prompt(self, thread: Thread, kind: str, text: str, client_id: str | None) -> None:
        """A prompt that is recorded in both its old and its new form counts once."""
        (last_kind, last_digest), digest = self.last_prompt, e.key_of(text)
        if last_digest != digest or last_kind == kind:
            self.last_prompt = kind, digest
            thread.user_message(text, client_id)


def _unwrapped_item(thread: Thread, record: r.Record) -> None:
    if record.role != "user":
        if record.type:
            _item(thread, record, place=thread.at)
    elif not _INJECTED.match(text := r.text_of(record.content)):
        thread.user_message(text, None)
    elif cwd := _CWD.search(text):
        _configured(thread, r.TurnContext(cwd=cwd[1]))


def _item(thread: Thread, item: r.Item, place: int) -> None:
    kind = item.type
    if kind in _CALLS:
        thread.model_spoke()
        thread.tool_used(item, place)
    elif kind in _OUTPUTS:
        thread.tool_returned(item)
    elif kind == "reasoning":
        thread.model_spoke()
        thread.thinking(r.text_of(item.content) or r.text_of(item.summary))
    elif kind == "agent_message":
        thread.agent_message(item)
    elif kind == "message" and item.role == "assistant":
        thread.model_spoke()
        thread.reply(_without_plan_tags(r.text_of(item.content)), maybe_last=not thread.marks_turns)
    elif kind == "message":
        if item.role == "user" and (text := r.text_of(item.content)).startswith(NOTIFICATION):
            thread.notified(text)
    elif not _is_skipped(kind):
        thread.out.unknown(kind)


def _is_skipped(kind: str) -> bool:
    return kind in _SKIPPED or kind.endswith(("_begin", "_end"))


def _payload(record: r.Record, decoder: "Decoder[T]", out: Output) -> T | None:
    payload = decode(record.payload, decoder)
    if payload is None and not _is_skipped((decode(record.payload, r.TYPED) or r.Typed()).type):
        out.fault("a record of an unexpected shape, skipped")
    return payload


# The thread's beginning, and its turns


def _introduce(thread: Thread, meta: r.Meta) -> None:
    thread.root, thread.parent = meta.session_id or meta.id, r.codex_id(meta.parent) if meta.parent else ""
    thread.path, thread.system_task = (
        meta.agent_path or string(meta.spawn.get("agent_path")),
        brief(meta.system_task),
    )
    thread.cwd, thread.provider = meta.cwd or "", brief(meta.model_provider or "")
    kind = thread.system_task or meta.agent_role or string(meta.spawn.get("agent_role"))
    role, internal = _ROLES.get(kind), kind in _HOUSEKEEPING
    thread.profile(role=role, type=kind, version=meta.cli_version, internal=internal)
    branch, remote = string(dig(meta.git, "branch")), string(dig(meta.git, "repository_url"))
    thread.located(thread.cwd, branch=branch, remote=remote)
    if thread.parent:
        thread.link(thread.parent, e.Rank.CHOSEN)
        if thread.path:
            thread.alias(thread.address(thread.path))
            thread.label(posixpath.basename(thread.path))
        else:
            thread.label(thread.system_task or meta.agent_nickname, e.Rank.GUESSED)
    elif meta.forked_from_id:
        thread.status(Status.DONE, f"forked from {brief(meta.forked_from_id)}")


def _configured(thread: Thread, context: r.TurnContext) -> None:
    policy = context.sandbox_policy
    thread.sandboxed = string(dig(policy, "type") or dig(policy, "mode") or policy) not in _UNCONFINED
    thread.auto_reviewed = context.approvals_reviewer not in (None, "user")
    model, cwd = brief(context.model or thread.model), context.cwd or thread.cwd
    if (model, cwd) != (thread.model, thread.cwd):
        thread.model, thread.cwd = model, cwd
        thread.profile(cwd=cwd, model=model)


def _set_context_window(thread: Thread, context_window: int | None) -> None:
    if context_window and context_window != thread.context_window:
        thread.context_window = context_window
        thread.profile(context_window=context_window)


def _turn_started(thread: Thread, event: r.EventMessage) -> None:
    turn = event.turn_id or ""
    if thread.turn not in (None, turn):  # a living process closes a turn before it opens the next
        thread.restarted()
        thread.calls.clear()
    thread.marks_turns, thread.turn, thread.error = True, turn, None
    thread.proposed, thread.full_until = False, 0.0
    _set_context_window(thread, event.model_context_window)
    if turn == "external-import-turn-1":  # Codex Desktop's copy of another engine's session
        thread.profile(type="imported")
    thread.request()
    if thread.system_task == "guardian" and thread.parent:
        thread.advising(thread.parent, begins=True)


def _turn_completed(thread: Thread, event: r.EventMessage) -> None:
    last_words = event.last_agent_message or ""
    # After an error of its own record, last words show that the turn recovered.
    error = _error_of(event.error) if event.error else None if last_words else thread.error
    _close_turn(thread, last_words)
    if error and error[1] in _POLICIES:
        thread.refuse(e.Refuser.MODEL, "its request", error[0])
    if thread.is_spawned:
        thread.report(f"{ERRORED} {error[0]}" if error else last_words)
    if error:
        limit = rate_limit_of(*error, full_until=thread.full_until, t=thread.clock.t)
        thread.status(Status.FAILED, f"its turn failed: {brief(error[0], 400)}", rate_limit=limit)
    elif thread.proposed and not thread.parent:
        thread.status(Status.DONE, "its turn ended with a plan to approve", asks=PromptKind.PLAN)
    elif thread.full_until and not (thread.replied or last_words):
        limit = rate_limit_until(thread.full_until, thread.clock.t)
        thread.status(
            Status.FAILED, "it got no reply, and a usage limit is full", certain=False, rate_limit=limit
        )
    else:
        thread.replied = thread.replied or bool(last_words)
        thread.end_turn()


def _close_turn(thread: Thread, last_words: str = "") -> None:
    thread.settle_declined()
    if thread.system_task == "guardian" and thread.parent:
        thread.advising(thread.parent, begins=False, text=last_words)
    thread.turn = thread.error = None


def _error_of(error: object) -> tuple[str, str]:
    """Its message and its kind. The message may be the provider's whole answer."""
    message = string(dig(error, "message") or error)
    message = string(dig(json_in(message), "error", "message")) or message or "no reason was given"
    return reason(message), kind_of_error(dig(error, "codex_error_info"))


def _without_plan_tags(text: str) -> str:
    """Codex shows the plan between them, and not the tags, each of which has a line to itself."""
    return _PLAN_TAG.sub("", text).strip() if "<proposed_plan>" in text else text

"""Reads `events.jsonl`, which holds a session and all its subagents."""

import os
from collections.abc import Callable
from typing import ClassVar

from msgspec import field
from msgspec.json import Decoder
from msgspec.structs import astuple

from deck.model.events import Rank, Role, key_of
from deck.model.status import Status
from deck.model.tokens import NO_TOKENS, Tokens
from deck.sources.content.forks import as_copies
from deck.sources.content.titles import title_of
from deck.sources.copilot.conversation import Conversation
from deck.sources.copilot.engine import COPILOT
from deck.sources.copilot.records import RECORD, Context, Data, Record, Usage, copilot_id
from deck.sources.parser import Output, Parser
from deck.sources.recorder import remember
from deck.sources.records import parse_time, string

_STEPS: dict[str, Callable[[Conversation, Data], None]] = {
    "user.message": Conversation.user_message,
    "system.notification": Conversation.notification,
    "assistant.turn_start": Conversation.turn_start,
    "assistant.turn_end": Conversation.turn_end,
    "tool.execution_complete": Conversation.tool_returned,
    "permission.requested": Conversation.permission_requested,
    "permission.completed": Conversation.permission_completed,
}
_FAMILIES = (
    "session",
    "assistant",
    "tool",
    "subagent",
    "system",
    "model",
    "hook",
    "skill",
    "user",
    "permission",
)
_ROLES = {"explore": Role.SCOUT}


class EventLog(Parser):
    decoder: ClassVar["Decoder[Record]"] = RECORD
    uses_recorder: ClassVar[bool] = True

    main: Conversation | None = None
    children: dict[str, Conversation] = field(default_factory=dict)
    copied_before: float = 0.0  # a fork opens with its original's events, which are older than its start
    is_fork: bool = False
    counted: dict[str, Tokens] = field(default_factory=dict)  # by model, for `_count_the_rest`
    window: int = 0

    def feed(self, record: Record, at: int, out: Output) -> None:
        if self.main is None:
            self.main = self._open(record, out)
        main, data = self.main, record.data
        for conversation in (main, *filter(None, [self.children.get(record.child)])):
            conversation.bind(COPILOT, out, at)
        if record.type != "session.start" and self.copied_before:
            if (parse_time(record.timestamp) or self.copied_before) < self.copied_before:
                self._claim_copied(main, record)
                return
            self.copied_before = 0.0
        agent = self._child(main, record.child) if record.child else main
        agent.time(record.timestamp)
        if step := _STEPS.get(record.type):
            step(agent, data)
            agent.show_prompt()
        elif record.type == "assistant.message":
            agent.assistant_message(record)
            agent.show_prompt()
            if data.output_tokens:
                self._spend(agent, key_of(record.id), string(data.model), Tokens(output=data.output_tokens))
        elif record.type.startswith("subagent.") and record.child:
            self._subagent_event(main, agent, record)
        else:
            self._session_event(agent, record)

    def _open(self, first: Record, out: Output) -> Conversation:
        folder, name = os.path.split(self.path)
        named = os.path.basename(folder) if name == "events.jsonl" else name.partition(".")[0]
        main = Conversation(copilot_id(first.data.session_id or named))
        main.bind(COPILOT, out)
        main.advance(first.timestamp)
        main.profile(role=Role.MAIN, version=first.data.copilot_version, model=first.data.selected_model)
        main.status(Status.DONE, "it has had no prompt", certain=False)
        self.copied_before = parse_time(first.data.start_time) or 0.0
        return main

    def _child(self, main: Conversation, id: str) -> Conversation:
        if id not in self.children:
            remember(self.children, id, child := Conversation(copilot_id(id), parent=main.agent))
            child.bind(COPILOT, main.out, main.at)
        return self.children[id]

    def _subagent_event(self, main: Conversation, child: Conversation, record: Record) -> None:
        data = record.data
        if record.type == "subagent.started":
            call_id, kind = data.tool_call_id or "", data.agent_name or ""
            parent = next((one for one in self.children.values() if call_id in one.calls), main)
            child.parent = parent.agent
            child.link(parent.agent)
            child.profile(role=_ROLES.get(kind, Role.TASK), type=kind, model=string(data.model))
            child.label(data.agent_description or data.agent_display_name)
            child.status(Status.RUNNING, "it has started")
            if call_id in parent.calls and data.execution_mode != "background":
                parent.calls[call_id].child = child.agent
        elif record.type == "subagent.failed" and not (child.last_ending and not child.in_turn):
            child.end(Status.FAILED, string(data.error) or "it failed")
        elif record.type == "subagent.completed" and child.in_turn:  # a quit cancels finished ones too
            if data.cancelled:
                child.end(Status.STOPPED, "it was cancelled")
            else:
                child.end(Status.DONE, "it returned")

    def _session_event(self, agent: Conversation, record: Record) -> None:
        data = record.data
        if record.type in ("session.start", "session.resume", "session.context_changed"):
            place = data.context if isinstance(data.context, Context) else data
            agent.located(place.cwd, branch=place.branch, checkout=place.git_root)
            if record.type == "session.resume" and not data.already_in_use:
                if agent.in_turn:
                    agent.end(Status.STOPPED, "its turn was left unfinished", certain=False)
                agent.restarted()
        elif record.type == "session.usage_record" and data.usage:
            self._used(agent, data.usage)
        elif record.type == "session.compaction_complete":
            if (usage := data.compaction_tokens_used) and usage.tokens().total:
                agent.spend(usage.key(agent.agent), usage.model or "", usage.tokens(), aside=True)
            if data.success:
                agent.compacted(data.post_compaction_tokens, body=data.summary_content)
        elif record.type == "session.error":
            agent.end(Status.FAILED, string(data.message) or "it failed")
        elif record.type == "abort":
            self._stop(agent, record, "it was interrupted")
        elif record.type == "session.shutdown" and not record.child:
            self._count_the_rest(agent, record)
            for one in (agent, *self.children.values()):
                if one.in_turn:
                    one.bind(COPILOT, agent.out)
                    self._stop(one, record, "Copilot was closed")
        elif record.type.partition(".")[0] not in _FAMILIES:
            agent.out.unknown(record.type)

    def _stop(self, agent: Conversation, record: Record, why: str) -> None:
        """The children that it was waiting for stop with it."""
        agent.advance(record.timestamp)
        agent.end(Status.STOPPED, why)
        awaited = {call.child for call in agent.calls.values()}
        for child in self.children.values():
            if child.agent in awaited and child.in_turn:
                child.bind(COPILOT, agent.out)
                self._stop(child, record, why)

    def _used(self, agent: Conversation, usage: Usage) -> None:
        self._spend(agent, usage.key(agent.agent), usage.model or "", usage.tokens())
        if agent is self.main and usage.max_prompt_tokens and usage.max_prompt_tokens != self.window:
            self.window = usage.max_prompt_tokens
            agent.profile(context_window=self.window)

    def _spend(self, agent: Conversation, key: int, model: str, tokens: Tokens) -> None:
        remember(self.counted, model, self.counted.get(model, NO_TOKENS) + tokens)
        agent.spend(key, model, tokens)

    def _count_the_rest(self, main: Conversation, record: Record) -> None:
        """Older releases record input only at a quit, as totals that include subagents and earlier runs."""
        for model, metrics in (record.data.model_metrics or {}).items() if not self.is_fork else ():
            counted = self.counted.get(model, NO_TOKENS) + self.counted.pop("", NO_TOKENS)
            pairs = zip(astuple(metrics.usage.tokens()), astuple(counted), strict=True)
            rest = Tokens(*(max(total - known, 0) for total, known in pairs))
            remember(self.counted, model, counted + rest)
            halves = Tokens(rest.input, 0, rest.cache_read, rest.cache_write), Tokens(output=rest.output)
            for number, half in enumerate(halves):  # see `usage.is_partial`
                if half.total:
                    main.spend(key_of(f"{record.id} {model} {number}"), model, half, aside=True)

    def _claim_copied(self, fork: Conversation, record: Record) -> None:
        """They count only if the original is gone."""
        original, out, usage = Conversation(fork.agent), Output({}), record.data.usage
        original.bind(COPILOT, out)
        original.advance(record.timestamp)
        if record.type == "assistant.message":
            self.is_fork = True
            original.assistant_message(record)
        elif record.type == "session.usage_record" and usage and usage.accounting:
            payer = copilot_id(record.child or usage.accounting.source_session_id)
            original.spend(usage.key(payer), usage.model or "", usage.tokens(), aside=bool(record.child))
        elif record.type == "user.message" and not self.is_fork:
            fork.label(title_of(string(record.data.content)).text, Rank.GUESSED)
        fork.out.events += as_copies(out.events, fork.agent)

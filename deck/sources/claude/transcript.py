"""A session's or a subagent's transcript."""

import os
from collections.abc import Sequence
from typing import ClassVar

from msgspec import field
from msgspec.json import Decoder

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.claude import calls, mail, turns
from deck.sources.claude.conversation import MOST_REMEMBERED, Conversation
from deck.sources.claude.records import (
    ANYTHING,
    RECORD,
    Message,
    Progress,
    Record,
    blocks_of,
    claude_id,
    member_alias,
    text_of,
)
from deck.sources.parser import Output, Parser
from deck.sources.records import decode, describe_input

_SKIPPED = frozenset({
    "agent-color", "agent-setting", "api-request-blob", "api-request-route", "api-request-shape",
    "atis-latch", "call-started", "declined-call", "file-history-snapshot", "last-prompt", "mode",
    "permission-mode", "pr-link", "summary", "tag", "tools-used", "worktree-state",
})  # fmt: skip
_NOTES = {"compact_boundary": "compacted its context", "api_error": "a request failed, and is retried"}


class Transcript(Parser):
    decoder: ClassVar["Decoder[Record]"] = RECORD

    own: Conversation | None = None
    inherited: bool = False  # a fork subagent opens with its parent's spawning reply
    # Release 1 kept subagents in the session's file, told apart only by each record's parent.
    inline: dict[str, Conversation] = field(default_factory=dict)
    inline_records: dict[str, str] = field(default_factory=dict)

    def feed(self, record: Record, at: int, out: Output) -> None:
        kind = record.type
        if kind == "progress":
            self._progress(record, out)
        elif kind == "assistant":
            self._assistant(record, at, out)
        elif kind == "user":
            self.inherited = False
            turns.user(self._conversation(record, out), record, at, out)
        elif kind == "attachment":
            queued = record.attachment
            if queued and queued.type == "queued_command":
                talk = self._conversation(record, out)
                turns.said(talk, record, text_of(queued.prompt), queued.origin, at, out)
        elif kind not in _SKIPPED:
            self._bookkeeping(record, out)

    def _assistant(self, record: Record, at: int, out: Output) -> None:
        if record.request_session_id not in (None, record.session_id) and not record.is_sidechain:
            # A forked session opens with a copy of the original, and only the replies are marked as such.
            self.own = None
            out.start_over()
        elif not self.inherited and isinstance(record.message, Message):
            turns.assistant(self._conversation(record, out), record, record.message, at, out)

    def _progress(self, record: Record, out: Output) -> None:
        """It mirrors a child's messages, usage included, so only the link is taken."""
        data, talk = record.data, self.own
        if talk and isinstance(data, Progress) and data.type == "agent_progress" and data.agent_id:
            calls.adopt(talk, record.parent_tool_use_id or "", claude_id(data.agent_id), out)

    def _bookkeeping(self, record: Record, out: Output) -> None:
        kind, talk = record.type, self._own()
        if kind == "api-request":
            talk.in_turn = True
            model = record.params.model if record.params else ""
            out.emit(e.Request(talk.clock.read(record.timestamp, out), talk.agent, model))
        elif kind == "system":
            self._system(record, out)
        elif kind == "queue-operation":
            # Moving the clock on also dates the delivery that follows, which bears the time of its enqueue.
            t = talk.clock.read(record.timestamp, out)
            if record.operation == "enqueue":
                mail.enqueued(talk, text_of(record.content), t, out)
                talk.clock.tick()
        elif kind in ("ai-title", "custom-title", "agent-name"):
            _entitle(talk, record, out)
        elif kind == "cost-state":
            if talk.in_turn:
                talk.change(out, Status.STOPPED, "the session was closed mid-turn")
        elif kind == "fork-context-ref":
            self.inherited = True
        else:
            out.unknown(kind)

    def _system(self, record: Record, out: Output) -> None:
        if record.is_sidechain and not record.agent_id:
            self._inline(record, out)
        elif record.subtype in _NOTES:
            talk = self._conversation(record, out)
            out.emit(e.Note(talk.clock.tick(), talk.agent, _NOTES[record.subtype]))
        elif record.subtype == "turn_duration" and self._own().in_turn:
            self._conversation(record, out).change(out, Status.DONE, "its turn ended")

    def _own(self) -> Conversation:
        if self.own is None:
            name = os.path.basename(self.path).removesuffix(".jsonl")
            is_child = name.startswith("agent-")
            self.own = Conversation(
                claude_id(name.removeprefix("agent-")), "" if is_child else name, is_child
            )
        return self.own

    def _conversation(self, record: Record, out: Output) -> Conversation:
        """The agent that a timed record belongs to, with its clock moved on to it."""
        talk = self.own or self._own()
        if record.is_sidechain and not record.agent_id and not talk.is_child:
            talk = self._inline(record, out)
        talk.clock.read(record.timestamp, out)
        if talk.version != (record.version or "?"):
            _introduce(talk, record, out)
        return talk

    def _inline(self, record: Record, out: Output) -> Conversation:
        root = self._own()
        native_id = self.inline_records.get(record.parent_uuid or "")
        if native_id not in self.inline:
            native_id = record.uuid or f"{root.session}-{out.line}"
            child = self.inline[native_id] = Conversation(claude_id(native_id), root.session, is_child=True)
            prompt = brief(text_of(blocks_of(record)).strip(), SIGNAL_LIMIT)
            spawns = (name for name, call in root.calls.items() if call.text == prompt and not call.child)
            calls.adopt(root, next(spawns, ""), child.agent, out)
        self.inline_records[record.uuid or ""] = native_id
        if len(self.inline_records) > MOST_REMEMBERED:
            del self.inline_records[next(iter(self.inline_records))]
        if len(self.inline) > MOST_REMEMBERED // 4:
            recent = {native_id, *self.inline_records.values()}
            self.inline = {name: talk for name, talk in self.inline.items() if name in recent}
        return self.inline[native_id]

    @classmethod
    def body(cls, records: Sequence[Record], event: e.Event) -> str:
        talk = Conversation(event.agent, "")
        for record in records:
            for block in blocks_of(record):
                if type(event) is e.ToolCall and block.id and talk.key(block.id) == event.key:
                    return describe_input(decode(block.input, ANYTHING))
                answers = isinstance(event, e.ToolResult | e.Delivery) and block.tool_use_id
                if answers and talk.key(block.tool_use_id) == getattr(event, "key", 0):
                    return text_of(block.content)
        last = records[-1]
        return text_of(last.attachment.prompt if last.attachment else blocks_of(last))


def _introduce(talk: Conversation, record: Record, out: Output) -> None:
    first, talk.version = not talk.version, record.version or "?"
    tick, compacts = talk.clock.tick, talk.agent.startswith(claude_id("acompact-"))
    cwd, version = brief(record.cwd or "", 4096), brief(record.version or "")
    out.emit(e.Profile(tick(), talk.agent, None, "compaction" * compacts, cwd, version, internal=compacts))
    if first and talk.is_child and record.session_id:
        talk.session = record.session_id
        out.emit(e.Link(tick(), talk.agent, claude_id(talk.session), e.Rank.GUESSED))
    elif first and record.team_name and record.agent_name not in (None, mail.LEAD):
        talk.team, talk.is_child = record.team_name, True
        name = brief(record.agent_name or "")
        out.emit(e.Link(tick(), talk.agent, member_alias(mail.LEAD, talk.team)))
        out.emit(e.Alias(tick(), talk.agent, member_alias(name, talk.team)))
        out.emit(e.Label(tick(), talk.agent, name, e.Rank.CHOSEN))
        out.emit(e.Profile(tick(), talk.agent, e.Role.TASK, "teammate", lingers=True))


def _entitle(talk: Conversation, record: Record, out: Output) -> None:
    chosen = record.custom_title or record.agent_name
    title = brief(chosen or record.ai_title or "")
    if title and title != talk.titles[bool(chosen)]:
        talk.titles[bool(chosen)] = title
        out.emit(e.Label(talk.clock.tick(), talk.agent, title, e.Rank.CHOSEN if chosen else e.Rank.STATED))
        if chosen:
            out.emit(e.Alias(talk.clock.tick(), talk.agent, claude_id(f"name/{title}")))

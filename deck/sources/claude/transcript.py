"""A session's or a subagent's transcript."""

import os
import re
from typing import ClassVar

from msgspec import field
from msgspec.json import Decoder

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import brief
from deck.sources.claude.conversation import Conversation, tag
from deck.sources.claude.engine import CLAUDE, SPAWNS
from deck.sources.claude.forks import CopiedHistory, original_of
from deck.sources.claude.limits import rate_limit_of, refused_by, retried
from deck.sources.claude.records import (
    LEAD,
    OUTCOME,
    RECORD,
    SYNTHETIC,
    Message,
    Progress,
    Record,
    SignalOrigin,
    blocks_of,
    claude_id,
    member_alias,
    text_of,
)  # fmt: skip
from deck.sources.claude.summaries import Summaries
from deck.sources.parser import NeedsEveryLine, NeedsSkippedLines, Output, Parser
from deck.sources.recorder import MOST_REMEMBERED, Recorder, remember, text_key
from deck.sources.records import decode

_SKIPPED = frozenset({
    "agent-color", "agent-setting", "api-request-blob", "api-request-route", "api-request-shape",
    "atis-latch", "call-started", "declined-call", "file-history-delta", "file-history-snapshot",
    "last-prompt", "mode", "permission-mode", "summary", "tag", "tools-used", "relocated",
})  # fmt: skip
ENDS_TURN = ("end_turn", "stop_sequence")
_LOCAL_OUTPUT = ("<local-command-", "<bash-stdout>", "<bash-stderr>")
_PASTE_TAG = re.compile(r'<pasted_content id="\w+">\n?|\n?</pasted_content id="\w+">')
_CONTEXT = re.compile(r"\s*<(system-reminder|ide_[a-z_]+|fork-boilerplate)>")


class Transcript(Parser):
    decoder: ClassVar["Decoder[Record]"] = RECORD
    uses_recorder: ClassVar[bool] = True
    verbatim: ClassVar[bool] = True
    spend_marks: ClassVar[tuple[bytes, ...]] = (b'"assistant"', b'"worktree-state"', b'"teammate_spawned"')

    own: Conversation | None = None
    summaries: Summaries = field(default_factory=Summaries)
    copy: CopiedHistory | None = None
    answered: bool = False  # it holds a reply of its own
    inherited: bool = False  # a fork subagent opens with its parent's spawning reply
    # Release 1 kept subagents in the session's file, told apart only by each record's parent.
    inline: dict[str, Conversation] = field(default_factory=dict)
    inline_records: dict[str, str] = field(default_factory=dict)

    @property
    def needs_next_line(self) -> bool:
        return not self.answered

    def feed(self, record: Record, at: int, out: Output) -> None:
        kind, own = record.type, self.own or self._begin()
        own.bind(CLAUDE, out, at)
        if out.skips_lines and kind == "assistant" and self.answered and (message := _plain(own, record)):
            own.meter.read(own, record, message)
            return
        if (record.forked_from or record.request_session_id or self.copy) and self._is_copied(own, record):
            return
        if not out.spend_only:
            self.summaries.take(own, record)
        elif out.has_skipped and record.version and record.version != own.version:
            raise NeedsSkippedLines  # a new process, whose first line says where it runs
        if kind == "assistant":
            if not self.inherited and isinstance(record.message, Message):
                self.copy, self.answered = None, True
                _assistant(self._agent_of(own, record), record, record.message)
        elif kind == "user":
            self.inherited = False
            _user(self._agent_of(own, record), record)
        elif kind == "progress":
            # It mirrors a child's messages, usage included, so only the link is taken.
            data = record.data
            if isinstance(data, Progress) and data.type == "agent_progress" and data.agent_id:
                own.adopt(own.calls.get(record.parent_tool_use_id or ""), claude_id(data.agent_id))
        elif kind == "attachment":
            queued = record.attachment
            if queued and queued.type == "queued_command" and not own.queue.repeats(text_of(queued.prompt)):
                _said(self._agent_of(own, record), record, text_of(queued.prompt), queued.origin)
        elif kind == "system":
            self._system(own, record)
        elif kind == "worktree-state":
            own.workplace.enter(record.worktree_session)
        elif kind == "fork-context-ref":
            self.inherited = not self.answered
        elif kind not in _SKIPPED:
            _bookkeeping(own, record)

    def _is_copied(self, own: Conversation, record: Record) -> bool:
        """Takes a line of the history that a fork opens with, and takes back the unmarked lines before it."""
        original = original_of(record)
        if not original and not (self.copy and record.uuid in self.copy.lines):
            # The fork has made no call of its own yet.
            return bool(self.copy) and any(block.type == "tool_result" for block in blocks_of(record))
        if own.out.skips_lines and self.answered:
            raise NeedsEveryLine
        copy = self.copy = self.copy or CopiedHistory(Recorder(own.agent))
        if own.clock.t and not self.answered:
            self.own = None
            own.out.start_over()
            own.out.events += copy.claims
        own.out.events += copy.take(record, original, own.agent)
        return True

    def _system(self, own: Conversation, record: Record) -> None:
        if record.is_sidechain and not record.agent_id:
            self._inline(own, record)
        elif record.subtype == "compact_boundary":
            self._agent_of(own, record).compacted(
                record.compact_metadata.post_tokens if record.compact_metadata else None
            )
        elif record.subtype == "api_error":
            self._agent_of(own, record).note("a request failed, and is retried")
            if own.in_turn:
                retried(own, record)
        elif record.subtype == "turn_duration" and own.in_turn:
            self._agent_of(own, record).end_turn()

    def _begin(self) -> Conversation:
        name = os.path.basename(self.path).removesuffix(".jsonl")
        agent, is_child = claude_id(name.removeprefix("agent-")), name.startswith("agent-")
        self.own = Conversation(agent, session="" if is_child else name, is_child=is_child)
        return self.own

    def _agent_of(self, own: Conversation, record: Record) -> Conversation:
        """The agent that a timed record belongs to, with its clock moved on to it."""
        is_inline = record.is_sidechain and not record.agent_id and not own.is_child
        agent = self._inline(own, record) if is_inline else own
        agent.time(record.timestamp)
        if agent.version != (record.version or "?"):
            _introduce(agent, record)
        agent.workplace.update(agent, record, self.path, is_child=agent.is_child and not agent.team)
        return agent

    def _inline(self, root: Conversation, record: Record) -> Conversation:
        if root.out.skips_lines:
            raise NeedsEveryLine
        native_id = self.inline_records.get(record.parent_uuid or "")
        if native_id not in self.inline:
            native_id = record.uuid or f"{root.session}-{root.at}"
            self.inline[native_id] = Conversation(claude_id(native_id), session=root.session, is_child=True)
            prompt = text_key(text_of(blocks_of(record)).strip())
            spawns = (call for call in root.calls.values() if call.name in SPAWNS and not call.child)
            matching = (call for call in spawns if call.outgoing and call.outgoing.key == prompt)
            root.adopt(next(matching, None), claude_id(native_id))
        remember(self.inline_records, record.uuid or "", native_id)
        if len(self.inline) > MOST_REMEMBERED // 4:
            recent = {native_id, *self.inline_records.values()}
            self.inline = {name: child for name, child in self.inline.items() if name in recent}
        self.inline[native_id].bind(CLAUDE, root.out, root.at)
        return self.inline[native_id]


def _plain(own: Conversation, record: Record) -> Message | None:
    """A reply of the agent's own that says nothing new of its release or place. Nearly all are so."""
    message, workplace = record.message, own.workplace
    if (
        type(message) is Message
        and message.model != SYNTHETIC
        and record.version == own.version
        and record.git_branch == workplace.branch
        and not (workplace.moved or record.forked_from)
        and record.request_session_id in (None, record.session_id)
        and (own.is_child or not record.is_sidechain)
    ):
        return message
    return None


def _introduce(agent: Conversation, record: Record) -> None:
    first, agent.version = not agent.version, record.version or "?"
    compacts = agent.agent.startswith(claude_id("acompact-"))
    agent.profile(type="compaction" if compacts else "", version=record.version, internal=compacts)
    agent.workplace.moved = True  # a new release means a new process, which may run elsewhere
    if first and agent.is_child and record.session_id:
        agent.session = record.session_id
        agent.link(claude_id(agent.session), e.Rank.GUESSED)
    elif first and record.team_name and record.agent_name not in (None, LEAD):
        agent.team, agent.is_child, name = record.team_name, True, brief(record.agent_name or "")
        agent.link(member_alias(LEAD, agent.team))
        agent.alias(member_alias(name, agent.team))
        agent.label(name, e.Rank.CHOSEN)
        agent.profile(role=e.Role.TASK, type="teammate", lingers=True)


def _bookkeeping(agent: Conversation, record: Record) -> None:
    kind = record.type
    if kind == "api-request":
        agent.time(record.timestamp)
        agent.request(record.params.model if record.params else "")
        if record.params:
            agent.window.requested(record.params.model, record.params.betas)
    elif kind == "queue-operation":
        # Moving the clock on also dates the delivery that follows, which bears the time of its enqueue.
        agent.time(record.timestamp)
        if record.operation == "enqueue":
            agent.enqueued(_as_typed(text_of(record.content)))
        else:
            agent.queue.take(agent, record.operation or "", _as_typed(text_of(record.content)))
    elif kind in ("ai-title", "custom-title", "agent-name"):
        chosen = record.custom_title or record.agent_name
        title, rank = brief(chosen or record.ai_title or ""), e.Rank.CHOSEN if chosen else e.Rank.STATED
        if title and title != agent.titles.get(rank):
            agent.titles[rank] = title
            agent.label(title, rank)
            if chosen:
                agent.alias(claude_id(f"name/{title}"))
    elif kind == "pr-link":
        agent.pull_request(record.pr_url or "", key=agent.key(kind))
    elif kind != "cost-state":
        agent.out.unknown(kind)
    elif agent.in_turn:
        agent.status(Status.STOPPED, "the session was closed mid-turn")


# What was put to the model


def _user(agent: Conversation, record: Record) -> None:
    blocks, speaks = blocks_of(record), False
    agent.meter.maybe_whole = True
    if agent.out.spend_only:
        outcome = decode(record.tool_use_result, OUTCOME)
        if outcome and outcome.status == "teammate_spawned":
            agent.alias(member_alias(LEAD, outcome.team_name))
        return
    for block in blocks:
        if block.type == "tool_result":
            agent.tool_returned(record, block)
        else:
            speaks = True
    if speaks:
        _said(
            agent, record, text_of(blocks), record.origin if isinstance(record.origin, SignalOrigin) else None
        )


def _said(agent: Conversation, record: Record, text: str, origin: SignalOrigin | None) -> None:
    text = _as_typed(text)
    if text.startswith("[Request interrupted by user"):
        by = "its parent or the CLI" if record.interrupted_by_system else "the user"
        agent.status(Status.STOPPED, f"interrupted by {by}")
    elif agent.received(text, origin, wakes=not record.queue_transcript_only):
        return
    elif record.is_compact_summary:
        agent.note("continues from a summary", body=text)
    elif text.startswith(("<command-name>", "<bash-input>")):
        command = _command(text) or f"! {tag(text, 'bash-input')}"
        agent.ran_locally(command, body=text)
    elif text.startswith(_LOCAL_OUTPUT):
        agent.window.command_said(text)
    elif not record.is_meta:
        _prompt(agent, _command(text) if text.startswith("<command-") else _without_context(text), body=text)


def _prompt(agent: Conversation, text: str, *, body: str) -> None:
    if text and not agent.is_child:
        if not agent.in_turn:
            agent.queue.turn_began(text)
        agent.prompt(text, body=body)
    elif text:
        if text == "Warmup" and not agent.prompted:
            agent.profile(type="warm-up", internal=True)
        agent.prompt(text, sender="", verb=e.Verb.MESSAGE if agent.prompted else e.Verb.SPAWN, body=body)


def _as_typed(text: str) -> str:
    """Claude Code puts tags around a paste of several lines, as deck's own prompts may be."""
    return _PASTE_TAG.sub("", text).strip() if "<pasted_content" in text else text


def _command(text: str) -> str:
    return f"{tag(text, 'command-name')} {tag(text, 'command-args')}".strip()


def _without_context(text: str) -> str:
    """What was really said, less the blocks that the CLI puts in front of it."""
    position = 0
    while (block := _CONTEXT.match(text, position)) and (end := text.find(f"</{block[1]}>", position)) > 0:
        position = end + len(f"</{block[1]}>")
    return text[position:].strip().removeprefix("Your directive: ")


# What it answered


def _assistant(agent: Conversation, record: Record, message: Message) -> None:
    if message.model == SYNTHETIC:
        _synthetic_reply(agent, record, text_of(message.content))
        return
    if agent.out.spend_only:
        agent.meter.read(agent, record, message)
        return
    response = message.id or record.uuid or str(agent.at)
    agent.response(response, message.model or "", None)
    agent.meter.read(agent, record, message)
    agent.window.answered(agent, message.model or "", agent.meter.context)
    if str(agent.meter.key) != agent.last_message:
        agent.last_message = str(agent.meter.key)
        agent.close_lost_calls()
    blocks = blocks_of(record)
    for block in blocks:
        if block.type == "tool_use":
            agent.tool_used(block)
        elif block.thinking:
            agent.thinking(block.thinking)
        elif block.type == "text":
            agent.reply(block.text, maybe_last=message.stop_reason is None)
    if message.stop_reason == "refusal":
        why = text_of(blocks).strip() or "The model declined, and gave no reason."
        agent.refuse(e.Refuser.MODEL, "to reply", why, key=agent.meter.key)
    elif message.stop_reason in ENDS_TURN and not (blocks and blocks[-1].type == "tool_use"):
        # Every line of a reply bears its stop reason, so the words may follow this thinking.
        agent.replied = agent.replied or any("thinking" in block.type for block in blocks)
        agent.end_turn()


def _synthetic_reply(agent: Conversation, record: Record, text: str) -> None:
    """Text that the CLI wrote in the model's place."""
    agent.note(text, body=text)
    if record.is_api_error_message or text.startswith("API Error"):
        limit = rate_limit_of(record, text, agent.clock.t)
        agent.status(Status.FAILED, brief(text, 400), rate_limit=limit)
        if limit:
            agent.out.limits += refused_by(record, text, resets_at=limit.resets_at, t=agent.clock.t)
    elif agent.in_turn:
        agent.status(Status.DONE, "the CLI closed its turn", certain=False)

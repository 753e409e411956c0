"""A session's, subagent's or advisor's transcript."""

import re
from math import inf
from typing import ClassVar

from msgspec.json import Decoder

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.content.rate_limits import rate_limit_in
from deck.sources.engine import Engine
from deck.sources.parser import Output, Parser
from deck.sources.pi.conversation import Conversation, Incoming
from deck.sources.pi.engine import OMP_ENGINE, PI_ENGINE
from deck.sources.pi.forks import borrow_title, claim_copied
from deck.sources.pi.paths import OMP, PI, AgentPath, agent_path, spawner_of
from deck.sources.pi.records import (
    ENTRY,
    MARKER,
    Entry,
    Marker,
    Message,
    blocks_of,
    details_of,
    text_of,
)
from deck.sources.pi.usage import entry_key
from deck.sources.recorder import ANSWERED_REQUEST
from deck.sources.records import decode, parse_time

NEWEST_VERSION = 3  # of the header

_SKIPPED = frozenset({
    "context_edit", "credential_pin", "label", "mcp_tool_selection", "mode_change",
    "session", "thinking_level_change", "title", "ttsr_injection",
})  # fmt: skip
_NOTES = {
    "branch_summary": "went back to an earlier point",
    "reset_boundary": "cleared its context",
}
_ROLES = {
    "scout": e.Role.SCOUT,
    "explore": e.Role.SCOUT,
    "designer": e.Role.DESIGNER,
    "plan": e.Role.DESIGNER,
}
_ASSIGNMENT = "Complete assignment thoroughly:"
_STEERING, _WRAPPED_STEERING = "Parent IRC message:", re.compile(r'<irc from="parent"[^>]{0,300}>')
_MODEL_REFUSED = re.compile(r"Refusal\b|Provider finish_reason: content_filter")


class Transcript(Parser):
    decoder: ClassVar["Decoder[Entry]"] = ENTRY
    uses_recorder: ClassVar[bool] = True
    verbatim: ClassVar[bool] = True
    engine: ClassVar[Engine]

    agent: Conversation | None = None
    title: str = ""
    title_rank: e.Rank = e.Rank.STATED
    copied_until: float = 0.0  # a fork opens with another file's entries, which bear their old times
    adopted: bool = False  # it is a copy of a subagent, and has been linked to the fork
    borrowed_title: bool = False
    last_entry: str = ""

    def feed(self, record: Entry, at: int, out: Output) -> None:
        agent = self.agent or self._open(record, out)
        if agent is None:
            return
        agent.bind(self.engine, out, at)
        if self.copied_until and self._is_copied(agent, record):
            return
        if record.type == "message" and record.message:
            self._message(agent, record, record.message)
        elif record.type == "custom":
            _marked(agent, record)
        elif record.type not in _SKIPPED:
            _bookkeeping(agent, record)
        self.last_entry = record.id

    def _open(self, record: Entry, out: Output) -> Conversation | None:
        if record.type == "title":
            self.title = brief(record.title or "")
            self.title_rank = e.Rank.CHOSEN if record.source == "user" else e.Rank.STATED
        if record.type not in ("session", "message"):
            return None
        place = agent_path(self.path, nested=self.engine.name == OMP)
        native_id = brief(record.id) if record.type == "session" else ""
        if isinstance(record.version, int) and record.version > NEWEST_VERSION:
            out.fault(
                f"format {record.version} is newer than deck knows, so some may be missing. Upgrade deck"
            )
        if not native_id:
            out.fault("the header is missing, so the agent is named after its file")
            native_id = place.address(place.name).partition(":")[2]
        agent = self.agent = Conversation(e.agent_id(self.engine.name, native_id), place=place)
        agent.bind(self.engine, out)
        agent.time(record.timestamp)
        if place.parent and is_copy(place, record):
            self.copied_until, agent.prompted, agent.yielded = place.began, True, True
            return agent
        agent.spawner = spawner_of(self.path) if self.engine.name == PI else ""
        self._introduce(agent, record)
        if not place.parent and (original := record.parent_session or record.branched_from):
            self.copied_until = agent.started
            agent.note(
                f"forked from {agent_path(original, nested=False).session if '/' in original else original}"
            )
            agent.status(Status.DONE, "forked, and not prompted since")
        return agent

    def _introduce(self, agent: Conversation, header: Entry) -> None:
        place = agent.place
        if place.is_advisor:
            agent.profile(role=e.Role.ADVISOR, type="advisor", cwd=header.cwd)
        else:
            agent.profile(role=e.Role.TASK if place.parent or agent.spawner else e.Role.MAIN, cwd=header.cwd)
            name = place.address(place.name) if self.engine.name == OMP else e.agent_id(PI, place.session)
            if name != agent.agent:
                agent.alias(name)
        if place.parent:
            agent.link(place.address(place.parent))
            agent.label(
                (place.name.partition(".")[2] or "Advisor") if place.is_advisor else place.name, e.Rank.CHOSEN
            )
        else:
            agent.label(self.title or header.title, self.title_rank)
        if agent.spawner:
            agent.link(agent.spawner)

    def _is_copied(self, agent: Conversation, record: Entry) -> bool:
        place = agent.place
        if (parse_time(record.timestamp) or 0) < self.copied_until or record.type == "session":
            if claim_copied(agent, record) and place.parent and not self.adopted:
                self.adopted = True  # the original's own link is better, while there is one
                agent.link(place.address(place.parent), e.Rank.GUESSED)
                agent.label(place.name, e.Rank.GUESSED)
            if not (place.parent or self.title or self.borrowed_title):
                self.borrowed_title = borrow_title(agent, record)
            return True
        if place.parent:
            if record.type not in ("message", "custom_message"):
                return True
            # The fork revived its copy of a subagent, which runs in the fork's process from here on.
            agent.time(record.timestamp)
            agent.alias(place.address(place.name))
            agent.link(place.address(place.parent), e.Rank.CHOSEN)
        self.copied_until = 0.0
        return False

    def _message(self, agent: Conversation, record: Entry, message: Message) -> None:
        if message.role == "assistant":
            _answered(agent, record, message)
            return
        agent.time(record.timestamp)
        agent.made = parse_time(message.timestamp) or 0.0
        if message.role == "toolResult":
            agent.tool_returned(message)
        elif message.role in ("user", "developer"):
            if record.id and record.parent_id != self.last_entry:
                agent.withdraw()  # a new branch, on which what was unread may not lie
            _prompted(agent, message)
        elif message.command:
            agent.note(f"! {message.command}", body=f"{message.command}\n{message.output}")
            if not agent.prompted:
                agent.status(Status.DONE, "ran a shell command, which starts no turn")


class OmpTranscript(Transcript):
    engine: ClassVar[Engine] = OMP_ENGINE


class PiTranscript(Transcript):
    engine: ClassVar[Engine] = PI_ENGINE


def is_copy(place: AgentPath, header: Entry) -> bool:
    """A fork copies the folder of subagents, so one that is older than its root belongs to another."""
    started = parse_time(header.timestamp) or place.began
    return started < place.began and place.session not in (header.parent_session or "")


def _bookkeeping(agent: Conversation, record: Entry) -> None:
    kind = record.type
    if kind == "custom_message":
        agent.time(record.timestamp)
        # One that wakes the agent is in the request that it causes, even if written just after.
        agent.made = (parse_time(record.timestamp) or 0.0) if agent.in_turn else 0.0
        agent.notified(record.custom_type, text_of(record.content), details_of(record.details))
    elif kind == "model_change":
        agent.model = brief(record.model_id or (record.model or "").split("/", 1)[-1])
        if not agent.prompted:  # later, its responses say which model it used
            agent.profile(model=agent.model)
    elif kind == "session_init":
        agent.profile(role=_ROLES.get(record.agent or "", e.Role.TASK), type=record.agent or "")
    elif kind in ("title_change", "session_info"):
        if not agent.place.parent:
            agent.label(
                record.title or record.name, e.Rank.STATED if record.source == "auto" else e.Rank.CHOSEN
            )
    elif kind == "service_tier_change":
        agent.meter.tier_changed(record)
    elif kind in _NOTES or kind in ("compaction", "model_usage", "usage"):
        agent.time(record.timestamp)
        if kind == "compaction":
            agent.compacted(record.tokens_after, body=record.summary or "")
        elif kind in _NOTES:  # each leaves a context of a size that is not recorded
            agent.note(_NOTES[kind], body=record.summary or "", context=0)
        if kind == "reset_boundary":
            agent.withdraw()
        agent.meter.read(agent, record, agent.model)
    else:
        agent.out.unknown(kind)


def _marked(agent: Conversation, record: Entry) -> None:
    """Other custom entries are extensions' own."""
    if record.custom_type == "session_exit" and (marker := decode(record.data, MARKER)):
        agent.time(record.timestamp)
        _exited(agent, marker)
    elif record.custom_type == "tool_execution_start" and any(call.outgoing for call in agent.calls.values()):
        agent.tool_started((decode(record.data, MARKER) or Marker()).tool_call_id)


def _exited(agent: Conversation, marker: Marker) -> None:
    """Neither success nor the end of the file: finished agents get one too, and may be revived."""
    cause, at_work = brief(marker.reason or marker.kind), agent.in_turn or agent.awaiting
    if marker.kind == "fatal" and at_work:
        agent.status(Status.FAILED, f"omp crashed ({cause})")
    elif marker.kind != "normal" and at_work:
        agent.status(Status.STOPPED, f"omp was ended mid-work ({cause})")
    elif agent.in_turn or (agent.place.parent and (agent.awaiting or not agent.prompted)):
        agent.status(Status.STOPPED, "it was closed mid-work")
    elif agent.awaiting:
        agent.status(Status.DONE, "its turn ended, and it was closed before its subagents reported")
    agent.background = []


# What was put to the model


def _prompted(agent: Conversation, message: Message) -> None:
    place, text = agent.place, text_of(message.content)
    by_human = message.attribution == "user" or not (message.attribution or place.parent)
    if place.is_advisor:
        if not agent.in_turn:
            agent.advising(place.address(place.parent), begins=True)
            agent.note("was shown its host's latest steps", body=text)
            agent.status(Status.RUNNING, "reviewing")
    elif agent.spawner and not agent.prompted:
        agent.title_from(text.removeprefix("Task: "))
        agent.assigned(agent.spawner, text, position=agent.made)
    elif place.parent and not agent.prompted:
        task, key = text.removeprefix(_ASSIGNMENT).strip(), place.key(e.Verb.SPAWN, place.name)
        agent.assigned(place.address(place.parent), task, key=key, body=text, position=agent.made)
    elif place.parent and not by_human and (steering := _steering_in(text)) is not None:
        agent.receive(Incoming(e.Verb.MESSAGE, place.parent, steering), body=text)
    elif message.synthetic or message.role != "user":
        agent.note(text, body=text)
        if place.parent and not agent.yielded and not agent.in_turn:
            agent.status(Status.RUNNING, "reminded to yield")
    elif by_human:
        if not (agent.prompted or brief(text)):
            agent.label("(no text)", e.Rank.GUESSED)
        agent.prompt(text, key=place.key(e.Verb.PROMPT, text), position=agent.made)
    else:
        agent.receive(Incoming(e.Verb.WAKE, "", text))
    agent.prompted = agent.prompted or agent.in_turn


def _steering_in(text: str) -> str | None:
    """The body of a parent's message to a busy child, which is written as a prompt."""
    if wrapped := _WRAPPED_STEERING.search(text, 0, 1000):
        return text[wrapped.end() :].rsplit("</irc>", 1)[0].strip()
    _, found, body = text.partition(_STEERING)
    return body.strip() if found else None


# What it answered


def _answered(agent: Conversation, entry: Entry, message: Message) -> None:
    stop, requested = message.stop_reason, parse_time(message.timestamp)
    # Ending a session aborts whatever it had under way, after the entry that says why.
    after_ending = stop == "aborted" and agent.prompted and not agent.in_turn and not agent.awaiting
    agent.model = brief(message.model or "") or agent.model
    if not after_ending:
        agent.advance(min(requested or 0, parse_time(entry.timestamp) or 0))
        agent.request(agent.model)
    agent.time(entry.timestamp)
    agent.ending = None
    agent.calls.clear()
    content = blocks_of(message.content)
    blocks = [block for block in content if block.type == "toolCall" or block.text.strip()]
    if blocks or stop not in ("error", "aborted"):
        # The model cannot have seen what was made after the request began.
        agent.answered(through=requested or inf, evidence=ANSWERED_REQUEST)
    agent.meter.read(agent, entry, agent.model)
    if after_ending:
        return
    agent.thinking("\n\n".join([block.thinking for block in content if block.thinking]))
    for block in blocks:
        if block.type == "toolCall":
            agent.tool_used(entry, block)
        else:
            agent.last_words = brief(block.text, SIGNAL_LIMIT)
            agent.reply(block.text)
    error = message.error_message or ""
    if (message.stop_details and message.stop_details.type == "refusal") or _MODEL_REFUSED.match(error):
        why = error or "The model declined, and gave no reason."
        agent.refuse(e.Refuser.MODEL, "to reply", why, key=entry_key(agent, entry))
    if stop == "error":
        limit = rate_limit_in(f"{message.error_status} {error}", agent.clock.t)
        agent.status(Status.FAILED, brief(error or "its request failed", 400), rate_limit=limit)
    elif stop == "aborted":
        agent.status(Status.STOPPED, "its request was aborted")
    elif not agent.calls:
        _turn_ended(agent)


def _turn_ended(agent: Conversation) -> None:
    if agent.background and not agent.yielded:
        agent.status(Status.WAITING, f"waiting for {len(agent.background)}")
    elif agent.place.is_advisor:
        agent.status(Status.DONE, "its review ended")
    elif agent.place.parent and not agent.yielded:
        agent.status(Status.DONE, "its turn ended without a yield", certain=False)
    else:
        agent.end_turn()

"""A session's, subagent's or advisor's transcript."""

from collections.abc import Sequence
from typing import ClassVar

from msgspec.json import Decoder

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.parser import Clock, Output, Parser
from deck.sources.pi import calls, mail, turns
from deck.sources.pi.conversation import Conversation, entry_key
from deck.sources.pi.places import OMP, PI, Place, place_of
from deck.sources.pi.records import ANYTHING, ENTRY, MARKER, Entry, Message, blocks_of, details_of, text_of
from deck.sources.records import decode, describe_input, parse_time

_SKIPPED = frozenset({
    "context_edit", "credential_pin", "label", "mcp_tool_selection", "mode_change", "service_tier_change",
    "session", "thinking_level_change", "title", "ttsr_injection",
})  # fmt: skip
_NOTES = {
    "compaction": "compacted its context",
    "branch_summary": "went back to an earlier point",
    "reset_boundary": "cleared its context",
}
_ROLES = {
    "scout": e.Role.SCOUT,
    "explore": e.Role.SCOUT,
    "designer": e.Role.DESIGNER,
    "plan": e.Role.DESIGNER,
}


class Transcript(Parser):
    decoder: ClassVar["Decoder[Entry]"] = ENTRY
    engine: ClassVar[str]

    talk: Conversation | None = None
    title: str = ""
    title_chosen: bool = False
    copied_until: float = 0.0  # a fork opens with another file's entries, which bear their old times
    last_entry: str = ""

    def feed(self, record: Entry, at: int, out: Output) -> None:
        talk = self.talk or self._open(record, out)
        if talk is None or (self.copied_until and self._is_copied(talk, record, out)):
            return
        if record.type == "message" and record.message:
            self._message(talk, record, record.message, at, out)
        elif record.type == "custom":
            _marked(talk, record, out)
        elif record.type not in _SKIPPED:
            self._bookkeeping(talk, record, at, out)
        self.last_entry = record.id

    def _open(self, record: Entry, out: Output) -> Conversation | None:
        if record.type == "title":
            self.title, self.title_chosen = brief(record.title or ""), record.source == "user"
        if record.type not in ("session", "message"):
            return None
        place = place_of(self.path, nested=self.engine == OMP)
        native_id = brief(record.id) if record.type == "session" else ""
        if not native_id:
            out.fault("the header is missing, so the agent is named after its file")
            native_id = place.address(place.name).partition(":")[2]
        clock = Clock()
        started = clock.read(record.timestamp, out)
        talk = self.talk = Conversation(e.agent_id(self.engine, native_id), place, started, clock)
        if place.parent and is_copy(place, record):
            self.copied_until, talk.prompted, talk.yielded = place.began, True, True
            return talk
        self._introduce(talk, record, out)
        if not place.parent and (original := record.parent_session or record.branched_from):
            self.copied_until = started
            origin = place_of(original, nested=False).session if "/" in original else original
            talk.note(out, f"forked from {origin}")
            talk.change(out, Status.DONE, "forked, and not prompted since")
        return talk

    def _introduce(self, talk: Conversation, header: Entry, out: Output) -> None:
        place, tick, agent = talk.place, talk.clock.tick, talk.agent
        role = e.Role.ADVISOR if place.is_advisor else e.Role.TASK if place.parent else e.Role.MAIN
        kind = "advisor" if place.is_advisor else ""
        out.emit(e.Profile(talk.started, agent, role, kind, brief(header.cwd or "", 4096)))
        if self.engine == OMP and not place.is_advisor and place.address(place.name) != agent:
            out.emit(e.Alias(tick(), agent, place.address(place.name)))
        elif self.engine == PI and e.agent_id(PI, place.session) != agent:
            out.emit(e.Alias(tick(), agent, e.agent_id(PI, place.session)))
        if place.parent:
            name = (place.name.partition(".")[2] or "Advisor") if place.is_advisor else place.name
            out.emit(e.Link(tick(), agent, place.address(place.parent)))
            out.emit(e.Label(tick(), agent, brief(name), e.Rank.CHOSEN))
        else:
            _entitle(talk, self.title or header.title, self.title_chosen, out)

    def _is_copied(self, talk: Conversation, record: Entry, out: Output) -> bool:
        written = parse_time(record.timestamp) or 0
        if written < self.copied_until or record.type == "session":
            return True
        if talk.place.parent:
            if record.type not in ("message", "custom_message"):
                return True
            # The fork revived its copy of a subagent, which runs in the fork's process from here on.
            place, t = talk.place, talk.clock.read(record.timestamp, out)
            out.emit(e.Alias(t, talk.agent, place.address(place.name)))
            out.emit(e.Link(talk.clock.tick(), talk.agent, place.address(place.parent), e.Rank.CHOSEN))
        self.copied_until = 0.0
        return False

    def _message(self, talk: Conversation, record: Entry, message: Message, at: int, out: Output) -> None:
        if message.role == "assistant":
            turns.answered(talk, record, message, at, out)
            return
        talk.clock.read(record.timestamp, out)
        talk.made = parse_time(message.timestamp) or 0.0
        if message.role == "toolResult":
            calls.returned(talk, message, at, out)
        elif message.role in ("user", "developer"):
            if record.id and record.parent_id != self.last_entry:
                talk.unread.clear()  # a new branch, on which they may not lie
            turns.prompted(talk, message, at, out)
        elif message.command:
            talk.note(out, f"! {message.command}", at)
            if not talk.prompted:
                talk.change(out, Status.DONE, "ran a shell command, which starts no turn")

    def _bookkeeping(self, talk: Conversation, record: Entry, at: int, out: Output) -> None:
        kind = record.type
        if kind == "custom_message":
            talk.clock.read(record.timestamp, out)
            # One that wakes the agent is in the request that it causes, even if written just after.
            talk.made = (parse_time(record.timestamp) or 0.0) if talk.in_turn else 0.0
            turns.notified(talk, record, at, out)
        elif kind == "model_change":
            talk.model = brief(record.model_id or (record.model or "").split("/", 1)[-1])
            if not talk.prompted:  # later, its responses say which model it used
                out.emit(e.Profile(talk.clock.tick(), talk.agent, model=talk.model))
        elif kind == "session_init":
            role = _ROLES.get(record.agent or "", e.Role.TASK)
            out.emit(e.Profile(talk.clock.tick(), talk.agent, role, brief(record.agent or "")))
        elif kind in ("title_change", "session_info"):
            if not talk.place.parent:
                _entitle(talk, record.title or record.name, record.source != "auto", out)
        elif kind in _NOTES or kind in ("model_usage", "usage"):
            talk.clock.read(record.timestamp, out)
            if kind in _NOTES:
                talk.note(out, _NOTES[kind], at)
            if kind == "reset_boundary":
                talk.unread.clear()
            if record.usage:
                key, model = entry_key(talk.agent, record.id, at), brief(record.model or talk.model)
                turns.spend(talk, key, record.provider or "", model, record.usage, out, aside=True)
        else:
            out.unknown(kind)

    @classmethod
    def body(cls, records: Sequence[Entry], event: e.Event) -> str:
        for record in records if type(event) is e.ToolCall else ():
            for block in blocks_of(record.message.content) if record.message else ():
                assert type(event) is e.ToolCall
                if entry_key(event.agent, record.id, event.at, block.id) == event.key:
                    return describe_input(decode(block.arguments, ANYTHING))
        record = records[-1]
        holder = record.message or record
        text = text_of(holder.content)
        if type(event) is e.Delivery:
            details = details_of(holder.details)
            letters, results = mail.in_result(text, details)
            brought = (*mail.in_notice(record.custom_type, text, details), *letters, *results)
            return next((m.text for m in brought if brief(m.text, SIGNAL_LIMIT) == event.text), text)
        if record.message and record.message.command:
            return f"{record.message.command}\n{record.message.output}"
        return text or record.summary or ""


class OmpTranscript(Transcript):
    engine: ClassVar[str] = OMP


class PiTranscript(Transcript):
    engine: ClassVar[str] = PI


def is_copy(place: Place, header: Entry) -> bool:
    """A fork copies the folder of subagents, so one that is older than its root belongs to another."""
    started = parse_time(header.timestamp) or place.began
    return started < place.began and place.session not in (header.parent_session or "")


def _entitle(talk: Conversation, title: str | None, chosen: bool, out: Output) -> None:
    if text := brief(title or ""):
        out.emit(e.Label(talk.clock.tick(), talk.agent, text, e.Rank.CHOSEN if chosen else e.Rank.STATED))


def _marked(talk: Conversation, record: Entry, out: Output) -> None:
    """Other custom entries are extensions' own."""
    if record.custom_type == "session_exit" and (marker := decode(record.data, MARKER)):
        talk.clock.read(record.timestamp, out)
        turns.exited(talk, marker, out)
    elif record.custom_type == "tool_execution_start" and any(c.outgoing for c in talk.calls.values()):
        marker = decode(record.data, MARKER)
        if marker and (call := talk.calls.get(marker.tool_call_id)):
            mail.started(talk, call, out)

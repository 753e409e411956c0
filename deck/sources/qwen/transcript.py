"""Reads one agent of Qwen Code. Tokens come only from the main file's telemetry, which has every request."""

import re
from typing import ClassVar

from msgspec.json import Decoder

from deck.model.events import Rank, Role, Verb, key_of
from deck.model.status import Status
from deck.sources.content.forks import as_copies
from deck.sources.content.genai import displayed_patches, parts_of, response_in, text_in
from deck.sources.content.titles import title_of
from deck.sources.content.work import listed_items
from deck.sources.parser import Output, Parser
from deck.sources.qwen.engine import QWEN, SPAWNS
from deck.sources.qwen.records import RECORD, Meta, Payload, Record, Telemetry, call_alias, qwen_id
from deck.sources.recorder import Outgoing, Recorder, recorder_for, text_key
from deck.sources.records import dig, string

_ENDINGS = {"completed": Status.DONE, "failed": Status.FAILED, "cancelled": Status.STOPPED}
_NOTICE_CALL = re.compile(r"<tool-use-id>([^<]+)</tool-use-id>")


class Conversation(Recorder):
    session: str = ""
    is_child: bool = False
    place: tuple[str, str, int] = ("", "", 0)  # its folder, branch and context window, as last stated

    def tell(self, record: Record) -> None:
        self.time(record.timestamp)
        self._locate(record)
        if record.type == "user":
            self._from_user(record)
        elif record.type == "assistant":
            self._from_model(record)
        elif record.type == "tool_result":
            self._returned(record)
        elif record.type != "system":
            self.out.unknown(record.type)
        elif record.system_payload:
            self._from_engine(record, record.system_payload)

    def claim_copied(self, record: Record) -> None:
        """A fork opens with its original's records, which count only if the original is gone."""
        original, out = Conversation(self.agent, session=self.session), Output({})
        original.bind(QWEN, out)
        original.tell(record)
        self.out.events += as_copies(out.events, self.agent)
        if self.last_ending is None:
            self._locate(record)
            self.label(title_of(text_in(parts_of(record.message.parts))).text, Rank.GUESSED)
            self.status(Status.DONE, "it was forked, and has had no prompt", certain=False)

    def _locate(self, record: Record) -> None:
        cwd, branch, window = self.place
        place = record.cwd or cwd, record.git_branch or branch, record.context_window_size or window
        if place != self.place:
            self.place = place
            self.located(place[0], branch=record.git_branch)
            if place[2] != window:
                self.profile(context_window=place[2], model=record.model)

    def _from_user(self, record: Record) -> None:
        text = text_in(parts_of(record.message.parts))
        if self.is_child:
            verb = Verb.MESSAGE if self.prompted else Verb.SPAWN
            self.prompt(text, sender="", verb=verb)
        elif record.subtype == "notification" and (call := _NOTICE_CALL.search(text)):
            result = text.partition("<result>")[2].rpartition("</result>")[0]
            self.deliver(result or text, sender=call_alias(self.session, call[1]), verb=Verb.RESULT)
        elif record.provenance == "system":
            self.deliver(text, verb=Verb.WAKE)
        else:
            if self.calls and not record.subtype:  # nothing closes the calls that a killed process left
                self.calls.clear()
                self.left_unfinished()
            self.prompt(text or "[image]")

    def _from_model(self, record: Record) -> None:
        """In a subagent's file, a reply's calls follow it as records of their own."""
        parts = parts_of(record.message.parts)
        calls = [part.function_call for part in parts if part.function_call]
        if not self.is_child:
            self.close_lost_calls()
        self.answered()
        self.thinking(text_in(parts, thoughts=True))
        self.reply(text_in(parts), maybe_last=self.is_child)
        self.in_turn = True
        for call in calls:
            opened = self.call(call.id, call.name, call.args, key=key_of(f"{record.uuid} {call.id}"))
            if call.name in SPAWNS:
                task = string(dig(call.args, "prompt"))
                opened.outgoing = Outgoing(call_alias(self.session, call.id), task, text_key(task))
        if not calls and not self.is_child:
            self.end_turn()

    def _returned(self, record: Record) -> None:
        result, response = record.tool_call_result, response_in(parts_of(record.message.parts))
        id, display = result.call_id or response.id, result.result_display
        path = self.calls[id].path if id in self.calls else ""
        failed = bool(response.error) or result.status in ("error", "cancelled")
        call = self.result(
            id,
            response.text,
            failed=failed,
            error=response.error,
            patches=lambda: displayed_patches(display, path),
        )
        if result.status == "cancelled" and not self.calls:
            self.status(Status.STOPPED, "it was interrupted")
        elif dig(display, "type") == "todo_list":
            self.plan(listed_items(dig(display, "todos")))
        elif call and (task := call.outgoing) and not failed:
            self.send(task.to, task.text, verb=Verb.SPAWN, key=task.key, call=call)
            if not response.text.startswith("Background agent launched"):
                self.deliver(response.text, sender=task.to, verb=Verb.RESULT, key=call.key, wakes=False)

    def _from_engine(self, record: Record, payload: Payload) -> None:
        if payload.ui_event:
            self._telemetry(record, payload.ui_event)
        elif record.subtype == "custom_title":
            self.label(payload.custom_title)
        elif record.subtype == "chat_compression":
            self.compacted(payload.info.new_token_count if payload.info else None)
        elif record.subtype == "rewind":
            self.note("rewound its conversation")
        elif payload.phase == "invocation" and payload.raw_command:
            if self.in_turn or payload.sent_to_model:
                self.note(payload.raw_command)
            else:
                self.ran_locally(payload.raw_command)

    def _telemetry(self, record: Record, event: Telemetry) -> None:
        child = qwen_id(self.session, event.child) if event.child else ""
        if event.name == "qwen-code.api_response":
            payer = recorder_for(child, self.out) if child else self
            payer.advance(record.timestamp)
            key = key_of(record.uuid) if record.uuid else 0
            payer.spend(key, event.model or "", event.tokens(), aside=not (child or event.is_main))
        elif event.name == "qwen-code.api_error":
            # The engine may try any other request again, and does not record that it will.
            is_final = event.status_code in (400, 401, 402, 403, 404)
            why = event.error_message or "a request failed"
            if event.is_main:
                self.status(Status.FAILED, why, certain=is_final)
            elif child and is_final:
                self.child_ended(child, Status.FAILED, why)


class Transcript(Parser):
    decoder: ClassVar["Decoder[Record]"] = RECORD
    uses_recorder: ClassVar[bool] = True

    conversation: Conversation | None = None

    def feed(self, record: Record, at: int, out: Output) -> None:
        if self.conversation is None and not record.session_id:
            out.unknown(record.type)
            return
        conversation = self.conversation or self._open(record, out)
        conversation.bind(QWEN, out, at)
        if record.forked_from:
            conversation.claim_copied(record)
        else:
            conversation.tell(record)

    def _open(self, first: Record, out: Output) -> Conversation:
        session, child = first.session_id, first.agent_id
        self.conversation = opened = Conversation(
            qwen_id(session, child), session=session, is_child=bool(child)
        )
        opened.bind(QWEN, out)
        opened.advance(first.timestamp)
        opened.profile(
            role=Role.TASK if child else Role.MAIN, type=first.agent_name or "", version=first.version
        )
        if child:
            opened.link(qwen_id(session), Rank.GUESSED)
        return opened


class MetaFile(Parser):
    """A subagent's parent and ending. It is rewritten as the subagent goes."""

    decoder: ClassVar["Decoder[Meta]"] = Decoder(Meta)
    whole_file: ClassVar[bool] = True

    def feed(self, record: Meta, at: int, out: Output) -> None:
        session, flags = record.parent_session_id, record.persisted_cli_flags
        child = recorder_for(qwen_id(session, record.agent_id), out)
        child.advance(record.created_at)
        child.profile(role=Role.TASK, type=record.agent_type or "", model=flags.model if flags else "")
        child.link(qwen_id(session, record.parent_agent_id))
        child.label(record.description)
        if record.tool_use_id:
            child.alias(call_alias(session, record.tool_use_id))
        if ending := _ENDINGS.get(record.status or ""):
            child.advance(record.last_updated_at)
            child.child_ended(
                child.agent, ending, record.last_error or f"Qwen Code marked it as {record.status}"
            )

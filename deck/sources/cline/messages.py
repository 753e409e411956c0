"""A messages file: one agent's whole conversation, as one document that Cline rewrites."""

import os
import re
from typing import Any, ClassVar

from msgspec.json import Decoder

from deck.model.events import Rank, Role, key_of
from deck.sources.cline.engine import CLINE
from deck.sources.cline.records import MESSAGE, MESSAGES, Block, Document, Message, cline_id, session_of
from deck.sources.parser import Output, Parser
from deck.sources.recorder import Recorder, recorder_for
from deck.sources.records import decode, describe_input, dig, json_in, parse_time, string

COPY_DELAY = 0.001  # seconds. The earliest copy of a response or call owns it, and that must be the original

_WRAPPER = re.compile(r"\A\s*<user_input\b[^>]*>|</user_input>\s*\Z")
_WORKING_DIRECTORY = re.compile(r"Working Directory: (/.*)")
_CREATED = re.compile(r"(\d{13})_")  # a session's id opens with the time at which it was made


def without_wrapper(prompt: str) -> str:
    return _WRAPPER.sub("", prompt).strip()


class MessagesFile(Parser):
    decoder: ClassVar["Decoder[Document]"] = Decoder(Document)
    whole_file: ClassVar[bool] = True
    uses_recorder: ClassVar[bool] = True

    def feed(self, record: Document, at: int, out: Output) -> None:
        messages = [decode(raw, MESSAGE) for raw in record.messages]
        times = (parse_time(message.ts) for message in messages if message)
        recorder, parent = self._introduce(record, next(filter(None, times), None), out)
        created = _CREATED.match(session_of(self.path))
        created_at = int(created[1]) / 1000 if created else 0.0
        for position, message in enumerate(messages):
            if message is None:
                out.fault("a message of an unexpected shape, skipped")
                continue
            recorder.bind(CLINE, out, position)
            if t := parse_time(message.ts):
                recorder.advance(t + COPY_DELAY if t < created_at else t)
            # Ids are short, and a fork copies them with their times.
            name = f"cline {message.id} {t}" if message.id and t else f"{recorder.agent} {position}"
            if message.metadata and (before := message.metadata.usage_before):
                key = key_of(f"{name} before")
                recorder.spend(key, "", before.tokens(), recorded_cost=before.cost, aside=True)
            if message.role == "assistant":
                _respond(message, name, recorder)
            else:
                _receive(message, parent, recorder)

    def _introduce(self, record: Document, began: float | None, out: Output) -> tuple[Recorder, str]:
        """Also returns the root, if this is a child. Only the database knows a nearer parent."""
        root, name = session_of(self.path), os.path.basename(self.path).removesuffix(MESSAGES)
        is_team_task = "__" in name
        child = f"{root}__teamtask__{name}" if is_team_task else f"{root}__{name}"
        recorder = recorder_for(cline_id(root if name == root else child), out, CLINE)
        recorder.advance(began or record.updated_at)
        if name == root:
            place = _WORKING_DIRECTORY.search(string(record.system_prompt))
            recorder.profile(role=Role.MAIN, cwd=place[1] if place else "")
            return recorder, ""
        recorder.profile(role=Role.TASK, type=name.partition("__")[0] if is_team_task else "")
        recorder.link(cline_id(root), Rank.GUESSED)
        return recorder, cline_id(root)


def _respond(message: Message, name: str, recorder: Recorder) -> None:
    model, provider = (info.id, info.provider) if (info := message.model_info) else ("", "")
    recorder.close_lost_calls()
    recorder.calls.clear()
    recorder.response(name, model, None)
    if metrics := message.metrics:
        recorder.spend(key_of(name), model, metrics.tokens(), provider=provider, recorded_cost=metrics.cost)
    recorder.thinking("\n\n".join(block.thinking for block in message.blocks if block.thinking))
    recorder.reply(_text_of(message))
    for block in message.blocks:
        if block.type == "tool_use":
            commands = dig(block.input, "commands")
            line = "; ".join(map(string, commands)) if isinstance(commands, list) else string(commands)
            key = key_of(f"{name} {block.id}")
            recorder.call(block.id, block.name, block.input, key=key, summary=line or None, command=line)
    if not recorder.calls:
        recorder.end_turn()


def _receive(message: Message, parent: str, recorder: Recorder) -> None:
    results = [block for block in message.blocks if block.type == "tool_result"]
    for block in results:
        _close_call(block, recorder)
    if not (text := without_wrapper(_text_of(message))):
        return
    kind = string(message.metadata and message.metadata.kind)
    if "compaction" in kind:
        recorder.compacted(body=text)
    elif kind or results or text.startswith("[SYSTEM]"):  # Cline's own words
        recorder.note(text, body=text)
    elif parent and not recorder.prompted:
        recorder.title_from(text)
        recorder.assigned(parent, text)
    else:
        recorder.prompt(text)


def _close_call(block: Block, recorder: Recorder) -> None:
    """A call may run several commands or read several files, and each has an outcome of its own."""
    content = (json_in(block.content) if isinstance(block.content, str) else None) or block.content
    outcomes = content if isinstance(content, list) else [content]
    output = "\n".join(map(_outcome_text, outcomes))
    errors = [_outcome_text(one) or "failed" for one in outcomes if dig(one, "success") is False]
    error = "\n".join(errors) or (output if block.is_error else "")
    recorder.result(block.tool_use_id, output, failed=bool(block.is_error), error=error)


def _outcome_text(outcome: Any) -> str:
    parts = [part for name in ("error", "result", "text") if (part := string(dig(outcome, name)))]
    if parts or outcome is None or dig(outcome, "result") == "":
        return "\n".join(parts)
    return "(an image)" if dig(outcome, "type") == "image" else describe_input(outcome)


def _text_of(message: Message) -> str:
    return "\n\n".join(block.text for block in message.blocks if block.type == "text")

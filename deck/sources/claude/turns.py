"""The two sides of a conversation: what was put to the model, and what it answered."""

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief, reason
from deck.model.tokens import Tokens
from deck.sources.claude import calls, mail
from deck.sources.claude.conversation import Conversation
from deck.sources.claude.records import SYNTHETIC, Message, Record, SignalOrigin, Usage, blocks_of, text_of
from deck.sources.parser import Output

_ENDS_TURN = ("end_turn", "stop_sequence")
_LOCAL_OUTPUT = ("<local-command-", "<bash-stdout>", "<bash-stderr>")


def user(talk: Conversation, record: Record, at: int, out: Output) -> None:
    blocks, speaks = blocks_of(record), False
    for block in blocks:
        if block.type == "tool_result":
            calls.returned(talk, record, block, at, out)
        else:
            speaks = True
    if speaks:
        origin = record.origin if isinstance(record.origin, SignalOrigin) else None
        said(talk, record, text_of(blocks), origin, at, out)


def said(
    talk: Conversation, record: Record, text: str, origin: SignalOrigin | None, at: int, out: Output
) -> None:
    if text.startswith("[Request interrupted by user"):
        by = "its parent or the CLI" if record.interrupted_by_system else "the user"
        talk.change(out, Status.STOPPED, f"interrupted by {by}")
    elif mail.received(talk, text, origin, at, out, wakes=not record.queue_transcript_only):
        return
    elif record.is_compact_summary:
        out.emit(e.Note(talk.clock.tick(), talk.agent, "continues from a summary", at))
    elif text.startswith(("<command-name>", "<bash-input>")):
        command = _command(text) or f"! {mail.tag(text, 'bash-input')}"
        out.emit(e.Note(talk.clock.tick(), talk.agent, brief(command), at))
        talk.change(out, Status.DONE, f"ran {brief(command, 40)}, which starts no turn")
    elif not record.is_meta and not text.startswith(_LOCAL_OUTPUT):
        _prompt(talk, _command(text) if text.startswith("<command-") else mail.without_context(text), at, out)


def _command(text: str) -> str:
    return f"{mail.tag(text, 'command-name')} {mail.tag(text, 'command-args')}".strip()


def _prompt(talk: Conversation, text: str, at: int, out: Output) -> None:
    if not text:
        return
    first, talk.prompted = not talk.prompted, True
    if first:
        out.emit(e.Label(talk.clock.tick(), talk.agent, brief(text), e.Rank.GUESSED))
    key = mail.text_key(text := brief(text, SIGNAL_LIMIT))
    if not talk.is_child:
        talk.deliver(out, key, e.HUMAN, e.Verb.PROMPT, text, at)
        return
    if first and text == "Warmup":
        out.emit(e.Profile(talk.clock.tick(), talk.agent, type="warm-up", internal=True))
    talk.deliver(out, key, "", e.Verb.SPAWN if first else e.Verb.MESSAGE, text, at)


def assistant(talk: Conversation, record: Record, message: Message, at: int, out: Output) -> None:
    if message.model == SYNTHETIC:
        _made_up(talk, record, text_of(message.content), at, out)
        return
    talk.in_turn = True
    for key in talk.unread:
        out.emit(e.Receipt(talk.clock.tick(), talk.agent, key, "its model replied after the delivery"))
    talk.unread.clear()
    response = message.id or record.uuid or f"{at}"
    if message.usage:
        _spend(talk, response, message.model or "", message.usage, out)
    blocks = blocks_of(record)
    for block in blocks:
        if block.type == "tool_use":
            calls.called(talk, block, at, out)
        elif block.type == "text" and block.text.strip():
            open_ended = message.stop_reason is None
            out.emit(e.Reply(talk.clock.tick(), talk.agent, brief(block.text), at, open_ended))
    if message.stop_reason == "refusal":
        why = reason(text_of(blocks)) or "The model declined, and gave no reason."
        out.emit(
            e.Refusal(talk.clock.tick(), talk.agent, e.Refuser.MODEL, "to reply", why, talk.key(response))
        )
    elif message.stop_reason in _ENDS_TURN and not (blocks and blocks[-1].type == "tool_use"):
        talk.change(out, Status.DONE, "its turn ended")


def _spend(talk: Conversation, response: str, model: str, usage: Usage, out: Output) -> None:
    """Every line of a reply repeats its usage, which in older releases grows from line to line."""
    tokens = Tokens(
        usage.input_tokens or 0,
        usage.output_tokens or 0,
        usage.cache_read_input_tokens or 0,
        usage.cache_creation_input_tokens or 0,
    )
    total = tokens.total
    if response != talk.response or total > talk.response_total:
        talk.response, talk.response_total = response, total
        hour = usage.cache_creation.ephemeral_1h_input_tokens if usage.cache_creation else 0
        out.emit(e.Response(talk.clock.tick(), talk.agent, talk.key(response), model, tokens, hour or 0))


def _made_up(talk: Conversation, record: Record, text: str, at: int, out: Output) -> None:
    """Text that the CLI wrote in the model's place."""
    out.emit(e.Note(talk.clock.tick(), talk.agent, brief(text), at))
    if record.is_api_error_message or text.startswith("API Error"):
        talk.change(out, Status.FAILED, brief(text, 400))
    elif talk.in_turn:
        talk.change(out, Status.DONE, "the CLI closed its turn", certain=False)

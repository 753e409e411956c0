"""The two sides of a conversation: what was put to the model, and what it answered."""

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief, reason
from deck.model.tokens import Tokens
from deck.sources.parser import TICK, Output
from deck.sources.pi import calls, mail
from deck.sources.pi.conversation import Conversation, entry_key
from deck.sources.pi.records import Entry, Marker, Message, Usage, blocks_of, details_of, text_of
from deck.sources.pi.refusals import model_refused
from deck.sources.records import parse_time

_ASSIGNMENT = "Complete assignment thoroughly:"
_BROKEN_OFF = ("error", "aborted")


def prompted(talk: Conversation, message: Message, at: int, out: Output) -> None:
    place, text = talk.place, text_of(message.content)
    by_human = message.attribution == "user" or not (message.attribution or place.parent)
    if place.is_advisor:
        if not talk.in_turn:
            talk.review(out, begins=True)
            talk.note(out, "was shown its host's latest steps", at)
            talk.change(out, Status.RUNNING, "reviewing")
    elif not by_human and place.parent and (body := mail.steering_in(text)) is not None and talk.prompted:
        mail.receive(talk, mail.Incoming(e.Verb.MESSAGE, place.parent, body), at, out, wakes=True)
    elif place.parent and not talk.prompted:
        _assigned(talk, text.removeprefix(_ASSIGNMENT).strip(), at, out)
    elif message.synthetic or message.role != "user":
        talk.note(out, text, at)
        if place.parent and not talk.yielded and not talk.in_turn:
            talk.change(out, Status.RUNNING, "reminded to yield")
    elif by_human:
        if not talk.prompted:
            out.emit(e.Label(talk.clock.tick(), talk.agent, brief(text) or "(no text)", e.Rank.GUESSED))
        talk.deliver(out, place.key(e.Verb.PROMPT, text), e.HUMAN, e.Verb.PROMPT, text, at)
    else:
        talk.deliver(out, place.key(e.Verb.WAKE, text), "", e.Verb.WAKE, text, at)
    talk.prompted = talk.prompted or talk.in_turn


def _assigned(talk: Conversation, text: str, at: int, out: Output) -> None:
    """The spawning call does not say which agent it made, so the child's record gives both ends."""
    place, sent = talk.place, brief(text, SIGNAL_LIMIT)
    key, parent = place.key(e.Verb.SPAWN, place.name), place.address(place.parent)
    out.emit(e.Sent(talk.started + TICK / 2, talk.agent, key, talk.agent, e.Verb.SPAWN, sent, parent))
    talk.deliver(out, key, parent, e.Verb.SPAWN, text, at)


def notified(talk: Conversation, entry: Entry, at: int, out: Output) -> None:
    text = text_of(entry.content)
    brought = mail.in_notice(entry.custom_type, text, details_of(entry.details))
    for incoming in brought:
        # Advice may be held until after the turn, and then starts no other.
        mail.receive(talk, incoming, at, out, wakes=incoming.verb is not e.Verb.ADVICE)
    if not brought:
        talk.note(out, f"{entry.custom_type}: {text[:400]}", at)


def answered(talk: Conversation, entry: Entry, message: Message, at: int, out: Output) -> None:
    stop, requested, key = (
        message.stop_reason,
        parse_time(message.timestamp),
        entry_key(talk.agent, entry.id, at),
    )
    # Ending a session aborts whatever it had under way, after the entry that says why.
    after_ending = stop == "aborted" and talk.prompted and not talk.in_turn and not talk.awaiting
    talk.model = brief(message.model or "") or talk.model
    if not after_ending:
        talk.clock.t = max(talk.clock.t, min(requested or 0, parse_time(entry.timestamp) or 0))
        out.emit(e.Request(talk.clock.tick(), talk.agent, talk.model))
        talk.in_turn = True
    talk.clock.read(entry.timestamp, out)
    talk.ending = None
    talk.calls.clear()
    blocks = [b for b in blocks_of(message.content) if b.type == "toolCall" or b.text.strip()]
    if blocks or stop not in _BROKEN_OFF:
        talk.acknowledge(out, requested)
    if message.usage:
        spend(talk, key, message.provider or "", talk.model, message.usage, out)
    if after_ending:
        return
    for block in blocks:
        if block.type == "toolCall":
            calls.called(talk, block, entry_key(talk.agent, entry.id, at, block.id), at, out)
        else:
            talk.last_words = brief(block.text, SIGNAL_LIMIT)
            out.emit(e.Reply(talk.clock.tick(), talk.agent, brief(block.text), at))
    if model_refused(message):
        why = reason(message.error_message or "The model declined, and gave no reason.")
        out.emit(e.Refusal(talk.clock.tick(), talk.agent, e.Refuser.MODEL, "to reply", why, key))
    if stop == "error":
        talk.change(out, Status.FAILED, brief(message.error_message or "its request failed", 400))
    elif stop == "aborted":
        talk.change(out, Status.STOPPED, "its request was aborted")
    elif not talk.calls:
        _turn_ended(talk, out)


def _turn_ended(talk: Conversation, out: Output) -> None:
    if talk.background and not talk.yielded:
        talk.change(out, Status.WAITING, f"waiting for {len(talk.background)}")
    elif talk.place.is_advisor:
        talk.change(out, Status.DONE, "its review ended")
    elif talk.place.parent and not talk.yielded:
        talk.change(out, Status.DONE, "its turn ended without a yield", certain=False)
    else:
        talk.change(out, Status.DONE, "its turn ended")


def spend(
    talk: Conversation, key: int, provider: str, model: str, usage: Usage, out: Output, *, aside: bool = False
) -> None:
    tokens = Tokens(usage.input or 0, usage.output or 0, usage.cache_read or 0, usage.cache_write or 0)
    if tokens.total:
        t, hour = talk.clock.tick(), (usage.cttl and usage.cttl.ephemeral1h) or 0
        out.emit(e.Response(t, talk.agent, key, model, tokens, hour, brief(provider), aside=aside))


def exited(talk: Conversation, marker: Marker, out: Output) -> None:
    """Neither success nor the end of the file: finished agents get one too, and may be revived."""
    cause = brief(marker.reason or marker.kind)
    if marker.kind == "fatal" and (talk.in_turn or talk.awaiting):
        talk.change(out, Status.FAILED, f"omp crashed ({cause})")
    elif marker.kind != "normal" and (talk.in_turn or talk.awaiting):
        talk.change(out, Status.STOPPED, f"omp was ended mid-work ({cause})")
    elif talk.in_turn or (talk.place.parent and (talk.awaiting or not talk.prompted)):
        talk.change(out, Status.STOPPED, "it was closed mid-work")
    elif talk.awaiting:
        talk.change(out, Status.DONE, "its turn ended, and it was closed before its subagents reported")
    talk.background = []

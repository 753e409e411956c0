"""Tells a refusal from a mere failure. The engines say it only in words."""

import re

from deck.model.events import Refuser
from deck.sources.pi.records import Message

_OF_CALLS = {
    Refuser.HUMAN: re.compile(r"(?:Tool|Eval prelude) call denied by user"),
    Refuser.RULE: re.compile(
        r'(?:Tool|Eval prelude) "[^"\n]{1,200}" '
        r"(?:is blocked by (?:user|tool) policy|requires approval|has pending provider safety checks)"
    ),
    Refuser.HOOK: re.compile(r"Tool execution was blocked"),
}
_OF_RESPONSES = re.compile(r"Refusal\b|Provider finish_reason: content_filter")


def refuser_of_call(error: str) -> Refuser | None:
    return next((refuser for refuser, pattern in _OF_CALLS.items() if pattern.match(error)), None)


def model_refused(message: Message) -> bool:
    stated = message.stop_details is not None and message.stop_details.type == "refusal"
    return stated or bool(_OF_RESPONSES.match(message.error_message or ""))

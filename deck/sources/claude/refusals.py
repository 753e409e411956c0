"""Tells a refused call from one that merely failed."""

import re

from deck.model.events import Refuser
from deck.sources.claude.records import Decision, Record

_HOOK = re.compile(
    r"PreToolUse:\S+ hook (?:blocking )?error(?: from command)?:? (?:\[.*?\]: |\".*?\": )?", re.DOTALL
)
_FEEDBACK = re.compile(r"(?:the user said|following reason for the rejection):\s*(.+)", re.DOTALL)
_DECLINED = ("The user doesn't want to ", "User chose to stay in plan mode")
# Releases without `toolDenialKind` say it only in words.
_BY_RULE = re.compile(
    r"Permission to use .* has been denied|This command requires approval|Claude requested permissions? to ",
    re.DOTALL,
)


def refusal_in(record: Record, text: str) -> tuple[Refuser, str] | None:
    """Who refused the call whose error is `text`, and why."""
    kind, decision = record.tool_denial_kind, record.permission_decision
    source = decision.source if isinstance(decision, Decision) else ""
    if record.tool_call_ended or (isinstance(decision, Decision) and decision.decision == "accept"):
        return None
    if hook := _HOOK.match(text):
        return Refuser.HOOK, text[hook.end() :]
    if kind and source == "hook":
        return Refuser.HOOK, text
    if record.tool_denial_by_person or (kind in (None, "user-rejected") and text.startswith(_DECLINED)):
        if "stopped while running" in text:
            return None
        feedback = _FEEDBACK.search(text)
        return Refuser.HUMAN, feedback[1] if feedback else "Declined at the prompt, with no reason given."
    if kind == "user-rejected" and source != "config":
        return Refuser.HUMAN, text
    if kind in ("permission-rule", "user-rejected", "automode-blocked") or (
        not kind and _BY_RULE.match(text)
    ):
        return Refuser.RULE, text
    return None

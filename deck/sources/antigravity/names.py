"""How Antigravity names its files and its models."""

import re

from deck.model.events import agent_id

LOG, FULL_LOG, HISTORY = "transcript.jsonl", "transcript_full.jsonl", "history.jsonl"

_PREVIEWS = ("gemini-3-pro", "gemini-3-flash", "gemini-3.1-pro")  # Google prices these only as previews
_LOG = re.compile(r"/([^/]+)/\.system_generated/logs/transcript(?:_full)?\.jsonl$")
_STORE = re.compile(r"/conversations/([^/]+)\.db$")


def antigravity_id(conversation: str) -> str:
    return agent_id("antigravity", conversation)


def conversation_of_log(path: str) -> str:
    """Empty for any other file."""
    return found[1] if (found := _LOG.search(path)) else ""


def conversation_of_store(path: str) -> str:
    """Empty for any other file."""
    return found[1] if (found := _STORE.search(path)) else ""


def model_named(label: str) -> str:
    """From a label such as `Gemini 3.1 Pro (High)`. The recorded ids are aliases, which name no model."""
    name = "-".join(label.partition("(")[0].lower().split())
    if name in _PREVIEWS:
        return f"{name}-preview"
    return name.replace(".", "-") if name.startswith("claude") else name

"""What a scene leaves out of events' short labels, unless bodies were asked for."""

from msgspec.structs import replace

from deck.model import events as e
from deck.model.redact import redact, redact_name

LEFT_OUT = "(not exported)"

_TEXTS = ("text", "summary", "what", "why", "error", "evidence", "path")
_NAMES = ("name", "type", "cwd", "host", "seat", "model", "provider", "verb")


def redact_event(event: e.Event) -> e.Event:
    """A reply's label is the start of its body, and no frame shows it. A call's summary is in frames."""
    if type(event) is e.Reply:
        return replace(event, text=LEFT_OUT)
    if type(event) is e.Alias:  # its name is an id
        return event
    texts = {name: redact(text) for name in _TEXTS if (text := getattr(event, name, ""))}
    names = {name: redact_name(text) for name in _NAMES if (text := getattr(event, name, ""))}
    return replace(event, **texts, **names) if texts or names else event

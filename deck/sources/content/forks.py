"""The history that a fork copied from its original, which may be the only record of it that is left."""

from collections.abc import Iterable

from msgspec.structs import replace

from deck.model import events as e
from deck.model.status import Status

Copied = e.Response | e.ToolCall


def as_copies(events: Iterable[e.Event], fork: str) -> list[Copied]:
    """The responses and calls among the events, as claims that count only if the original is gone."""
    copies: list[Copied] = []
    for event in events:
        if type(event) is e.Response:
            copies.append(replace(event, agent=fork, copied=True))
        elif type(event) is e.ToolCall:
            copies.append(replace(event, agent=fork, copied=True, at=e.NOWHERE))
    return copies


def copied_child(child: str) -> e.StatusChange:
    """The status of a fork's copy of a subagent. It bears no time, so it makes no agent by itself."""
    return e.StatusChange(0.0, child, Status.DONE, "it is a fork's copy of a subagent", hearsay=True)

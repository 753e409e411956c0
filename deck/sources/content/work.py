"""Makes the events of an agent's work, for the Recorder."""

from collections.abc import Iterable
from typing import Any

from deck.model import events as e
from deck.model.bodies import Patch
from deck.model.text import PATH_LIMIT, brief
from deck.sources.records import dig, string

MOST_PLAN_ITEMS = 200

_DROPPED = ("deleted", "cancelled", "canceled", "abandoned")
_STATES = {"completed": e.PlanState.DONE, "done": e.PlanState.DONE, "in_progress": e.PlanState.ACTIVE}


def file_change(t: float, agent: str, patch: Patch, *, key: int, call: int, at: int) -> e.FileChange:
    added, removed = patch.counts()
    path, moved_to = brief(patch.path, PATH_LIMIT), brief(patch.moved_to, PATH_LIMIT)
    return e.FileChange(t, agent, key, path, added, removed, patch.change, moved_to, at, call)


def plan_items(items: Iterable[tuple[str, str]]) -> tuple[e.PlanItem, ...]:
    kept = [(text, status) for text, status in items if status not in _DROPPED][:MOST_PLAN_ITEMS]
    return tuple(e.PlanItem(brief(text), _STATES.get(status, e.PlanState.PENDING)) for text, status in kept)


def listed_items(items: Any, text: str = "content") -> list[tuple[str, str]]:
    """For `Recorder.plan`, from a list of objects that each have a `status` and the field `text`."""
    listed = items if isinstance(items, list) else []
    return [
        (string(dig(item, text)), string(dig(item, "status"))) for item in listed if isinstance(item, dict)
    ]


def is_failure(exit_code: object) -> bool:
    """Higher and negative codes mean that a signal stopped the command."""
    return isinstance(exit_code, int) and 0 < exit_code <= 128

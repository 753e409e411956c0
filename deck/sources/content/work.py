"""Reads plans and exit codes, for the Recorder."""

from typing import Any

from deck.sources.records import dig, string

MOST_PLAN_ITEMS = 200


def listed_items(items: Any, text: str = "content") -> list[tuple[str, str]]:
    """For `Recorder.plan`, from a list of objects that each have a `status` and the field `text`."""
    listed = items if isinstance(items, list) else []
    return [
        (string(dig(item, text)), string(dig(item, "status"))) for item in listed if isinstance(item, dict)
    ]


def is_failure(exit_code: object) -> bool:
    """Higher and negative codes mean that a signal stopped the command."""
    return isinstance(exit_code, int) and 0 < exit_code <= 128

"""How an engine that deletes old sessions by itself describes that."""

from collections.abc import Callable
from typing import NamedTuple


class Retention(NamedTuple):
    days: Callable[[str], float | None]  # for which a root keeps an unchanged session. None for ever
    setting: str  # what changes that, to follow "or", with {root} for the root
    is_session: Callable[[str], bool] = lambda origin: True  # and not a subagent, or a file beside one

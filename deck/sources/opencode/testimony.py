"""What a server has said. Apart from `server`, so that HTTP is imported only when one is configured."""

from collections.abc import Mapping
from typing import NamedTuple


class Asking(NamedTuple):
    session: str
    question: bool  # or else a permission prompt
    what: str
    since: float


class Testimony(NamedTuple):
    url: str
    connected: bool = False
    served: frozenset[str] = frozenset()  # every session that it has spoken of
    busy: Mapping[str, str] = {}  # in words
    asks: tuple[Asking, ...] = ()

from typing import NamedTuple

LOCAL = "local"


class Origin(NamedTuple):
    """Where events came from, and the unit in which they are taken back: mostly, one file."""

    host: str
    engine: str
    name: str

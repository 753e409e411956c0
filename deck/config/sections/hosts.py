import re
from typing import NamedTuple

from msgspec import field

from deck.config.file import Table
from deck.model.origin import LOCAL

_NAME = re.compile(
    r"(?:ssh://)?(?:(?P<user>\w[\w.+@-]*)@)?"
    r"(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<host>\w[\w.+-]*))(?::(?P<port>[0-9]{1,5}))?"
)


class Address(NamedTuple):
    host: str
    user: str = ""
    port: int = 0


def address_of(name: str) -> Address:
    """Raises ValueError for anything that ssh or a shell could take for more than a name."""
    parts = _NAME.fullmatch(name) if len(name) < 256 else None
    if not parts or int(parts["port"] or 0) > 65535:
        raise ValueError(
            f"{name[:80]!r} is not a host. Give an alias of ~/.ssh/config, or [USER@]HOST[:PORT]"
        )
    if name == LOCAL:
        raise ValueError(f"{LOCAL!r} is deck's name for this machine. Give that host another alias")
    return Address(parts["host"] or parts["ipv6"], parts["user"] or "", int(parts["port"] or 0))


class Section(Table):
    names: list[str] = field(default_factory=list)  # always shown
    system_ssh: list[str] = field(default_factory=list)  # reached with the `ssh` program
    strict_host_keys: list[str] = field(default_factory=list)  # for which `ssh` takes only a known key
    deck_paths: dict[str, str] = field(default_factory=dict)  # where deck is on a host, if not on its PATH

    def __post_init__(self) -> None:
        for name in (*self.names, *self.system_ssh, *self.strict_host_keys, *self.deck_paths):
            address_of(name)

from msgspec import field

from deck.config.file import Table


class Section(Table):
    bind: dict[str, str | list[str]] = field(default_factory=dict)  # keys, by action

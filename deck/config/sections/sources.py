from msgspec import field

from deck.config.file import Table


class Section(Table):
    roots: dict[str, list[str]] = field(default_factory=dict)  # extra folders, by engine

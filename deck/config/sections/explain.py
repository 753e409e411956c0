from typing import Annotated

from msgspec import Meta, field

from deck.config.file import Table


class Section(Table):
    command: list[str] = field(default_factory=list)  # reads a prompt, and prints the answer
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 300

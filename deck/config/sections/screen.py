from typing import Literal

from deck.config.file import Table


class Section(Table):
    theme: Literal["auto", "dark", "light", "terminal"] = "auto"
    ascii: bool = False
    step: bool = False

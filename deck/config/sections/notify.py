from typing import Annotated, Literal

from msgspec import Meta, field

from deck.config.file import Table

Occasion = Literal["needs-you", "failed", "finished", "alert", "limit-reset"]


class Section(Table):
    on: list[Occasion] = field(
        default_factory=lambda: ["needs-you", "failed", "finished", "alert", "limit-reset"]
    )
    long_job: Annotated[float, Meta(ge=0)] = 120.0  # seconds of work after which finishing is news
    bell: bool = True
    terminal: Literal["auto", "osc9", "osc99", "osc777", "off"] = "auto"
    title: bool = True
    command: str | list[str] = ""  # a line for sh, or an argv. It finds the notice in its environment

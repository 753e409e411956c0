from typing import Annotated

from msgspec import Meta

from deck.config.file import Table

Port = Annotated[int, Meta(ge=0, le=65535)]  # 0 takes any that is free


class Section(Table):
    bind: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    http_port: Port = 9893
    ws_port: Port = 9892
    webhook: str = ""  # gets alerts and needs-you changes
    otlp: str = ""  # gets each run as it comes to rest

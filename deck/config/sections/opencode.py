from urllib.parse import urlsplit

from msgspec import field

from deck.config.file import Table


class ServerSettings(Table):
    url: str
    directory: str = ""  # the project to follow, if not the one that the server was started in
    username: str = "opencode"
    password_env: str = ""  # the name of the variable that holds the password

    def __post_init__(self) -> None:
        address = urlsplit(self.url)
        if "@" in address.netloc:
            raise ValueError("keep the password out of url: name its variable in password_env")
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("url must be like http://127.0.0.1:4096")


class Section(Table):
    servers: list[ServerSettings] = field(default_factory=list)
    service: bool = True  # ask OpenCode 2's local service who is busy, and who is at a prompt

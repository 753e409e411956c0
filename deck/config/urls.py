"""Web addresses that the user gives deck to send to."""

from urllib.parse import SplitResult, urlsplit

from deck.model.problems import UserError


def web_address(url: str, default_path: str = "") -> SplitResult:
    """`default_path` is for an address that names only a server."""
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts if parts.path.strip("/") else parts._replace(path=default_path)
    except ValueError:
        pass
    raise UserError(f"{url!r} is not a web address such as http://localhost:8000")


def server_of(url: str) -> str:
    """For messages: the rest of an address may be a secret."""
    return urlsplit(url).netloc.rpartition("@")[2]

"""Finds deck on another host, and starts its collector there."""

import re

from deck import __version__
from deck.collector import wire
from deck.hosts.ssh.login_shell import skip_until
from deck.hosts.transport import Stream, Transport
from deck.model.problems import UserError

# Named after the kind of machine too, because unlike machines may share a home.
PRIVATE_FOLDER = '"${XDG_DATA_HOME:-$HOME/.local/share}/deck/installs/$1-$(uname -s)-$(uname -m)"'

_START = f"""
if [ -n "$2" ]; then
    case $2 in "~/"*) exec "$HOME/${{2#??}}" "$3" ;; *) exec "$2" "$3" ;; esac
fi
private={PRIVATE_FOLDER}/deck
[ -x "$private" ] && exec "$private" "$3"
at_login() {{ "${{SHELL:-sh}}" -l -c 'command -v deck' </dev/null 2>/dev/null; }}
found=$(command -v deck || at_login | grep '/deck$' | tail -n 1)
[ -x "$found" ] && exec "$found" "$3"
printf '\\000deck-wire none\\n'
"""


class MissingDeck(UserError):
    """The host was reached, but has no deck that this one can talk to."""


def install_advice(host: str) -> str:
    return f"To install {__version__} there, run: deck hosts add {host}"


async def open_collector(transport: Transport, path: str = "") -> Stream:
    """The deck at `path`; else this version's private install; else one on the PATH, or on a login's PATH."""
    return await transport.open(["/bin/sh", "-c", _START, "deck", __version__, path, "collect"])


async def after_greeting(stream: Stream, host: str) -> bytes | None:
    """What follows the collector's greeting. None if the stream ends first."""
    heard = await skip_until(stream, wire.GREETING_START)
    while heard is not None and b"\n" not in heard and len(heard) < 20:
        heard = heard + data if (data := await stream.read()) else None
    if heard is None:
        return None
    protocol, _, rest = heard.partition(b"\n")
    if protocol == b"none":
        raise MissingDeck(f"deck was not found there. {install_advice(host)}")
    if protocol != b"%d" % wire.PROTOCOL:
        which = "another"
        if re.fullmatch(rb"\d{1,9}", protocol):
            which = "an older" if int(protocol) < wire.PROTOCOL else "a newer"
        raise MissingDeck(f"its deck speaks {which} version of the wire format. {install_advice(host)}")
    return rest

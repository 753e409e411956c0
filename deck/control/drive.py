"""Asks the deck on an agent's host to type. It checks and types there, with no round trip in between."""

from typing import TYPE_CHECKING, Literal

from msgspec import DecodeError, Struct, json

from deck.hosts.install.locate import deck_argv, install_advice
from deck.hosts.transport import run
from deck.model.observations import Terminal
from deck.model.problems import UserError
from deck.model.text import brief

if TYPE_CHECKING:
    from deck.control.attach_target import AgentLocation

TIMEOUT = 60.0
_NO_SUCH_COMMAND = (0, 2, 126, 127)  # how it ends when deck is missing, or too old


class TypeRequest(Struct, forbid_unknown_fields=True):
    """What `deck type` reads."""

    action: Literal["send", "interrupt"]
    engine: str
    agent: str
    terminal: Terminal
    text: str = ""


class TypeReply(Struct):
    """What `deck type` prints."""

    refusal: str  # empty if every key was pressed


class NoReply(UserError):
    """The keys may or may not have been pressed."""


async def send_text(location: "AgentLocation", text: str) -> None:
    await _ask(location, "send", text)


async def interrupt(location: "AgentLocation") -> None:
    await _ask(location, "interrupt")


async def _ask(location: "AgentLocation", action: Literal["send", "interrupt"], text: str = "") -> None:
    owner = location.owner
    if not (location.terminal and location.has_pane):
        raise UserError("it has no tmux pane to type into")
    request = TypeRequest(
        action, owner.engine, owner.seen.agent if owner.seen else owner.id, location.terminal, text
    )
    argv = deck_argv(location.host, "type", location.deck_path)
    try:
        done = await run(location.transport, argv, json.encode(request), timeout=TIMEOUT)
    except (UserError, OSError) as error:
        raise NoReply(f"{location.host} did not answer ({error})") from None
    try:
        reply = json.decode(done.output, type=TypeReply)
    except DecodeError:
        if done.status in _NO_SUCH_COMMAND:
            raise UserError(
                f"the deck on {location.host} cannot type. {install_advice(location.host)}"
            ) from None
        raise NoReply(f"{location.host} did not answer ({done.exit_message})") from None
    if reply.refusal:
        raise UserError(brief(reply.refusal, 300))

"""Asks the deck on an agent's host to type. It checks and types there, with no round trip in between."""

from typing import TYPE_CHECKING, Literal

from msgspec import DecodeError, Struct, json

from deck.hosts.install.locate import deck_argv, install_advice
from deck.hosts.transport import run
from deck.model.observations import Terminal
from deck.model.problems import UserError
from deck.model.text import brief

if TYPE_CHECKING:
    from deck.control.attach_target import Seat

PATIENCE = 60.0
_NO_SUCH_COMMAND = (0, 2, 126, 127)  # how it ends when deck is missing, or too old


class Request(Struct, forbid_unknown_fields=True):
    """What `deck type` reads."""

    action: Literal["send", "interrupt"]
    engine: str
    agent: str
    terminal: Terminal
    text: str = ""


class Reply(Struct):
    """What `deck type` prints."""

    refusal: str  # empty if every key was pressed


class NoReply(UserError):
    """The keys may or may not have been pressed."""


async def send_text(seat: "Seat", text: str) -> None:
    await _ask(seat, "send", text)


async def interrupt(seat: "Seat") -> None:
    await _ask(seat, "interrupt")


async def _ask(seat: "Seat", action: Literal["send", "interrupt"], text: str = "") -> None:
    owner = seat.owner
    if not (seat.terminal and seat.has_pane):
        raise UserError("it has no tmux pane to type into")
    request = Request(action, owner.engine, owner.seen.agent if owner.seen else owner.id, seat.terminal, text)
    argv = deck_argv(seat.host, "type", seat.deck_path)
    try:
        done = await run(seat.transport, argv, json.encode(request), patience=PATIENCE)
    except (UserError, OSError) as error:
        raise NoReply(f"{seat.host} did not answer ({error})") from None
    try:
        reply = json.decode(done.output, type=Reply)
    except DecodeError:
        if done.status in _NO_SUCH_COMMAND:
            raise UserError(f"the deck on {seat.host} cannot type. {install_advice(seat.host)}") from None
        raise NoReply(f"{seat.host} did not answer ({done.last_words})") from None
    if reply.refusal:
        raise UserError(brief(reply.refusal, 300))

"""Types into an agent's tmux pane, if that is still where the keys would reach it."""

import asyncio
from collections.abc import Callable

from deck.hosts.terminal.engines import manners_of
from deck.hosts.terminal.feed import pasted
from deck.hosts.terminal.tmux import Pane, type_into
from deck.hosts.terminal.way import Seat, pane_of
from deck.model.problems import UserError

PAUSE = 0.15  # between steps. An Enter that comes with a paste is taken as part of it


async def _listening_pane(seat: Seat) -> Pane:
    """Keys that the agent does not read are left for the shell, which would run them."""
    pane, found = await pane_of(seat)
    if not found.in_front:
        raise UserError("its process is suspended or in the background, so something else has the keyboard")
    if found.stdin != pane.tty or set(found.arguments[1:]) & set(manners_of(seat.owner.engine).headless):
        raise UserError("its process does not read from the keyboard")
    return pane


async def send_text(seat: Seat, text: str, check: Callable[[], None]) -> None:
    """`check` is called just before each step, and may raise UserError to stop there."""
    pane = await _listening_pane(seat)
    check()
    await type_into(seat.transport, pane, pane.pasting(pasted(text)))
    await asyncio.sleep(PAUSE)
    try:
        pane = await _listening_pane(seat)
        check()
        await type_into(seat.transport, pane, pane.typing(b"\r"))
    except UserError as error:
        raise UserError(f"the text was typed, but not Enter: {error}") from None


async def interrupt(seat: Seat) -> None:
    for number, key in enumerate(manners_of(seat.owner.engine).interrupt):
        await asyncio.sleep(PAUSE * bool(number))
        pane = await _listening_pane(seat)
        await type_into(seat.transport, pane, pane.typing(key))

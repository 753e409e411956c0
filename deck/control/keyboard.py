"""Types into an agent's pane. It runs on the agent's host, and proves before each key where it will go."""

import asyncio
import re
import time
import unicodedata
from collections.abc import Callable
from functools import partial

from deck.config.file import Config
from deck.control.capture import capture
from deck.control.display import pasted
from deck.control.occupant import listening_pane
from deck.control.prompt_text import check_not_command
from deck.control.tmux import CursorMoved, Pane, type_into
from deck.hosts.local import Local
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.sources.live.processes import SystemProcesses
from deck.sources.live.terminal import OTHER_CONVERSATION, EngineTerminal, Screen, Target, Unproven
from deck.sources.registry import load_source
from deck.sources.source import Source, SourceError

PAUSE = 0.15  # between keys. An Enter that comes with a paste is taken as part of it
# A capture can catch a screen half drawn, so a failed proof is tried again: this often, and for this long.
FEWEST_TRIES, REDRAW_TIMEOUT = 3, 0.5
ECHO_TIMEOUT = 5.0  # the longest that pasted text may take to show

# At the end of such a word a menu of completions is open, and Enter would pick from it.
_COMPLETABLE = re.compile(r"(?<!\S)[/@$#:]\S*\Z")

# Given the engine, the screen, and the name that the conversation must have there. Raises Unproven.
Check = Callable[[EngineTerminal, Screen, str], None]


class Keyboard:
    def __init__(self, engine: str, target: Target, config: Config) -> None:
        self._new_source: Callable[[], Source] = partial(load_source, engine, config)
        self._engine = self._new_source().description
        self._target, self._transport = target, Local()

    async def send(self, text: str) -> None:
        text = pasted(text).decode()
        check_not_command(text, self._engine)
        closed = f"{text} " if _COMPLETABLE.search(text) else text
        await self.press(lambda pane: pane.pasting(closed.encode()), partial(check_box, ""))
        await asyncio.sleep(PAUSE)
        try:
            await self.press(lambda pane: pane.typing(b"\r"), partial(check_box, text), timeout=ECHO_TIMEOUT)
        except Unconfirmed:
            raise
        except UserError as error:
            raise UserError(f"the text was pasted, but Enter was not pressed: {error}") from None

    async def interrupt(self) -> None:
        for number, key in enumerate(self._engine.command_line.interrupt):
            if number:
                await asyncio.sleep(PAUSE)
            try:
                await self.press(partial(Pane.typing, keys=key), partial(check_box, ""))
            except Unconfirmed:
                raise
            except UserError as error:
                raise UserError(f"only the first key was pressed: {error}" if number else error) from None

    async def press(
        self, command: Callable[[Pane], str], check: Check, timeout: float = REDRAW_TIMEOUT
    ) -> None:
        """Runs the tmux command at most once, straight after a capture that passes `check`."""
        deadline, tries = time.monotonic() + timeout, 0
        while True:
            try:
                return await self._try(command, check)
            except (Unproven, CursorMoved):
                tries += 1
                if tries >= FEWEST_TRIES and time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.05)

    async def _try(self, command: Callable[[Pane], str], check: Check) -> None:
        """The slow questions come first, so that the capture is the last thing before the key."""
        pane = await listening_pane(self._transport, self._target.terminal, self._engine)
        engine = self._engine.terminal(self._new_source(), SystemProcesses())
        try:
            name = engine.conversation(self._target)
        except (OSError, SourceError) as error:
            raise Unproven(f"its engine's state cannot be read: {error}") from None
        screen = await capture(self._transport, pane)
        check(engine, screen, name)
        # A dialog that opens after the capture moves or hides the cursor, and then tmux holds the key back.
        cursor = screen.cursor_x, screen.cursor_y, screen.cursor_visible
        await type_into(self._transport, pane, command(pane._replace(cursor=cursor)))


def check_box(text: str, engine: EngineTerminal, screen: Screen, name: str) -> None:
    """That the conversation is at its input box, and the box holds this text and no other."""
    box = engine.input_box(screen)
    if box.conversation != name:
        raise Unproven(OTHER_CONVERSATION if box.conversation else "its terminal's title does not name it")
    if not text:
        if box.text:
            raise Unproven("its input box holds a draft")
    elif not _shows(box.text, text, engine.folded_paste):
        raise Unproven("its input box does not hold just that text")


def _shows(shown: str, text: str, folded_paste: re.Pattern[str] | None) -> bool:
    if not shown:
        return False
    if folded_paste and folded_paste.fullmatch(shown):
        return True
    if shown.count("\n") >= 2:  # a tall box may have scrolled, and show only the end
        return _comparable(text).endswith(_comparable(shown))
    return _comparable(text) == _comparable(shown)


def _comparable(text: str) -> str:
    """Without spaces, which wrapping changes, and emoji, which terminals store in different ways."""
    return re.sub(r"[^\w!-~]", "", unicodedata.normalize("NFC", text))

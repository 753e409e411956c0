"""Opens the selected agent's terminal: in the split, or on the whole screen."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from textual import events
from textual.worker import Worker

from deck.app.confirming import confirm
from deck.app.feature import Feature
from deck.app.shutdown import exit_on_signals
from deck.control.attach_target import (
    AgentLocation,
    AttachKind,
    AttachTarget,
    find_attach_target,
    locate_agent,
    move_focus,
)
from deck.control.display import Program, TerminalBackend
from deck.control.full_screen import Ended, take_over
from deck.control.mirror import Mirror
from deck.model.problems import UserError
from deck.widgets.state import DeckState
from deck.widgets.terminal.keys import keep_keys_as_typed
from deck.widgets.terminal.pane import TerminalPane
from deck.widgets.terminal.support import load_emulator

if TYPE_CHECKING:
    from deck.app.app import DeckApp

USUAL_SHARE, LARGEST_SHARE, STEP = 0.6, 0.75, 0.1  # of the screen's height
FEWEST_ROWS, ROWS_ABOVE = 4, 3  # for the split, and for the view


def selected_seat(state: DeckState, agent_id: str | None = None) -> AgentLocation:
    """As it is now, wherever the playhead is."""
    if state.mock:
        raise UserError("mock agents have no terminal")
    agent = state.fleet.live(state.now()).get(agent_id or state.selected or "")
    if agent is None:
        raise UserError("that agent is gone")
    return locate_agent(agent, state.fleet, state.hosts)


def sentence(error: object) -> str:
    return f"{str(error)[:1].upper()}{str(error)[1:]}."


class Attaching(Feature):
    def __init__(self, app: "DeckApp") -> None:
        super().__init__(app)
        keep_keys_as_typed()
        self.pane: TerminalPane | None = None
        self._seat: AgentLocation | None = None
        self._way: AttachTarget | None = None
        self._work: Worker[None] | None = None
        self._share: float | None = None  # once the user has chosen one
        self._zoomed, self._rows = False, 0

    def before_drawing(self) -> None:
        if self.pane is None:
            return
        panels, height = self.panels, self.app.size.height
        panels.split_zoomed = self._zoomed and panels.overlay is None
        others = [
            one for one in panels.children if one.display and one is not self.pane and one.id != "stage"
        ]
        room = height - sum(one.size.height for one in others)
        whole = self.pane.whole_height if self._way and self._way.pane else 0
        suits = self._share is None and 0 < whole <= height * LARGEST_SHARE
        wanted = whole if suits else round(height * (self._share or USUAL_SHARE))
        rows = max(min(wanted, room - ROWS_ABOVE), min(FEWEST_ROWS, room))
        if (rows := -1 if panels.split_zoomed else rows) != self._rows:
            self._rows, self.pane.styles.height = rows, "1fr" if panels.split_zoomed else rows
        if self.pane.is_mounted:
            self.pane.redraw()

    # Opening

    def can_attach(self) -> bool:
        return self.state.agent is not None

    can_attach_full = can_attach

    @property
    def hint_attach(self) -> str:
        """Mock agents and those of files have no terminal. The key still says so."""
        return "" if self.state.mock or self.state.hosts is None else "attach"

    def do_attach(self) -> None:
        if (seat := self._selected()) is None:
            return
        if self.pane and not self.pane.ended and self._seat and _same(seat, self._seat):
            self.do_enter_terminal()
        else:
            self._close_then(partial(self._open, seat))

    def do_attach_full(self) -> None:
        if seat := self._selected():
            self.app.grabs.append(_ignore)  # what is typed ahead is meant for the agent, not for deck
            self.app.run_worker(self._fill_screen(seat))

    def _selected(self) -> AgentLocation | None:
        try:
            return selected_seat(self.state)
        except UserError as error:
            self.state.say(sentence(error))
            return None

    def _open(self, seat: AgentLocation) -> None:
        # The pane has the keyboard before anything is found, so that no key meant for it acts on deck.
        pane = self.pane = TerminalPane(self.state, seat.owner.label, self._resize)
        self._seat, self._rows = seat, 0
        self.panels.show_split(pane)
        self.do_enter_terminal()
        self._work = self.app.run_worker(self._fill(pane, seat))

    async def _choose(
        self, seat: AgentLocation, *, emulator: Awaitable[bool] | None = None
    ) -> AttachTarget | None:
        """None if nothing is left to do. For the split, `emulator` says whether that has loaded."""
        way = await find_attach_target(seat)
        if await move_focus(way, only_from_side=emulator is not None):
            self.state.say(f"Moved to {way.titles[0]}.", "muted")
            return None
        way.check_allowed(read_only=self.state.read_only)
        if emulator and not await emulator:
            key = self.app.keymap.key_for("attach_full")
            raise UserError(
                f"press {key} for the whole screen: the split needs deck's `split` extra (pyghostty)"
            )
        if way.kind is AttachKind.RESUME:
            answer = await confirm(self.app, way.question, {"y": "start it", "s": "a shell"})
            return way if answer == "y" else way.as_shell() if answer else None
        if way.kind is AttachKind.SHELL:
            self.state.say(f"Only a shell: {way.remark}.", "muted")
        return way

    async def _fill(self, pane: TerminalPane, seat: AgentLocation) -> None:
        try:
            way = await self._choose(seat, emulator=asyncio.create_task(asyncio.to_thread(load_emulator)))
        except (UserError, OSError) as error:
            way = None
            self.state.say(sentence(error))
        if way is None:
            self._close()
            return
        from deck.widgets.terminal.emulator import Emulator

        emulator, changed = Emulator(), pane.output_changed
        feed: TerminalBackend = (
            Mirror(emulator, changed, seat.transport, way.pane)
            if way.pane
            else Program(emulator, changed, seat.transport, way.argv)
        )
        self._way, pane.titles = way, way.titles
        pane.label = "" if way.kind is AttachKind.SHELL else pane.label  # a shell is nobody's terminal
        pane.show(feed, emulator)
        try:
            pane.ended = await feed.run()
        except (UserError, OSError) as error:
            pane.ended = str(error)
        # It keeps the keyboard, as whoever is still typing does not mean those keys for deck.
        self.state.changed()

    async def _fill_screen(self, seat: AgentLocation) -> None:
        try:
            if way := await self._choose(seat):
                with self._lending():
                    status = await take_over(way, read_only=self.state.read_only)
                if status:
                    raise UserError(f"{way.titles[0]} ended with status {status}")
        except (UserError, OSError) as error:
            self.state.say(sentence(error))
        except Ended as ended:
            self.app.exit(None, ended.status)
        finally:
            exit_on_signals(self.app)  # the full screen took the signals over
            self.app.grabs.remove(_ignore)
            self.state.changed()

    @contextmanager
    def _lending(self) -> Iterator[None]:
        """deck goes on watching, and paints nothing."""
        with ExitStack() as stack:
            stack.callback(self.app.refresh, layout=True)
            stack.enter_context(self.app.batch_update())
            stack.enter_context(self.app.suspend())
            self.app.lent = True
            try:
                yield
            finally:
                self.app.lent = False
                stack.close()  # Textual takes the terminal back only if it sees no exception

    # The keyboard

    def _take(self, event: events.Key | events.Paste) -> None:
        assert self.pane
        key = (event.key, event.character) if isinstance(event, events.Key) else ("", None)
        if self.app.keymap.action_for(*key) == "leave" or key[0] == "ctrl+right_square_bracket":
            self.app.act("leave")
        elif key[0] == "escape" and (self.pane.ended or self._way is None):
            self._close()
        else:
            self.pane.take(event)

    def can_enter_terminal(self) -> bool:
        return self.pane is not None

    def do_enter_terminal(self) -> None:
        assert self.pane
        self.pane.has_keys = True
        if self._take not in self.app.grabs:
            self.app.grabs.insert(0, self._take)

    def can_leave(self) -> bool:
        return self.app.grabs[-1:] == [self._take]

    def do_leave(self) -> None:
        assert self.pane
        self.pane.has_keys = False
        self.app.grabs.remove(self._take)
        if self.pane.ended or self._way is None:
            self._close()

    def can_click_outside(self) -> bool:
        """Not while it opens: that may be the double click which opened it."""
        return self.can_leave() and self._way is not None

    do_click_outside = do_leave

    # Closing

    def can_back(self) -> bool:
        return self.pane is not None

    def do_back(self) -> None:
        self._close_then(self.state.changed)

    hint_back = "close"

    def can_quit(self) -> bool:
        return self._runs_an_engine

    def do_quit(self) -> None:
        self._close_then(self.app.exit)

    @property
    def _runs_an_engine(self) -> bool:
        return bool(self.pane and not self.pane.ended and self._way and self._way.kind is AttachKind.RESUME)

    def _close_then(self, step: Callable[[], None]) -> None:
        async def after(answer: Awaitable[str]) -> None:
            if await answer:
                self._close()
                step()

        if self._way and self._runs_an_engine:
            question = f"Closing the pane ends {self._way.titles[0]}."
            self.app.run_worker(after(confirm(self.app, question, {"y": "end it"})))
        else:
            self._close()
            step()

    def _close(self) -> None:
        if self._take in self.app.grabs:
            self.app.grabs.remove(self._take)
        if self._work:
            self._work.cancel()
        self.pane = self._seat = self._way = self._work = None
        self.panels.show_split(None)
        self.panels.split_zoomed = self._zoomed = False
        self.state.changed()

    # Size and scrolling

    can_zoom_split = can_grow_split = can_shrink_split = can_back
    can_pan_up = can_pan_down = can_pan_left = can_pan_right = can_back

    def do_zoom_split(self) -> None:
        self._zoomed = not self._zoomed
        if self._zoomed:
            self.do_enter_terminal()

    def do_grow_split(self, steps: int = 1) -> None:
        assert self.pane
        rows = self.pane.size.height if self._zoomed else self._rows
        self._resize(rows + steps * max(round(self.app.size.height * STEP), 1))

    def do_shrink_split(self) -> None:
        self.do_grow_split(-1)

    def _resize(self, rows: int) -> None:
        self._share, self._zoomed = max(rows, FEWEST_ROWS) / self.app.size.height, False
        self.state.changed()

    def _pan(self, across: int, down: int) -> None:
        """By half the pane."""
        assert self.pane
        self.pane.pan(across * (self.pane.size.width // 2), down * (self.pane.size.height // 2))

    def do_pan_up(self) -> None:
        self._pan(0, -1)

    def do_pan_down(self) -> None:
        self._pan(0, 1)

    def do_pan_left(self) -> None:
        self._pan(-1, 0)

    def do_pan_right(self) -> None:
        self._pan(1, 0)


def _ignore(event: events.Key | events.Paste) -> None:
    pass


def _same(one: AgentLocation, other: AgentLocation) -> bool:
    return (one.owner.id, one.host) == (other.owner.id, other.host) and (
        one.terminal == other.terminal or not one.has_pane
    )

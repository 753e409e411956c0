"""Opens the selected agent's terminal under the view."""

from collections.abc import Callable
from functools import partial

from textual import on, work

from deck.app.controllers.attach import TerminalController
from deck.app.controllers.inbox import InboxKeys
from deck.control.attach_target import AgentLocation, AttachKind, AttachTarget, find_attach_target
from deck.control.display import Program, TerminalBackend
from deck.control.mirror import Mirror
from deck.model.problems import UserError
from deck.widgets.actions import PANNING, bindings
from deck.widgets.messages import ClickedOutside
from deck.widgets.state import DeckState
from deck.widgets.terminal.pane import TerminalPane
from deck.widgets.textual_private import keep_keys_as_typed

USUAL_SHARE, LARGEST_SHARE, STEP = 0.6, 0.75, 0.1  # of the screen's height
FEWEST_ROWS, ROWS_ABOVE = 4, 3  # for the split, and for the view


class Split(TerminalController):
    """Unlike other controllers, it shows, as the container of its pane."""

    BINDINGS = bindings(
        "attach", "leave", "back", "quit", "zoom_split", "grow_split", "shrink_split", *PANNING
    )

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        keep_keys_as_typed()
        self.pane: TerminalPane | None = None
        self._location: AgentLocation | None = None
        self._target: AttachTarget | None = None  # None while it opens
        self._share: float | None = None  # once the user has chosen one
        self._rows = 0

    def on_mount(self) -> None:
        self.watch(self.main, "spare_rows", self._fit_height, init=False)
        self.watch(self.main, "terminal", self._tell_pane, init=False)
        self.main.query_one(InboxKeys).moved = self._follow

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "attach":
                return self.state.agent is not None
            case "leave":
                return self.pane is not None and self.pane.has_keys
            case "quit":
                return self._runs_an_engine
        return self.pane is not None

    def footer_label(self, action: str) -> str | None:
        if action == "attach" and (self.state.mock or self.state.hosts is None):
            return ""  # these agents have no terminal, and the key says so
        if action == "attach" and self.state.agent and not self.state.agent.root.subtree.alive:
            return ""  # the footer offers to resume it instead
        return "close" if action == "back" else None

    # Opening

    def action_attach(self) -> None:
        if (location := self.selected_location()) is None:
            return
        if self.pane and not self.pane.ended and self._location and _same(location, self._location):
            self._enter()
        else:
            self._close_then(partial(self._open, location))

    def _follow(self) -> None:
        """Shows the selected agent's pane. It starts and ends nothing, and leaves the keyboard to deck."""
        if self.pane is None or self._location is None:
            return
        location = self.selected_location()
        if location and _same(location, self._location):
            return
        runs_a_program = self._target and not self._target.pane and not self.pane.ended
        if location and location.has_pane and not runs_a_program:
            zoomed = self.main.split_zoomed
            self._close()
            self._open(location, following=True)
            self.main.split_zoomed = zoomed
        else:
            self.state.say(f"The split stays on {self._location.owner.label}.", "muted")

    def _open(self, location: AgentLocation, *, following: bool = False) -> None:
        self.pane, self._location = TerminalPane(self.state, location.owner.label), location
        self.mount(self.pane)
        self.display = self.main.split_open = True
        if not following:
            self._enter()  # before anything is found, so that no key meant for the agent acts on deck
        self._run_pane(self.pane, location, following=following)

    async def _pane_of(self, location: AgentLocation) -> AttachTarget:
        target = await find_attach_target(location)
        if not target.pane:
            raise UserError(f"{location.owner.label} has no pane to show")
        return target

    @work(group="pane")
    async def _run_pane(self, pane: TerminalPane, location: AgentLocation, *, following: bool) -> None:
        try:
            target = await (
                self._pane_of(location) if following else self.choose_target(location, in_split=True)
            )
        except (UserError, OSError) as error:
            target = None
            self.say_error(error)
        if target is None:
            self._close()
            return
        from deck.widgets.terminal.emulator import Emulator

        emulator, changed = Emulator(), pane.output_changed
        backend: TerminalBackend = (
            Mirror(emulator, changed, location.transport, target.pane)
            if target.pane
            else Program(emulator, changed, location.transport, target.argv)
        )
        self._target, pane.titles = target, target.titles
        if target.kind is AttachKind.SHELL:
            pane.label = ""  # a shell is no agent's terminal
        pane.show(backend, emulator)
        try:
            pane.ended = await backend.run()
        except (UserError, OSError) as error:
            pane.ended = str(error)
        # It keeps the keyboard, as whoever is still typing does not mean those keys for deck.
        pane.invalidate()

    # The keyboard

    @on(TerminalPane.Clicked)
    def _enter(self) -> None:
        self.main.terminal = self.pane

    def _tell_pane(self) -> None:
        if self.pane:
            self.pane.has_keys = self.main.terminal is self.pane

    def action_leave(self) -> None:
        self.main.terminal = None
        if self.pane and (self.pane.ended or self._target is None):
            self._close()

    @on(ClickedOutside)
    def _leave_unless_opening(self) -> None:
        """While it opens, the click may be part of the double click that opened it."""
        if self._target:
            self.action_leave()

    # Closing

    def action_back(self) -> None:
        self._close_then(lambda: None)

    def action_quit(self) -> None:
        self._close_then(self.app.exit)

    @property
    def _runs_an_engine(self) -> bool:
        return bool(
            self.pane and not self.pane.ended and self._target and self._target.kind is AttachKind.RESUME
        )

    def _close_then(self, step: Callable[[], None]) -> None:
        def close() -> None:
            self._close()
            step()

        if self._target and self._runs_an_engine:
            self.confirm_then(f"Closing the pane ends {self._target.titles[0]}.", close, yes="end it")
        else:
            close()

    def _close(self) -> None:
        main = self.main
        if main.terminal is self.pane:
            main.terminal = None
        self.workers.cancel_group(self, "pane")
        self.remove_children()
        self.pane = self._location = self._target = None
        self.display = main.split_open = main.split_zoomed = False

    # Size and scrolling

    @on(TerminalPane.SizeFound)
    def _fit_height(self) -> None:
        if self.pane is None:
            return
        main, height = self.main, self.app.size.height
        whole = self.pane.whole_height if self._target and self._target.pane else 0
        suits = self._share is None and 0 < whole <= height * LARGEST_SHARE
        wanted = whole if suits else round(height * (self._share or USUAL_SHARE))
        if main.split_zoomed and main.overlay is None:
            self._rows = main.spare_rows
        else:
            self._rows = max(min(wanted, main.spare_rows - ROWS_ABOVE), min(FEWEST_ROWS, main.spare_rows))
        self.styles.height = max(self._rows, 0)

    def action_zoom_split(self) -> None:
        self.main.split_zoomed = not self.main.split_zoomed
        if self.main.split_zoomed:
            self._enter()

    def action_grow_split(self, steps: int = 1) -> None:
        self._resize_to(self._rows + steps * max(round(self.app.size.height * STEP), 1))

    def action_shrink_split(self) -> None:
        self.action_grow_split(-1)

    def on_terminal_pane_dragged(self, message: TerminalPane.Dragged) -> None:
        self._resize_to(message.rows)

    def _resize_to(self, rows: int) -> None:
        self._share, self.main.split_zoomed = max(rows, FEWEST_ROWS) / self.app.size.height, False
        self._fit_height()

    def action_pan(self, across: int, down: int) -> None:
        """By half the pane."""
        if pane := self.pane:
            pane.pan(across * (pane.size.width // 2), down * (pane.size.height // 2))


def _same(one: AgentLocation, other: AgentLocation) -> bool:
    same_agent = (one.owner.id, one.host) == (other.owner.id, other.host)
    return same_agent and (one.terminal == other.terminal or not one.has_pane)

"""The main screen: its panels, which of them there is room for, and which has the keys."""

from collections.abc import Sequence
from importlib import import_module
from math import inf

from textual import events
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.dom import DOMNode
from textual.reactive import var
from textual.widget import Widget

from deck.app.screen import DeckScreen
from deck.widgets.actions import FOOTERS, offering_bindings
from deck.widgets.messages import ClickedOutside, Select
from deck.widgets.panel import Panel
from deck.widgets.panels.banners import ONE_LINE_FROM, HostsDown, LastRefusal, NeedsYou
from deck.widgets.panels.detail import Detail
from deck.widgets.panels.header import Header, Rule, Tabs
from deck.widgets.panels.ledger import LedgerPanel
from deck.widgets.panels.preview import Preview
from deck.widgets.panels.timeline import Timeline
from deck.widgets.state import WINDOWS, DeckState
from deck.widgets.view_table import VIEWS

PREVIEW_BESIDE_FROM = 116  # columns
PREVIEW_BELOW_FROM = 22  # rows
PROMPT_BELOW_FROM = 10  # rows, in the Inbox, which is of little use without the preview
LEDGER_BELOW_PREVIEW_FROM = 44  # rows
SHORT_LIST = 20  # families
CROWD = 3  # agents that ask at once
FEWEST_TREE_ROWS = 3  # above a prompt
FEWEST_REFUSAL_ROWS = 3  # fewer would have no room for its reason
WIDE_FROM = 56


class Stage(Horizontal):
    BLANK = True  # panels cover it, so there is nothing to render


class MainScreen(DeckScreen):
    BLANK = True
    AUTO_FOCUS = ""
    BINDINGS = offering_bindings()

    overlay: var[Panel | None] = var(None, init=False)  # shown in the view's place: a transcript, the help
    hits: var[Panel | None] = var(None, init=False)  # of a search, which stands in for the view
    in_ledger = var(False, init=False)  # the ledger has the movement keys
    terminal: var[Widget | None] = var(None, init=False)  # it has the whole keyboard, for an agent
    split_open = var(False, init=False)
    split_zoomed = var(False, init=False)  # the split takes the view's room too
    spare_rows = var(0, init=False, always_update=True)  # for the view and the split together

    def __init__(self, state: DeckState, controllers: Sequence[Widget]) -> None:
        super().__init__(state)
        self._controllers = controllers
        self.detail, self.ledger, self.timeline = Detail(state), LedgerPanel(state), Timeline(state)
        self.preview = Preview(state)
        self._header, self._tabs, self._rule = Header(state), Tabs(state), Rule(state)
        self._needs_you, self._hosts_down = NeedsYou(state), HostsDown(state)
        self._last_refusal = LastRefusal(state)
        self._views: dict[str, Panel] = {}
        self._staged = [self.view, self.preview]
        self._stage = Stage(*self._staged)

    def compose(self) -> ComposeResult:
        yield from (self._header, self._tabs, self._needs_you, self._last_refusal, self._rule, self._stage)
        yield from self._controllers  # the one that holds the split shows here
        yield from (self._hosts_down, self.ledger, self.timeline, self.footer)

    def on_mount(self) -> None:
        self.watch(self.state, "view", self._show_view, init=False)
        for name in ("overlay", "hits", "in_ledger", "terminal", "split_open", "split_zoomed"):
            self.watch(self, name, self._rearrange, init=False)
        self._rearrange()

    @property
    def view(self) -> Panel:
        if self.hits:
            return self.hits
        if (name := self.state.view) not in self._views:
            module, _, kind = VIEWS[name].panel.partition(":")
            self._views[name] = getattr(import_module(f"deck.widgets.views.{module}"), kind)(self.state)
        return self._views[name]

    @property
    def centre(self) -> Panel:
        return self.overlay or self.view

    @property
    def active_panel(self) -> Panel:
        return self.ledger if self.in_ledger else self.centre

    @property
    def shows_preview(self) -> bool:
        return bool(self._stage.display and self.preview.display) and self.is_current

    def toggle_overlay(self, panel: Panel) -> None:
        self.overlay = None if self.overlay is panel else panel
        self.in_ledger = False

    def show_agents(self) -> None:
        """Go to the Tree, from a view in which a new agent would have no row."""
        if self.state.view in ("inbox", "spend", "signals", "insights"):
            self.state.view = "tree"

    def _show_view(self) -> None:
        self.overlay, self.hits, self.in_ledger = None, None, False
        self._rearrange()

    def _rearrange(self) -> None:
        centre, active = self.centre, self.active_panel
        if centre not in self._staged:
            self._staged.append(centre)
            self._stage.mount(centre, before=self.preview)
        for panel in (*self._staged, self.ledger):
            panel.active = panel is active
        self.give_focus(self.terminal or active)
        self.footer.invalidate()

    # Actions and the mouse

    def action_takers(self) -> list[DOMNode]:
        return [self.active_panel, self.centre, *self._controllers, self, self.app]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """A dialog, a terminal or a text area that has the focus keeps its keys."""
        return action != "offer" or self.focused is self.active_panel

    async def action_offer(self, name: str) -> None:
        """Textual tries only the focused widget and its ancestors. This adds the view and controllers."""
        if not await self.run_named(name):
            raise SkipAction

    def offered_actions(self) -> tuple[str, ...]:
        return ("leave",) if self.terminal else (*FOOTERS[self._place], "help")

    @property
    def _place(self) -> str:
        if self.overlay:
            return "agent page" if self.overlay.FOLLOWS_SELECTION else "page"
        if self.state.view == "spend":
            return "spend"
        if not self.state.is_present:
            return "time"
        return "agents" if VIEWS[self.state.view].has_detail and not self.in_ledger else "activity"

    def on_select(self, message: Select) -> None:
        if message.clicked:
            self.in_ledger = False
        elif self.hits:  # it is from the view that they have just covered
            message.prevent_default()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self.terminal and not self.dialogs and not self.footer.region.contains_point(event.screen_offset):
            self.terminal.post_message(ClickedOutside())

    # Room

    @property
    def _wants_detail(self) -> bool:
        return self.overlay is None and VIEWS[self.state.view].has_detail

    @property
    def _shows_inbox(self) -> bool:
        return self.state.view == "inbox" and self.overlay is None

    def _preview_edge(self, width: int, height: int) -> str:
        """Which of the preview's edges meets the view. Empty if they do not share the stage."""
        if not self._wants_detail or not (self.hits or self.state.present.roots):
            return ""
        if width >= PREVIEW_BESIDE_FROM:
            return "left"
        fewest_rows = PROMPT_BELOW_FROM if self._shows_inbox else PREVIEW_BELOW_FROM
        has_room = height >= fewest_rows and not self.split_open and not self.in_ledger
        return "top" if has_room and VIEWS[self.state.view].is_list else ""

    def _most_rows_of_list(self) -> int | None:
        """The preview gets the rows that a short list leaves, and those that a prompt needs.

        Folds and filters must not move the edge.
        """
        if self.hits:
            return None
        roots, limits = self.state.present.roots, []
        if len(roots) <= SHORT_LIST:
            limits.append(sum(root.subtree.agents + 1 for root in roots) + 3)  # any may have a heading
        if self.preview.card.wanted_rows and not self._shows_inbox:
            limits.append(max(self._rows_above_prompt, FEWEST_TREE_ROWS))
        return min(limits, default=None)

    @property
    def _rows_above_prompt(self) -> int:
        return self.spare_rows - self.preview.card.wanted_rows - 1

    @property
    def _is_roomy(self) -> bool:
        """No page, search or split wants the rows of the panels around the view."""
        return not self.split_open and self.overlay is None and self.hits is None

    def share_room(self) -> None:
        width, height = self.app.size
        edge = self.preview.edge = self._preview_edge(width, height)
        self._stage.display = not self.split_zoomed or self.overlay is not None
        for panel in self._staged:
            shown = panel is self.centre or (bool(edge) and panel is self.preview)
            if panel.display != shown:
                panel.display = shown
                panel.invalidate()
        if self._stage.has_class("stacked") != (edge == "top"):
            self._stage.toggle_class("stacked")
        self.preview.styles.width = self._preview_columns(width) if edge == "left" else "1fr"
        is_crowded = edge == "top" and width >= ONE_LINE_FROM and len(self.state.inbox.needs_you) >= CROWD
        self._needs_you.is_compact = is_crowded or not self._is_roomy
        heights = self.wanted_heights(width, height)
        self.set_heights(heights)
        self.spare_rows = height - sum(heights.values())
        most_rows = self._most_rows_of_list() if edge == "top" else None
        if most_rows or self.view.styles.max_height:  # Textual lays out again even for None after None
            self.view.styles.max_height = most_rows
        if self._shows_inbox:
            self.view.styles.height = self._inbox_rows(width) if edge == "top" else "100%"

    def _preview_columns(self, width: int) -> int:
        return min(width // 2, 120) if self._shows_inbox else min(max(width * 3 // 8, 46), 100)

    def _inbox_rows(self, width: int) -> int:
        """Above the preview, the list gives up its rows to a prompt that needs them."""
        usual = self.view.wanted_height(width, self.spare_rows * 2 // 5)
        return max(min(usual, self._rows_above_prompt), 1)

    def wanted_heights(self, width: int, height: int) -> dict[Widget, int]:
        """As the screen shrinks, the panels that matter least leave first."""
        state, roomy = self.state, self._is_roomy
        is_inbox = self._shows_inbox  # it lists who needs you itself, and a prompt needs the room
        is_default = state.view == "tree" and not state.filter and state.sort == "start"
        has_tabs = height >= 12 and (width >= WIDE_FROM or not is_default or state.window != WINDOWS[0])
        has_events = bool(state.present.roots) or state.ledger.lines.time_until(inf) is not None
        has_ledger = has_events and roomy and height >= 22 and width >= WIDE_FROM
        if self._preview_edge(width, height) == "top" and height < LEDGER_BELOW_PREVIEW_FROM:
            has_ledger = False
        shows_events = state.view not in ("inbox", "spend")
        has_ledger = has_ledger and shows_events and state.view != "insights"  # which shows no selection
        ledger_rows = max(min(height // 5, 9), 4) if has_ledger else 0
        has_refusal = roomy and self._wants_detail and width < PREVIEW_BESIDE_FROM and height >= 16
        most_asking = max(height // (4 if self._needs_you.is_compact else 3), 2)
        asking_rows = 0 if is_inbox else self._needs_you.wanted_height(width, most_asking)
        refusal_rows = min(height * 2 // 5 - asking_rows, height // 4)  # whoever needs you comes first
        has_refusal = has_refusal and not is_inbox and refusal_rows >= FEWEST_REFUSAL_ROWS
        has_timeline = not state.live or (has_events and roomy and shows_events and height >= 14)
        return {
            self._header: 1,
            self._tabs: int(has_tabs),
            self._needs_you: asking_rows,
            self._rule: int(height >= 12),
            self._hosts_down: self._hosts_down.wanted_height(width, height // 6 if roomy else 1),
            self._last_refusal: self._last_refusal.wanted_height(width, refusal_rows) if has_refusal else 0,
            self.ledger: height // 2 if self.in_ledger else ledger_rows,
            self.timeline: int(has_timeline),
            **super().wanted_heights(width, height),
        }

"""The screen's panels, and which of them there is room for."""

from importlib import import_module
from math import inf
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widget import Widget

from deck.app.views import VIEWS, view_named
from deck.widgets.detail import Detail
from deck.widgets.footer import Footer
from deck.widgets.header import Header
from deck.widgets.hosts_down import HostsDown
from deck.widgets.last_refusal import LastRefusal
from deck.widgets.ledger import LedgerPanel
from deck.widgets.line import Line, rule
from deck.widgets.needs_you import NeedsYou
from deck.widgets.panel import Panel
from deck.widgets.state import DeckState
from deck.widgets.tabs import Tabs
from deck.widgets.timeline import Timeline

if TYPE_CHECKING:
    from deck.widgets.prompt import Prompt

DETAIL_BESIDE_FROM = 116
WIDE_FROM = 56


class Rule(Panel):
    def draw(self, width: int, height: int) -> list[Line]:
        return [rule(width)]


class Layout(Screen[None], inherit_bindings=False):
    DEFAULT_CSS = """
    Layout { overflow: hidden; }
    Layout > Panel { height: 1; }
    #stage { height: 1fr; }
    #stage > Panel { width: 1fr; height: 100%; }
    """
    AUTO_FOCUS = ""
    ALLOW_SELECT = False

    def __init__(self, state: DeckState, footer: Footer) -> None:
        super().__init__()
        self.state, self.footer = state, footer
        self.needs_you, self.last_refusal = NeedsYou(state), LastRefusal(state)
        self.detail, self.ledger, self.timeline = Detail(state), LedgerPanel(state), Timeline(state)
        self.overlay: Panel | None = None  # shown in the view's place: a transcript, the help
        self.split: Widget | None = None  # shown under the view, at its own height: a terminal
        self.split_zoomed = False  # it takes the view's room too
        self.prompt: Prompt | None = None  # shown in the footer's place
        self.in_ledger = False
        self._header, self._rule = Header(state), Rule(state)
        self._hosts_down = HostsDown(state)
        self._tabs = Tabs(state, [view.name for view in VIEWS])
        self._views: dict[str, Panel] = {}
        self._staged: list[Panel] = [self.view]
        self._stage = Horizontal(self.view, self.detail, id="stage")
        self._detail_width: int | str = ""
        self._heights: dict[Panel, int] = {}
        self._above = (self._header, self._tabs, self.needs_you, self._rule)
        self._below = (self._hosts_down, self.last_refusal, self.ledger, self.timeline, self.footer)

    def compose(self) -> ComposeResult:
        yield from (*self._above, self._stage, *self._below)

    @property
    def view(self) -> Panel:
        if (name := self.state.view) not in self._views:
            module, _, kind = view_named(name).panel.partition(":")
            self._views[name] = getattr(import_module(f"deck.widgets.{module}"), kind)(self.state)
        return self._views[name]

    @property
    def active(self) -> Panel:
        """The panel that has the movement keys."""
        return self.ledger if self.in_ledger else self.overlay or self.view

    def show_split(self, widget: Widget | None) -> None:
        if self.split:
            self.split.remove()
        self.split = widget
        if widget:
            self.mount(widget, after=self._stage)

    def share_room(self) -> None:
        """Panels leave by priority. A style is set only to change it, as that costs a layout."""
        width, height = self.app.size
        wants_detail = self.overlay is None and view_named(self.state.view).has_detail
        beside = wants_detail and width >= DETAIL_BESIDE_FROM
        self._set_stage(min(max(width * 3 // 10, 38), 64) if beside else 0)
        for panel, rows in self._wanted_heights(
            width, height, lacks_detail=wants_detail and not beside
        ).items():
            _show(panel, rows > 0)
            if rows and self._heights.get(panel, 1) != rows:
                panel.styles.height = self._heights[panel] = rows

    def _set_stage(self, detail_width: int) -> None:
        main = self.overlay or self.view
        if main is not self.detail and main not in self._staged:
            self._staged.append(main)
            self._stage.mount(main, before=self.detail)
        _show(self._stage, not self.split_zoomed)
        for panel in self._staged:
            _show(panel, panel is main)
        _show(self.detail, bool(detail_width) or main is self.detail)
        self.detail.border = "│" if detail_width else ""
        if self._detail_width != (wanted := detail_width or "1fr"):
            self.detail.styles.width = self._detail_width = wanted

    def _wanted_heights(self, width: int, height: int, *, lacks_detail: bool) -> dict[Panel, int]:
        state = self.state
        roomy = self.split is None and self.overlay is None
        changed = state.view != "tree" or bool(state.query) or state.sort != "start" or state.window != 86_400
        has_events = bool(state.present.roots) or state.ledger.lines.time_until(inf) is not None
        has_ledger = has_events and roomy and height >= 22 and width >= WIDE_FROM
        has_refusal = roomy and lacks_detail and height >= 16
        return {
            self._tabs: int(height >= 12 and (width >= WIDE_FROM or changed)),
            self.needs_you: self.needs_you.wanted_height(width, max(height // 3, 2)),
            self._rule: int(height >= 12),
            self._hosts_down: self._hosts_down.wanted_height(width, height // 6 if roomy else 1),
            self.last_refusal: self.last_refusal.wanted_height(width, height // 4) if has_refusal else 0,
            self.ledger: height // 2 if self.in_ledger else max(min(height // 5, 9), 4) * has_ledger,
            self.timeline: int(not state.live or (has_events and self.split is None and height >= 14)),
            self.footer: 0 if self.prompt else self.footer.wanted_height(width, max(height // 4, 1)),
        }

    def redraw(self) -> None:
        # The view goes first: with nothing selected yet, it chooses.
        for panel in (*self._staged, self.detail, *self._above, *self._below):
            panel.active = panel is self.active
            if panel.display and panel.is_mounted:
                panel.redraw()
        if self._dirty_widgets:
            self._on_timer_update()  # paint now: Textual would wait for two queues and its next tick


def _show(widget: Widget, shown: bool) -> None:
    if widget.display != shown:
        widget.display = shown

"""Choosing agents, views and panels."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from deck.app.controller import Controller
from deck.present.agent_filter import AgentFilter
from deck.widgets.actions import bindings
from deck.widgets.frames import SORTS
from deck.widgets.panel import Panel
from deck.widgets.panels.help import Help, Problems
from deck.widgets.view_table import VIEWS

if TYPE_CHECKING:
    from deck.widgets.reader.panel import Reader

NAMED_TABS_FROM = 78  # columns
HINT_IN_FULL_FROM = 60  # columns


class Navigation(Controller):
    BINDINGS = bindings(
        *("open", "detail", "filter", "sort", "focus", "back", "help", "problems"),
        "fleet_ledger",
        *(f"view_{name}" for name in VIEWS),
    )

    search_wanted: Callable[[str], None]  # set by the controller that searches

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        state, main = self.state, self.main
        match action:
            case "open":
                return state.agent is not None and main.overlay in (None, main.detail, main.preview)
            case "detail":
                return state.agent is not None
            case "filter":
                return main.overlay is None and bool(state.present.roots)
            case "back":
                return bool(main.overlay or main.in_ledger or state.filter or state.subtree)
        return True

    def footer_label(self, action: str) -> str | None:
        if action == "view_inbox":  # in a wider pane, its tab says so
            is_narrow = self.app.size.width < NAMED_TABS_FROM
            return "inbox" if is_narrow and self.state.inbox.items and self.state.view != "inbox" else ""
        return "transcript" if action == "open" else None

    # Panels

    @cached_property
    def _reader(self) -> "Reader":
        from deck.widgets.reader.panel import Reader

        return Reader(self.state)

    @cached_property
    def _help(self) -> Panel:
        return Help(self.state)

    @cached_property
    def _problems(self) -> Panel:
        return Problems(self.state)

    def action_view(self, name: str) -> None:
        self.state.view = name

    def action_open(self) -> None:
        self.main.toggle_overlay(self._reader)

    def read_at(self, t: float, needle: str) -> None:
        self.main.overlay = self._reader
        self._reader.open_at(t, needle)

    def action_detail(self) -> None:
        self.main.toggle_overlay(self.main.detail)

    def action_help(self) -> None:
        self.main.toggle_overlay(self._help)

    def action_problems(self) -> None:
        self.main.toggle_overlay(self._problems)

    def action_focus(self) -> None:
        self.main.in_ledger = not self.main.in_ledger

    def action_fleet_ledger(self) -> None:
        self.state.fleet_ledger = not self.state.fleet_ledger

    def action_back(self) -> None:
        if self.main.in_ledger:
            self.main.in_ledger = False
        elif self.main.overlay:
            self.main.overlay = None
        elif self.state.filter:
            self.state.filter = AgentFilter()
        else:
            self.state.subtree = None

    # Order and filter

    def action_sort(self) -> None:
        names = list(SORTS)
        self.state.sort = names[(names.index(self.state.sort) + 1) % len(names)]

    def action_filter(self) -> None:
        state = self.state
        before, selected = state.filter.text, state.selected

        def apply(text: str | None) -> None:
            """Each edit starts from the same selection, so that a slip of the finger does not lose it."""
            state.filter = AgentFilter(before if text is None else text)
            state.selected = selected if text is None else self._first_match(selected)

        def finish(text: str | None) -> None:
            apply(text)
            if text and state.roots and (mistake := state.filter.mistake_among(state.frame.agents())):
                state.say(mistake)

        placeholder = "words  status:blocked  project:  branch:  file:  host:  -not"
        actions = {"search": self._search_instead} if state.can_search and state.key_for("search") else {}
        where = " all history" if self.app.size.width >= HINT_IN_FULL_FROM else ""
        hint = f"{state.key_for('search')} search{where}" if actions else ""
        self.main.ask(
            "/", finish, text=before, placeholder=placeholder, edited=apply, actions=actions, hint=hint
        )

    def _search_instead(self, text: str) -> None:
        self.main.cancel_prompt()
        self.search_wanted(text)

    def _first_match(self, selected: str | None) -> str | None:
        """The selected agent if the filter keeps it, else the first match with no match below it."""
        state = self.state
        if state.kept is None or selected in state.kept or not state.roots:
            return selected
        agent = state.roots[0]
        while children := state.children_of(agent):
            agent = children[0]
        return agent.id

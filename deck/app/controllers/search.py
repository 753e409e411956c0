"""Searches all history as the user types, and opens what is found."""

import time
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual import work

from deck.app.controller import Controller
from deck.app.controllers.navigation import Navigation
from deck.model.problems import UserError
from deck.model.search import Findings
from deck.present.agent_filter import AgentFilter
from deck.present.search_query import SearchQuery, marked_phrases, parse_query, places_of, split_terms
from deck.present.search_results import SearchResults
from deck.widgets.actions import bindings
from deck.widgets.messages import RunAction
from deck.widgets.state import DeckState

if TYPE_CHECKING:
    from deck.widgets.panels.search_hits import SearchHits

MOST_AGENTS, MOST_HITS = 1000, 3
KEEP_OLD_HITS = 0.15  # seconds for which they stand in for the new, so that typing does not flicker


class Searches(Controller):
    BINDINGS = bindings("search", "filter", "open", "back")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._before: tuple[str, str | None] = "", None  # the view and the selection
        self._filter = AgentFilter()

    @cached_property
    def _hits(self) -> "SearchHits":
        from deck.widgets.panels.search_hits import SearchHits

        return SearchHits(self.state)

    def on_mount(self) -> None:
        self.main.query_one(Navigation).search_wanted = self.open_search
        self.watch(self.main, "hits", self._end_if_closed, init=False)
        self.watch(self.state, "revision", self._filter_again, init=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        main = self.main
        if action == "search":
            return self.state.can_search
        if main.hits is None or main.in_ledger:
            return False
        if action == "open":
            return main.overlay in (None, main.preview) and self._hits.chosen is not None
        return main.overlay is None

    def footer_label(self, action: str) -> str | None:
        if action == "search":
            return "" if self.main.hits or self.main.overlay else None
        return {"filter": "edit", "open": "transcript"}.get(action)

    def before_frame(self) -> None:
        """Another key may choose an agent that is no hit, as `n` does."""
        if self.main.hits and self.state.selected != self.state.hit_agent:
            self.main.hits = None
            self.main.cancel_prompt()

    def action_search(self) -> None:
        self.open_search(self.state.filter.text if self.main.hits is None else "")

    action_filter = action_search

    def open_search(self, text: str) -> None:
        """With no text it shows the last search, which typing replaces."""
        state, main, hits = self.state, self.main, self._hits
        is_left_over = main.hits is None and not text
        if main.hits is None:
            self._before, state.view = (state.view, state.selected), "tree"
            state.seek(None)
            main.hits = hits
            hits.show([])
            self._search(text or hits.text)
        main.overlay = None
        main.ask(
            "search",
            self._typed,
            text=hits.text,
            selected=is_left_over,
            placeholder="any text, in all history",
            edited=self._search,
            hint=self._hint(),
            actions={
                "up": lambda text: hits.action_up(),
                "down": lambda text: hits.action_down(),
                "page_up": lambda text: hits.action_page_up(),
                "page_down": lambda text: hits.action_page_down(),
                "resume": lambda text: self._resume(),
            },
        )

    def _hint(self) -> str:
        key_for = self.state.key_for
        return f"{key_for('up')}{key_for('down')} choose   enter read   {key_for('resume')} resume"

    def _typed(self, text: str | None) -> None:
        if self.main.hits is None:
            return
        if not self._hits.text.strip():
            self.action_back()
        elif text is not None:
            self.action_open()

    def _resume(self) -> None:
        self._hits.is_held = True
        self.main.cancel_prompt()
        self.post_message(RunAction("resume"))

    def action_open(self) -> None:
        hits = self._hits
        if hits.chosen and (hit := hits.chosen.hit):
            hits.is_held = True
            needle = next((phrase for phrase in hits.phrases if places_of([phrase], hit.snippet)), "")
            self.main.query_one(Navigation).read_at(hit.t, needle)

    def action_back(self) -> None:
        view, self.state.selected = self._before
        self.state.view = view

    def _end_if_closed(self) -> None:
        if self.main.hits is None:
            self._stop(is_typed=False)
            if self.state.selected != self.state.hit_agent:
                self.state.hit_agent = None

    def _stop(self, *, is_typed: bool) -> None:
        self.workers.cancel_group(self, "search")
        for connection in self.state.hosts.connections.values() if self.state.hosts else ():
            connection.rpc.end_search(is_typed=is_typed)

    def _search(self, text: str) -> None:
        hits = self._hits
        hits.text, hits.mistake = text, ""
        try:
            query = parse_query(split_terms(text), self.state.now())
            self._filter = AgentFilter(query.fleet_filter)
            hits.mistake = self._filter.mistake
        except UserError as error:
            hits.mistake = str(error)
        if hits.mistake or not query:
            self._stop(is_typed=True)
            hits.begin(None)
            hits.show([])
            return
        if self._filter:  # only the fleet can tell, and so it must hold every agent
            self.state.window = inf
        hits.invalidate()
        if self.state.mock_search:
            self._show_mock(query, self.state.mock_search(query.terms))
        else:
            self._run(query)

    def _show_mock(self, query: SearchQuery, findings: Findings) -> None:
        results = SearchResults([])
        results.keep([match for match in findings.matches if query.covers(match.host)], MOST_AGENTS)
        self._hits.begin(results, marked_phrases(query.terms))
        self.state.schedule.in_next_frame(self._show)

    @work(group="search", exclusive=True)
    async def _run(self, query: SearchQuery) -> None:
        from deck.hosts.search import search_hosts

        assert self.state.hosts
        connections = [one for one in self.state.hosts.connections.values() if query.covers(one.host)]
        results, began = SearchResults(one.host for one in connections), time.monotonic()

        def changed() -> None:
            if self._hits.results is not results:
                if not results.matches and results.waiting and time.monotonic() < began + KEEP_OLD_HITS:
                    return
                self._hits.begin(results, marked_phrases(query.terms))
            self.state.schedule.in_next_frame(self._show)

        terms = replace(query.terms, most_agents=MOST_AGENTS, most_hits=MOST_HITS)
        timer = self.set_timer(KEEP_OLD_HITS + 0.01, changed)
        try:
            await search_hosts(connections, terms, results, changed=changed, is_typed=True)
        finally:
            timer.stop()
        changed()

    def _filter_again(self) -> None:
        if self._filter:
            self.state.schedule.in_next_frame(self._show)

    def _show(self) -> None:
        if self.main.hits and (results := self._hits.results):
            ranked, find = results.ranked, self.state.present.get
            if self._filter:
                ranked = [one for one in ranked if (agent := find(one.agent)) and self._filter.matches(agent)]
            self._hits.show(ranked)

"""Choosing agents, views and panels."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from deck.app.feature import Feature
from deck.app.views import VIEWS
from deck.model.agent import Agent
from deck.present.query import Query
from deck.widgets.panel import Panel
from deck.widgets.state import SORTS

if TYPE_CHECKING:
    from deck.widgets.reader import Reader


class Navigation(Feature):
    hint_open = "transcript"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("do_view_") and any(view.name == name[8:] for view in VIEWS):
            return partial(self._show_view, name[8:])
        raise AttributeError(name)

    def _show_view(self, name: str) -> None:
        self.state.view, self.panels.overlay, self.panels.in_ledger = name, None, False

    def toggle(self, overlay: Panel) -> None:
        self.panels.overlay = None if self.panels.overlay is overlay else overlay
        self.panels.in_ledger = False

    def do_select(self, agent_id: str) -> None:
        self.state.selected, self.panels.in_ledger = agent_id, False

    def _needing(self) -> list[Agent]:
        return (self.state.frame if self.state.span else self.state.present).needs_you

    def can_next(self) -> bool:
        return bool(self._needing())

    can_previous = can_next

    def do_next(self, step: int = 1) -> None:
        state, needing = self.state, self._needing()
        ids = [agent.id for agent in needing]
        here = ids.index(state.selected) if state.selected in ids else -1 if step > 0 else 0
        place = (here + step) % len(ids)
        self.do_select(ids[place])
        if not state.span:
            state.playhead.seek(None)
        if state.query and state.selected not in state.query.kept([needing[place].root]):
            state.query = Query()
        if not self._reading and self.panels.overlay is not self.panels.detail:
            self.panels.overlay = None  # it would hide the move

    def do_previous(self) -> None:
        self.do_next(-1)

    @cached_property
    def _reader(self) -> "Reader":
        from deck.widgets.reader import Reader

        return Reader(self.state)

    @property
    def _reading(self) -> bool:
        return "_reader" in vars(self) and self.panels.overlay is self._reader

    def can_open(self) -> bool:
        return self.state.agent is not None and self.panels.overlay in (None, self.panels.detail)

    def do_open(self) -> None:
        self.toggle(self._reader)

    @property
    def hint_detail(self) -> str:
        return "" if self.panels.overlay is self.panels.detail else "details"

    def can_detail(self) -> bool:
        return self.state.agent is not None

    def do_detail(self) -> None:
        self.toggle(self.panels.detail)

    def do_focus(self, panel: str = "") -> None:
        self.panels.in_ledger = panel == "ledger" or not self.panels.in_ledger

    def can_back(self) -> bool:
        return bool(self.panels.overlay or self.panels.in_ledger or self.state.query or self.state.subtree)

    def do_back(self) -> None:
        if self.panels.in_ledger:
            self.panels.in_ledger = False
        elif self._reading and self._reader.needle:
            self._reader.search("")
        elif self.panels.overlay:
            self.panels.overlay = None
        elif self.state.query:
            self.state.query = Query()
        else:
            self.state.narrow_to(None)

    def do_sort(self) -> None:
        names = list(SORTS)
        self.state.sort = names[(names.index(self.state.sort) + 1) % len(names)]

    @property
    def hint_filter(self) -> str:
        return "search" if self._reading else "filter"

    def can_filter(self) -> bool:
        return self._reading or (self.panels.overlay is None and bool(self.state.present.roots))

    def do_filter(self) -> None:
        if self._reading:
            self.ask("search", lambda text: self._reader.search(text or ""))
            return
        before, selected = self.state.query.text, self.state.selected

        def apply(text: str | None) -> None:
            """Each edit starts from the same selection, so that a slip of the finger does not lose it."""
            self.state.query = Query(before if text is None else text)
            self.state.select(selected if text is None else self._first_match(selected))

        self.ask("/", apply, before, "words  status:blocked  engine:  host:  model:  -not", apply)

    def _first_match(self, selected: str | None) -> str | None:
        """The selected agent if the filter keeps it, else the first match that leads to no other."""
        state = self.state
        state.refresh()
        if state.kept is None or selected in state.kept or not state.roots:
            return selected
        agent = state.roots[0]
        while children := state.children(agent):
            agent = children[0]
        return agent.id

    def ask(
        self,
        label: str,
        done: Callable[[str | None], None],
        text: str = "",
        hint: str = "",
        edited: Callable[[str], None] = lambda text: None,
    ) -> None:
        """Take a line of typing. `done` gets None if it is abandoned."""
        from deck.widgets.prompt import Prompt

        def finish(answer: str | None) -> None:
            if self.panels.prompt is prompt:
                self.panels.prompt = None
                prompt.display = False
                self.panels.set_focus(None)
                prompt.remove()
                done(answer)
                self.app.draw()

        prompt = self.panels.prompt = Prompt(label, text, hint, finish, edited)
        self.panels.mount(prompt)

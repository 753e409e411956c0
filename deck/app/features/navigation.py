"""Choosing agents, views and panels."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from deck.app.feature import Feature
from deck.app.views import VIEWS
from deck.model.agent import Agent
from deck.model.query import Query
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
        self.panels.overlay, self.panels.in_ledger = (
            None if self.panels.overlay is overlay else overlay,
            False,
        )

    def do_select(self, agent_id: str) -> None:
        self.state.selected, self.panels.in_ledger = agent_id, False

    def _needing(self) -> list[Agent]:
        return (self.state.frame if self.state.span else self.state.present).needs_you

    def can_next(self) -> bool:
        return bool(self._needing())

    can_previous = can_next

    def do_next(self, step: int = 1) -> None:
        state, ids = self.state, [agent.id for agent in self._needing()]
        here = ids.index(state.selected) if state.selected in ids else -1 if step > 0 else 0
        self.do_select(ids[(here + step) % len(ids)])
        if not state.span:
            state.playhead.seek(None)
        if state.kept is not None and state.selected not in state.kept:
            state.query = Query()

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
        before = self.state.query.text
        hint = "words  status:blocked  engine:  host:  model:  -not"
        self.ask("/", lambda text: self._filter(before if text is None else text), before, hint, self._filter)

    def _filter(self, text: str) -> None:
        self.state.query = Query(text)
        self.state.changed()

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

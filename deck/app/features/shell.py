"""The app's own affairs: help, the palette, themes and leaving."""

from functools import cached_property

from deck.app.feature import Feature
from deck.app.features.navigation import Navigation
from deck.widgets.palette import THEMES, Palette
from deck.widgets.panel import Panel


class Shell(Feature):
    @cached_property
    def _help(self) -> Panel:
        from deck.widgets.help import Help

        return Help(self.state, self.app.keymap.sheet())

    @cached_property
    def _problems(self) -> Panel:
        from deck.widgets.problems import Problems

        return Problems(self.state)

    def do_help(self) -> None:
        self.app.feature(Navigation).toggle(self._help)

    def do_problems(self) -> None:
        self.app.feature(Navigation).toggle(self._problems)

    def do_palette(self) -> None:
        from deck.app.palette import open_palette

        open_palette(self.app)

    def can_theme(self) -> bool:
        return self.state.palette.colour

    def do_theme(self) -> None:
        now = self.state.palette
        self.app.use_palette(Palette(THEMES[THEMES.index(now.name) - 2], ascii_only=now.ascii_only))

    def do_suspend(self) -> None:
        self.app.action_suspend_process()

    def do_quit(self) -> None:
        self.app.exit()

from collections.abc import Callable
from functools import cached_property

from deck.app.main_screen import MainScreen
from deck.widgets.panel import StateWidget


class Controller(StateWidget):
    """One part of what the app does, as a hidden widget of the main screen.

    It has Textual's workers, watchers and actions. The screen offers it the keys in its BINDINGS.
    """

    @cached_property
    def main(self) -> MainScreen:
        return self.query_ancestor(MainScreen)

    def confirm_then(self, question: str, step: Callable[[], object], *, yes: str) -> None:
        """Take the step if the user presses `y`, which is labelled `yes`."""
        answer = self.main.confirm(question, {"y": yes})

        async def wait() -> None:
            if await answer:
                step()

        self.run_worker(wait())

    def on_mount(self) -> None:
        self.watch(self.state, "tick", self.before_frame, init=False)
        self.state.changed()

    def before_frame(self) -> None:
        """The state has caught up, and panels are about to draw. It is called often, so it must be cheap."""

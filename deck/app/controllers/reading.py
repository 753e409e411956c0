"""Opens and scrolls what shows an agent's work: the preview and the review."""

from deck.app.controller import Controller
from deck.widgets.actions import bindings
from deck.widgets.panel import ScrollPanel
from deck.widgets.view_table import VIEWS


class Reading(Controller):
    BINDINGS = bindings("preview", "next_part", "previous_part", "left", "right")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        main = self.main
        match action:
            case "next_part" | "previous_part":
                return main.preview.display
            case "left" | "right":
                return main.overlay is main.preview
        return self.state.agent is not None

    def footer_label(self, action: str) -> str | None:
        if action == "right":
            return "next agent"
        is_missing = not self.main.preview.display and self.main.overlay is None
        return None if is_missing and VIEWS[self.state.view].is_list else ""

    def action_preview(self) -> None:
        self.main.toggle_overlay(self.main.preview)

    def action_next_part(self) -> None:
        self.main.preview.action_page_down()
        self.main.preview.invalidate()

    def action_previous_part(self) -> None:
        self.main.preview.action_page_up()
        self.main.preview.invalidate()

    def action_right(self) -> None:
        self._move_in_view(1)

    def action_left(self) -> None:
        self._move_in_view(-1)

    def _move_in_view(self, lines: int) -> None:
        """The view that the preview covers still decides which agent comes next."""
        if isinstance(view := self.main.view, ScrollPanel):
            view.prepare()
            view.move(lines)

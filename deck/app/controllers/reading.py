"""Opens and scrolls what shows an agent's work: the preview and the review."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from deck.app.controller import Controller
from deck.app.controllers.drive import Drive
from deck.present.review.remarks import remarks_prompt
from deck.widgets.actions import bindings
from deck.widgets.panel import ScrollPanel
from deck.widgets.view_table import VIEWS

if TYPE_CHECKING:
    from deck.widgets.review.panel import Review


class Reading(Controller):
    BINDINGS = bindings(
        *("preview", "next_part", "previous_part", "left", "right"),
        *("review", "review_unseen", "review_checkout", "send_remarks"),
    )

    mock_offer: Callable[..., None] | None = None  # the demo's stand-in for `Drive.offer_to_send`

    @cached_property
    def _review(self) -> "Review":
        from deck.widgets.review.panel import Review

        return Review(self.state)

    @property
    def _is_reviewing(self) -> bool:
        return self.main.overlay is not None and self.main.overlay is vars(self).get("_review")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        main = self.main
        match action:
            case "next_part" | "previous_part":
                return main.preview.display
            case "left" | "right":
                return main.overlay is main.preview
            case "send_remarks":
                return self._is_reviewing and bool(self._review.remarks)
        return self.state.agent is not None

    def footer_label(self, action: str) -> str | None:
        main, agent = self.main, self.state.agent
        match action:
            case "right":
                return "agent"
            case "send_remarks":
                return "send remarks"
            case "review" if agent and not self._is_reviewing:
                return None if any(one.state.work.changes for one in agent.walk()) else ""
            case "preview" if main.overlay is None and not main.preview.display:
                return None if VIEWS[self.state.view].is_list else ""
        return ""

    # The review

    def action_review(self) -> None:
        self.main.toggle_overlay(self._review)
        if self._is_reviewing:
            self._review.begin()

    def action_review_unseen(self) -> None:
        self.action_review()
        self._review.action_review_unseen()

    def action_review_checkout(self) -> None:
        self.action_review()
        self._review.action_review_checkout()

    def action_send_remarks(self) -> None:
        review = self._review
        sent = partial(review.remove_remarks, self.state.selected or "", review.remarks)
        offer = self.mock_offer or self.main.query_one(Drive).offer_to_send
        offer(remarks_prompt(review.remarks), name=review.show_remarks(), sent=sent)

    # The preview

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

"""The row of pages at the top of a view."""

from collections.abc import Iterable

from deck.widgets.kit.line import Line, Span, first_that_fits


def page_tabs(pages: Iterable[str], current: str, width: int) -> Line:
    """A click on a name calls the view's `action_page`."""
    tabs = [
        Span(f" {name} ", "key reverse" if name == current else "muted", ("page", name)) for name in pages
    ]
    back, on = Span(" ←", "key", "left"), Span("→", "key", "right")
    return first_that_fits(([back, *tabs, on], [back, Span(f" {current} ", "title"), on]), width)

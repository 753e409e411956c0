import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING

from textual import events

from deck.widgets.confirm import Confirm

if TYPE_CHECKING:
    from deck.app.app import DeckApp


def confirm(app: "DeckApp", question: str, choices: Mapping[str, str]) -> "asyncio.Future[str]":
    """Takes the keyboard at once. The answer is one of the keys in `choices`, or empty for no."""
    answer: asyncio.Future[str] = asyncio.get_running_loop().create_future()
    panel = Confirm(app.state, question, choices, app.size.width)

    def take(event: events.Key | events.Paste) -> None:
        key = event.key if isinstance(event, events.Key) else ""
        if key in (*choices, "n", "escape", "ctrl+c", "ctrl+right_square_bracket") and not answer.done():
            app.grabs.remove(take)
            answer.set_result(key if key in choices else "")

    def clear(_: object) -> None:
        if take in app.grabs:
            app.grabs.remove(take)
        panel.remove()
        app.state.changed()

    answer.add_done_callback(clear)
    app.grabs.append(take)
    app.panels.mount(panel, before=app.panels.footer)
    return answer

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deck.app.app import DeckApp


class Feature:
    """One part of the app's behaviour. As in a panel, `do_NAME` takes an action unless `can_NAME` says no."""

    def __init__(self, app: "DeckApp") -> None:
        self.app, self.state, self.panels = app, app.state, app.panels

    async def run(self) -> None:
        """Starts with the app, and is cancelled when it ends."""

    def before_drawing(self) -> None:
        """The state's frames are up to date. It is called often, so it must be cheap."""

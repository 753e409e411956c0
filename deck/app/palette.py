"""The command palette: every action that can be taken now."""

from functools import partial
from typing import TYPE_CHECKING

from textual.command import CommandList, CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

if TYPE_CHECKING:
    from deck.app.app import DeckApp


class ActionPalette(CommandPalette):
    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Textual's list raises an error if it is paged while it is empty or has no room."""
        commands = self.query_one(CommandList)
        is_paging = parameters in (("page_up",), ("page_down",))
        return not is_paging or bool(commands.option_count and commands.scrollable_content_region)


def open_palette(app: "DeckApp") -> None:
    keymap = app.keymap
    choices = {
        f"{action.help}  ({' '.join(keymap.keys_for(name)) or 'no key'})": partial(app.act, name)
        for name, action in keymap.actions.items()
        if name != "palette" and app.handler_for(name)
    }

    class Actions(Provider):
        async def discover(self) -> Hits:
            for text, act in choices.items():
                yield DiscoveryHit(Content(text), act, text)

        async def search(self, query: str) -> Hits:
            matcher = self.matcher(query)
            for text, act in choices.items():
                if score := matcher.match(text):
                    yield Hit(score, Content(text), act, text)

    app.push_screen(ActionPalette([Actions], placeholder="Search for an action"))

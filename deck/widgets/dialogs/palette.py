"""The command palette."""

from collections.abc import Callable, Mapping

from textual.command import CommandList, CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.content import Content


class ActionPalette(CommandPalette):
    def __init__(self, commands: Mapping[str, Callable[[], object]]) -> None:
        """`commands` are by the text that is shown and searched."""

        class Actions(Provider):
            async def discover(self) -> Hits:
                for text, command in commands.items():
                    yield DiscoveryHit(Content(text), command, text)

            async def search(self, query: str) -> Hits:
                matcher = self.matcher(query)
                for text, command in commands.items():
                    if score := matcher.match(text):
                        begins_with_it = text.casefold().startswith(query.casefold())
                        yield Hit(score * (2 if begins_with_it else 1), Content(text), command, text)

        super().__init__([Actions], placeholder="Search for an action")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Textual's list raises an error if it is paged while it is empty or has no room."""
        commands = self.query_one(CommandList)
        is_paging = parameters in (("page_up",), ("page_down",))
        return not is_paging or bool(commands.option_count and commands.scrollable_content_region)

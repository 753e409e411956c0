"""Kilo's screen is OpenCode's, under another title."""

from deck.sources.live.terminal import InputBox, Screen
from deck.sources.opencode.live.terminal import OpenCodeTerminal

_STATUS_ICONS = "◔⚠✓💭🔶✅ "  # one of which may come first, if `title_icon` is set


class KiloTerminal(OpenCodeTerminal):
    title_prefix = "Kilo CLI | "
    ellipsis = "..."

    def input_box(self, screen: Screen) -> InputBox:
        return super().input_box(screen._replace(title=screen.title.lstrip(_STATUS_ICONS)))

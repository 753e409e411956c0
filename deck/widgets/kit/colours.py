"""What each look is, in each theme. Colour only reinforces: glyphs and words carry the meaning."""

import os
from operator import attrgetter

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.cache import LRUCache
from textual.strip import Strip
from textual.theme import Theme

from deck.widgets.kit.line import Line, fit

#                          dark       light      terminal
_COLOURS = {
    "paper":             ("#14171c", "#fbfbf9", "default"),
    "ink":               ("#dde1e7", "#1c2026", "default"),
    "muted":             ("#a9b1be", "#474e59", "default"),
    "faint":             ("#8f98a7", "#5d6673", "dim"),
    "line":              ("#39404b", "#cfd3d9", "dim"),
    "band":              ("#1f242c", "#eceef0", "default"),
    "highlight":         ("#212f47", "#dbe7f8", "default"),
    "added":             ("#16281f", "#e9f9ec", "default"),
    "removed":           ("#301b20", "#fff0ee", "default"),
    "added_word":        ("#1f5130", "#aeebbd", "default underline"),
    "removed_word":      ("#6e2a31", "#ffc4c0", "default underline"),
    "blue":              ("#74b0f4", "#1a58ab", "cyan"),
    "green":             ("#73cf8b", "#166d30", "green"),
    "amber":             ("#f5bd4f", "#8a5100", "yellow"),
    "red":               ("#f7767d", "#b5222a", "red"),
    "violet":            ("#c19bf5", "#6d3dba", "magenta"),
    "teal":              ("#62c9c9", "#0c686c", "cyan"),
}  # fmt: skip
_LOOKS = {
    "muted": "{muted}", "faint": "{faint}", "rule": "{line}", "accent": "{blue}", "key": "bold {blue}",
    "title": "bold", "band": "on {band}", "selected": "on {highlight}", "signal": "{violet}",
    "model": "{teal}", "good": "{green}", "warning": "{amber}", "bad": "{red}", "refusal": "bold {red}",
    "match": "reverse {amber}", "live": "bold reverse {green}", "past": "bold reverse {amber}",
    "mock": "bold reverse {violet}", "alarm": "bold reverse {red}",
    "pending": "{muted}", "running": "{green}", "waiting": "{blue}", "blocked": "bold {amber}",
    "idle": "{ink}", "done": "{muted}", "failed": "bold {red}", "stopped": "{muted}", "dead": "{red}",
    "unknown": "{muted}", "plain": "not bold",
    "added": "on {added}", "removed": "on {removed}",
    "added_word": "bold {ink} on {added_word}", "removed_word": "bold {ink} on {removed_word}",
}  # fmt: skip
THEMES = ("dark", "light", "terminal")

_PLAIN = {
    ".": "·┄┈⋯∙▁░", "*": "•●◆◉✦", "o": "○◇◦", "w": "◌", "!": "▲⚠", "A": "⚑", "+": "✓", "x": "✗×", "X": "⊘",
    "D": "†", "#": "■▆▇█▚▒▓", ">": "▸▶›⇢→»▷↳", "<": "◂◀‹⇠←«◁", "^": "△↑", "v": "▾▽▼↓", "~": "…≈", "_": "␣▂",
    "=": "▅━═▔", ":": "┊┆╎", "-": "−▃▄─╌╍–—", "|": "│┃║▏▌▐├", "`": "└┗╰", "@": "✉↻", "'": "╷‘’",
    '"': "“”",
}  # fmt: skip
_ASCII = {ord(glyph): plain for plain, glyphs in _PLAIN.items() for glyph in glyphs}


def to_ascii(text: str) -> str:
    """Keeps every character's width, so that columns stay in line."""
    if (text := text.translate(_ASCII)).isascii():
        return text
    return "".join(c if c.isascii() else _stand_in(c) for c in text)


def _stand_in(character: str) -> str:
    if "\u2500" <= character <= "\u257f":
        return "+"
    if "\u2800" <= character <= "\u28ff":
        return " " if character == "\u2800" else "."
    return "?" * cell_len(character)


MOST_STRIPS = 400

_appearance = attrgetter("text", "look")


class ColourScheme:
    def __init__(self, name: str, *, colour: bool = True, ascii_only: bool = False) -> None:
        self.name, self.colour, self.ascii_only = name, colour, ascii_only
        self._colours = {role: choices[THEMES.index(name)] for role, choices in _COLOURS.items()}
        self._strips: LRUCache[tuple[object, ...], Strip] = LRUCache(MOST_STRIPS)
        self._styles: dict[str, Style] = {}

    def style(self, look: str) -> Style:
        if look not in self._styles:
            names, terminal = look.split(), self.name == "terminal"
            parts = ["{ink} on {paper}", *(_LOOKS.get(name, name) for name in names)]
            if terminal and "selected" in names:  # the terminal's own colours have no tint to spare
                parts.append("not reverse bold underline" if "match" in names else "reverse not dim {ink}")
            style = Style.combine([Style.parse(part.format_map(self._colours)) for part in parts])
            self._styles[look] = style if self.colour else style.without_color
        return self._styles[look]

    def strip(self, line: Line, width: int) -> Strip:
        """Cached, since lines come back as a list scrolls or the cursor returns."""
        if (strip := self._strips.get(key := (width, *map(_appearance, line)))) is None:
            strip = self._strips[key] = self._new_strip(line, width)
        return strip

    def _new_strip(self, line: Line, width: int) -> Strip:
        segments: list[Segment] = []
        for span in fit(line, width):
            if not span.text:
                continue
            text, style = span.text, self.style(span.look)
            # Joined runs mean fewer colour codes on the way to the terminal.
            run = segments.pop().text if segments and segments[-1].style is style else ""
            segments.append(Segment(run + (to_ascii(text) if self.ascii_only else text), style))
        return Strip(segments, width)

    def theme(self) -> Theme:
        """For Textual's own widgets."""
        if self.name == "terminal":
            from textual.theme import BUILTIN_THEMES

            return BUILTIN_THEMES["ansi-dark"]
        c = self._colours
        return Theme(
            f"deck-{self.name}", c["blue"], c["teal"], c["amber"], c["red"], c["green"], c["violet"],
            foreground=c["ink"], background=c["paper"], surface=c["band"], panel=c["band"],
            dark=self.name == "dark",
        )  # fmt: skip


def choose_colours(theme: str, *, ascii_only: bool) -> ColourScheme:
    """Sixteen colours cannot hold the dark and light themes, so there the terminal's own are used."""
    colour = not os.environ.get("NO_COLOR")
    if theme == "auto":
        many = "256" in os.environ.get("TERM", "") or bool(os.environ.get("COLORTERM"))
        light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
        theme = ("light" if light else "dark") if many else "terminal"
    return ColourScheme(theme if colour else "terminal", colour=colour, ascii_only=ascii_only)

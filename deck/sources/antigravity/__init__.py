"""Antigravity: its command line, `agy`, and its editor."""

from deck.sources.footprint import Footprint

FOOTPRINTS = {
    "antigravity": Footprint(
        roots=("~/.gemini/antigravity-cli", "~/.gemini/antigravity", "~/.gemini/antigravity-ide"),
        programs=("agy",),
    )
}

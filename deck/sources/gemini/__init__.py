"""Gemini CLI."""

from deck.sources.footprint import Footprint

FOOTPRINTS = {
    "gemini": Footprint(
        # The last is the macOS sandbox's.
        roots=("$GEMINI_CLI_HOME/.gemini", "~/.gemini", "~/.cache/.gemini"),
        programs=("gemini", "gemini.js"),
    )
}

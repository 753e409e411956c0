"""Gemini CLI."""

from deck.sources.footprint import Footprint

FOOTPRINTS = {
    "gemini": Footprint(
        roots=(
            "$GEMINI_CLI_HOME/.gemini",
            "~/.gemini",
            "~/.cache/.gemini",
        ),  # the last is the macOS sandbox's
        programs=("gemini", "gemini.js"),
    )
}

"""GitHub Copilot CLI."""

from deck.sources.footprint import Footprint

FOOTPRINTS = {
    "copilot": Footprint(
        # Older releases followed the XDG variables.
        roots=("$COPILOT_HOME", "~/.copilot", "$XDG_STATE_HOME/.copilot", "$XDG_CONFIG_HOME/.copilot"),
        programs=("copilot",),
    )
}

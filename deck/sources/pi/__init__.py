"""pi, and omp (oh-my-pi), which grew from it and shares its record format."""

from deck.sources.footprint import Footprint

AGENT_FOLDER, SESSION_FOLDER = "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"  # both engines obey them

FOOTPRINTS = {
    "pi": Footprint(roots=("~/.pi", f"${AGENT_FOLDER}", f"${SESSION_FOLDER}"), programs=("pi",)),
    "omp": Footprint(
        roots=(
            "~/.omp",
            f"${AGENT_FOLDER}",
            "~/$PI_CONFIG_DIR",
            "$XDG_DATA_HOME/omp",
            "~/.local/share/omp",
            "$XDG_STATE_HOME/omp",  # where its terminals' notes go
            f"${SESSION_FOLDER}",
        ),
        programs=("omp",),
    ),
}

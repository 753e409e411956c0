"""Cline's command line, from version 3."""

from deck.sources.footprint import Footprint

FOOTPRINTS = {
    "cline": Footprint(
        roots=(
            "$CLINE_SESSION_DATA_DIR", "$CLINE_DATA_DIR/sessions", "$CLINE_DIR/data/sessions",
            "~/.cline/data/sessions",
        ),
        programs=("cline", ".cline"),
    )
}  # fmt: skip

"""Kilo CLI, a fork of OpenCode 1. This package holds only what differs."""

from deck.sources.footprint import Footprint

FOOTPRINTS = {
    "kilo": Footprint(
        roots=("$XDG_DATA_HOME/kilo", "~/.local/share/kilo"),
        programs=("kilo", ".kilo", ".kilo-wrapped", "kilo.exe", "kilocode"),
        other_folders=("$KILO_DB",),
    )
}

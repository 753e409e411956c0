"""OpenCode: its SQLite store, its older JSON store, its processes and its servers."""

from deck.sources.footprint import Footprint

FOOTPRINTS = {
    "opencode": Footprint(
        roots=("$XDG_DATA_HOME/opencode", "~/.local/share/opencode"),
        programs=("opencode", ".opencode", ".opencode-wrapped", "opencode.exe", "opencode-cli"),
        other_folders=("$OPENCODE_DB",),
    )
}

"""Codex CLI, and the apps that share its home."""

from deck.sources.footprint import Footprint

FOOTPRINTS = {
    "codex": Footprint(
        roots=("$CODEX_HOME", "~/.codex", "~/Library/Developer/Xcode/CodingAssistant/codex"),
        programs=(
            "codex",
            "codex-x86_64-unknown-linux-musl",
            "codex-aarch64-unknown-linux-musl",
            "codex-x86_64-apple-darwin",
            "codex-aarch64-apple-darwin",
        ),
    )
}

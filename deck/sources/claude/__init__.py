"""Claude Code."""

from deck.sources.footprint import Footprint

# Claude Desktop gives each Cowork session a home of its own, somewhere below one of these.
COWORK = (
    "~/Library/Application Support/Claude/local-agent-mode-sessions",
    "~/.config/Claude/local-agent-mode-sessions",
)

FOOTPRINTS = {
    "claude": Footprint(
        roots=(
            "$CLAUDE_CONFIG_DIR",
            "~/.claude",
            "$XDG_CONFIG_HOME/claude",
            "~/.config/claude",
            "~/Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig",
        ),
        programs=("claude",),
        other_folders=COWORK,
    )
}

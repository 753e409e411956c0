"""A living Claude Code: its processes, its screen, and answering its prompts."""

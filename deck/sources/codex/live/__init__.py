"""A living Codex: its processes and daemon, its screen, and answering its prompts."""

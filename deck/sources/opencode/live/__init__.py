"""A living OpenCode: its processes and servers, its screen, and answering its prompts."""

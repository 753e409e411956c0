"""Living agents: their processes, screens and prompts."""

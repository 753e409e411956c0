"""Commands that show what agents are doing."""

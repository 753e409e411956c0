"""Commands that other programs use."""

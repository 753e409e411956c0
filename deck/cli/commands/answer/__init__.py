"""Commands for what waits for the user."""

"""The way to an agent's terminal: finding it, showing it and typing into it."""

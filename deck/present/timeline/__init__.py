"""Time as the screen shows it."""

"""Guards watch runs for hangs, loops and excess, and raise alerts. They need no model."""

"""deck: a terminal command center for coding agents."""

__version__ = "0.2.0"

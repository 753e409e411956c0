"""Prints what commands found."""

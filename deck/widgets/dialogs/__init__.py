"""Widgets that take the keyboard until the user has answered."""

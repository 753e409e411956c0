"""The panels around a view, and those that open in its place."""

"""Reads what many engines record alike: patches, titles, commits and limits."""

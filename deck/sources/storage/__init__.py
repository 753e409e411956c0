"""Reads engines' files and databases, and deck's kept copies of them."""

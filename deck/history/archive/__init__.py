"""Keeps copies of conversations, and puts them back. `sources/archive.py` reads them."""

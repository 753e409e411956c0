"""Keeps copies of conversations, and puts them back. `sources/storage/archive.py` reads them."""

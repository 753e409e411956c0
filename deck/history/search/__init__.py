"""Searches the text of all history on this host. `search.Search` is the way in."""

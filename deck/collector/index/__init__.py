"""The index: a cache of what has been read."""

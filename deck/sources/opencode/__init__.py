"""OpenCode: its SQLite store, its older JSON store, its processes and its servers."""

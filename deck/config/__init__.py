"""The config file, and where deck keeps its own files."""

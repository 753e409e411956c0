"""The version of the JSON that deck prints and serves."""

SCHEMA = 1

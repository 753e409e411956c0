"""One module a table of the config file, found by the table's name."""

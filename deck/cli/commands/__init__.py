"""One module a command, found by its name and imported on use."""

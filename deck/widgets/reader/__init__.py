"""The reader: an agent's transcript, with folds and search."""

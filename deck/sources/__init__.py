"""One source an engine: where its records are, what they mean, and whether it is alive."""

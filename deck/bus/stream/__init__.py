"""The stream of events that listeners get: what is new, in the words of the bus, and kept for a while."""

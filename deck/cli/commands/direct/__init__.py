"""Commands that start, steer and stop agents."""

"""Commands about cost and usage limits."""

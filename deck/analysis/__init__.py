"""What is worked out from a fleet: health, prices, guards, mining and insights."""

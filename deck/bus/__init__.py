"""The event bus: any process reports in, and any program listens."""

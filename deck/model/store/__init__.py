"""How events are kept in memory."""

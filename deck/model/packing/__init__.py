"""Events and text in little space."""

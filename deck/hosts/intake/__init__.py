"""Takes collectors' reports into the fleet."""

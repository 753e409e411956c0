"""Controllers that feed the screen's state from collectors, scenes and stores."""

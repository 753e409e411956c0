"""The views, which take turns in the middle of the screen."""

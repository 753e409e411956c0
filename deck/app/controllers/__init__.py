"""One module for each part of what the app does."""

"""Labels, outlines, queries and JSON: what the screen and the reports share."""

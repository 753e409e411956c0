"""Scenes: self-contained replay files, authored or exported."""

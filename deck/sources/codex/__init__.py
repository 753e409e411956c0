"""Codex CLI, and the apps that share its home."""

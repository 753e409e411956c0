"""Turns one host's files and processes into events."""

"""Finds deck on another host, and installs it there."""

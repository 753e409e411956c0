"""Connections to collectors, here and over SSH."""

"""Connections to collectors, here and over SSH, and to the terminals behind agents."""

"""Prices, and what was spent."""

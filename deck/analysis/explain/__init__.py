"""Explanations: a prompt made of mined facts, and the opinion of the user's own model."""

"""Finds credentials in text, for `deck.present.redact`. Every search takes time in proportion to the text.

Only single characters are repeated possessively: before 3.11.5, Python gets that wrong for groups.
"""

"""Commands that show what agents said and changed."""

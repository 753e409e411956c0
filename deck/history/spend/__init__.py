"""The spend ledger: every response that deck has seen, kept after its transcript is gone."""

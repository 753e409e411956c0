"""Kimi Code: a folder for each session, with a log for each of its agents."""

from deck.sources.footprint import Footprint

FOOTPRINTS = {"kimi": Footprint(roots=("$KIMI_CODE_HOME", "~/.kimi-code"), programs=("kimi-code", "kimi"))}

"""Qwen Code."""

from deck.sources.footprint import Footprint

FOOTPRINTS = {"qwen": Footprint(roots=("$QWEN_HOME", "~/.qwen", "$QWEN_RUNTIME_DIR"), programs=("qwen",))}

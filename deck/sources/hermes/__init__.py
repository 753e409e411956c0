"""Hermes: its scheduler, its cron jobs and its sessions."""

from deck.sources.footprint import Footprint

FOOTPRINTS = {"hermes": Footprint(roots=("$HERMES_HOME", "~/.hermes"), programs=("hermes",))}

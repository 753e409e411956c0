"""Codex's trust dialog, which it shows before it has a thread."""

import os
import re
from pathlib import Path

from deck.model.observations import Terminal
from deck.sources.codex.live.holders import LOCKS
from deck.sources.live.liveness import SLACK
from deck.sources.live.processes import option_in
from deck.sources.live.trust import TrustDialogs
from deck.sources.records import dig, modified_ns


class CodexTrust(TrustDialogs):
    words = re.compile(r"^\W*1\. Trust and continue *$", re.MULTILINE)

    def folder(self, arguments: list[str], cwd: str) -> str:
        return os.path.normpath(os.path.join(cwd, option_in(arguments, "-C", "--cd"))) if cwd else ""

    def would_ask(self, root: str, home: str, cwd: str, terminal: Terminal) -> bool:
        """It asks only in a git repository. A lock that was made since it began may be its thread's."""
        folders, locks = [Path(cwd), *Path(cwd).parents], os.path.join(root, LOCKS)
        if not cwd or not os.path.isdir(locks) or modified_ns(locks) / 1e9 > terminal.started - SLACK:
            return False
        return trust_level(root, cwd) == "" and any(os.path.isdir(folder / ".git") for folder in folders)


def trust_level(root: str, cwd: str) -> str | None:
    """What the config says of the folder or its nearest parent. None if the config cannot be read."""
    import tomllib

    try:
        with open(os.path.join(root, "config.toml"), "rb") as file:
            settings = tomllib.load(file)
    except (OSError, ValueError):
        return None
    levels = (dig(settings, "projects", str(folder), "trust_level") for folder in (cwd, *Path(cwd).parents))
    return str(next(filter(None, levels), ""))

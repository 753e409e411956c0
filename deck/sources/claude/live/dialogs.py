"""What Claude Code's dialogs show that its files do not."""

import os
import re
from pathlib import PurePath

from msgspec import Struct, field
from msgspec.json import Decoder

from deck.model.observations import Terminal
from deck.sources.live.trust import TrustDialogs
from deck.sources.records import read_document

_POSITION = re.compile(r"\S {2,}(\d{1,3}) of (\d{1,3}) *$", re.MULTILINE)
_PERMISSION = re.compile(r"^ ?Do you want to ", re.MULTILINE)


class _Project(Struct, rename="camel"):
    has_trust_dialog_accepted: bool = False


class _Settings(Struct):
    """The file also holds account details, which are skipped undecoded."""

    projects: dict[str, _Project] = field(default_factory=dict)


_SETTINGS = Decoder(_Settings)


def prompts_waiting(screen: str) -> int:
    """A dialog that is not alone gives its place, as in `1 of 2`. 0 if the screen does not say."""
    if positions := _POSITION.findall(screen):
        position, total = map(int, positions[-1])
        return max(total - position + 1, 0)
    return int(bool(_PERMISSION.search(screen)))


class ClaudeTrust(TrustDialogs):
    words = re.compile(r"^\W*Yes, I trust this (?:folder|repository) *$", re.MULTILINE)

    def would_ask(self, root: str, home: str, cwd: str, terminal: Terminal) -> bool:
        if not os.path.isdir(os.path.join(root, "sessions")):
            return False  # an older release writes no pid file, so its absence says nothing
        default = root == os.path.realpath(os.path.join(home, ".claude"))
        settings = read_document(os.path.join(home if default else root, ".claude.json"), _SETTINGS)
        if settings is None or not cwd:
            return False
        projects = (settings.projects.get(str(folder)) for folder in (cwd, *PurePath(cwd).parents))
        return not any(project and project.has_trust_dialog_accepted for project in projects)

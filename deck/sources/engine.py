"""How an engine describes itself. Each engine's package has one `Engine`, in its own `engine.py`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.patches import PatchReader


class Tool(NamedTuple):
    kind: ToolKind = ToolKind.OTHER
    waits: Waits = Waits.TOOL  # what an open call of it is waiting on
    path: str = ""  # the argument that names the file that it reads or edits
    patch: PatchReader | None = None  # see `patches`


class Refused(NamedTuple):
    by: Refuser
    why: str


class RefusalRule(NamedTuple):
    """Words in a call's error that show a refusal. The reason is the group `why`, or else the whole error."""

    by: Refuser
    pattern: str  # a regular expression. Start it with `^` unless the words can only be the engine's own


OTHER_TOOL = Tool()


@dataclass(frozen=True, kw_only=True)
class Engine:
    name: str
    # Each may start with `~` or with a `$VARIABLE`. All are read: a variable is often set in one shell only.
    roots: Sequence[str] = ()
    transcript_folders: Sequence[str] = ("",)  # below each root
    tools: Mapping[str, Tool] = field(default_factory=dict)
    refusals: Sequence[RefusalRule] = ()

    def roots_in(self, home: str, environment: Mapping[str, str]) -> list[str]:
        """Without those whose variable is not set."""
        found = []
        for root in self.roots:
            first, slash, rest = root.partition("/")
            if first.startswith("$") and not (first := environment.get(first[1:], "").strip()):
                continue
            path = first + slash + rest
            found.append(home + path[1:] if path[:2] in ("~", "~/") else path)
        return found

    def transcript_folders_in(self, roots: Sequence[str]) -> list[str]:
        return [os.path.normpath(f"{root}/{folder}") for root in roots for folder in self.transcript_folders]

    def refusal_in(self, error: str) -> Refused | None:
        """The earliest words win, since a hook's own reason follows the engine's and may sound like it."""
        matches = [(found, rule.by) for rule in self.refusals if (found := re.search(rule.pattern, error))]
        if not matches:
            return None
        found, by = min(matches, key=lambda pair: pair[0].start())
        return Refused(by, found.groupdict().get("why") or error)

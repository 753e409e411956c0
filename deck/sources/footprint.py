"""The signs that an engine is in use here. A package lists its own in `FOOTPRINTS`, in its `__init__.py`.

That is all that is imported of an engine which shows none.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from string import Template
from typing import NamedTuple


class Footprint(NamedTuple):
    roots: Sequence[str]  # as in `Engine`
    programs: Sequence[str] = ()
    other_folders: Sequence[str] = ()  # which hold its sessions without being roots

    def paths(self, home: str, environment: Mapping[str, str]) -> list[str]:
        return paths_in([*self.roots, *self.other_folders], home, environment)

    def exists(self, home: str, environment: Mapping[str, str]) -> bool:
        return any(map(os.path.exists, self.paths(home, environment)))

    @property
    def variables(self) -> list[str]:
        """Those that say where its roots are."""
        return ["HOME", *(name for root in self.roots for name in Template(root).get_identifiers())]


def paths_in(templates: Iterable[str], home: str, environment: Mapping[str, str]) -> list[str]:
    """Without those whose variable is not set."""
    found = []
    for template in map(Template, templates):
        values = {name: environment.get(name, "").strip() for name in template.get_identifiers()}
        if all(values.values()):
            found.append(expanded(template.substitute(values), home))
    return found


def expanded(path: str, home: str) -> str:
    return home + path[1:] if path[:2] in ("~", "~/") else path


def home_in(environment: Mapping[str, str]) -> str:
    return environment.get("HOME") or os.path.expanduser("~")

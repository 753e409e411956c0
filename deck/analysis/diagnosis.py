"""What deck found on this machine, what it could not use, and how to mend that. It quotes no transcript."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from deck.analysis.cost.prices import PriceBook
from deck.collector.inventory import Inventory
from deck.model.problems import Problem

_VERSION = re.compile(r"v?\d{1,9}(?:\.\d{1,14}){1,3}[\w.+-]{0,24}")
_PARTICULARS = re.compile(r"^line \d+: | \((?:and \d+ more|\d+ times)\)$")
_REMEDIES = (
    ("index cannot be used", "Make the folder writable, or set XDG_CACHE_HOME to one that is."),
    ("Permission denied", "Give your user read access to it, or run deck as its owner."),
    ("half-written", "Nothing to do. It is read when its engine finishes the line."),
    ("mended|is rebuilt|no usable timestamp", "Nothing to do."),
    ("unknown record type|unexpected shape|not understood|source failed on",
     "The engine may be newer than deck. Upgrade deck; if this remains, report it with the versions."),
    ("source failed", "Upgrade deck, or the package that provides the source. The others are still read."),
    ("not a JSON record|torn|NUL bytes|nested too deeply|longer than the limit",
     "The line was written that way, often in a crash. Nothing to do: the rest of the file counts."),
    ("cannot be unpacked", "The archive is damaged. Restore it from a backup, or move it away."),
    ("not a regular file|not UTF-8", "Rename it, or move it out of the engine's folder."),
)  # fmt: skip


class RootFolder(Struct):
    path: str
    exists: bool


class EngineSummary(Struct):
    engine: str
    roots: list[RootFolder]
    transcripts: int  # files, or sessions in a database
    versions: list[str]  # oldest first, as its records state them
    problems: int  # that may have cost something


class Finding(Struct):
    """Problems of one kind."""

    message: str
    minor: bool
    remedy: str | None  # None if the message holds its own
    problems: list[Problem]


def engines_in(inventory: Inventory) -> list[EngineSummary]:
    inventory.collector.discover(every_engine=True)
    versions: defaultdict[str, set[str]] = defaultdict(set)
    for (engine, _), manifest in inventory.manifests:
        versions[engine].update(profile.version for profile in manifest.profiles)
    serious: defaultdict[str, int] = defaultdict(int)
    for (engine, origin), problems in inventory.problems.items():
        # The collector's own are named `ENGINE scan` and `ENGINE processes`.
        owner = engine if engine in inventory.collector.sources else origin.partition(" ")[0]
        serious[owner] += sum(not problem.minor for problem in problems)
    return [
        EngineSummary(
            name,
            [RootFolder(root, os.path.exists(root)) for root in source.roots],
            inventory.origins[name],
            sorted(filter(_VERSION.fullmatch, versions[name]), key=_release_order),
            serious[name],
        )
        for name, source in sorted(inventory.collector.sources.items())
    ]


def _release_order(version: str) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"\d+", version)], version


def unpriced_models(inventory: Inventory, book: PriceBook) -> list[str]:
    book.learn({model for _, manifest in inventory.manifests for model in manifest.models})
    return sorted({name for _, name in book.unpriced() if name})


def remedy_for(problem: Problem) -> str | None:
    return next((remedy for pattern, remedy in _REMEDIES if re.search(pattern, problem.message)), None)


def findings_among(problems: Iterable[Problem]) -> list[Finding]:
    """The serious first, then the commonest."""
    kinds: defaultdict[tuple[str, bool], list[Problem]] = defaultdict(list)
    for problem in problems:
        kinds[_PARTICULARS.sub("", problem.message), problem.minor].append(problem)
    found = [Finding(*kind, remedy_for(alike[0]), alike) for kind, alike in kinds.items()]
    return sorted(found, key=lambda one: (one.minor, -len(one.problems), one.message))

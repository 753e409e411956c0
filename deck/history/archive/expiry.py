"""Counts the sessions that their engine is about to delete, and that the archive could keep but lacks."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from deck.history.archive.copies import is_forgotten
from deck.sources.source import Listed, Source
from deck.sources.storage.archive import copy_path, is_only_kept

SOON_DAYS = 7
DAY = 86_400.0


class Expiring(Struct, frozen=True):
    engine: str
    root: str
    days: float  # for which the engine keeps a session
    sessions: int

    def message(self, source: Source, *, keeps: bool) -> str:
        assert source.description.retention
        setting = source.description.retention.setting.replace("{root}", self.root)
        remedy = "run `deck keep`" if keeps else "set `keep = true` under [history] in deck's config"
        count = f"{self.sessions:,} session{'' if self.sessions == 1 else 's'}"
        return (
            f"{self.engine} is about to delete {count}, as it keeps them for {self.days:g} days."
            f" To keep them, {remedy}, or {setting}"
        )


def expiring(sources: Mapping[str, Source], listed: Iterable[Listed], now: float) -> list[Expiring]:
    """Within the next SOON_DAYS, or overdue."""
    days = {
        (engine, os.path.realpath(root)): kept_for
        for engine, source in sources.items()
        if (retention := source.description.retention)
        for root in source.roots
        if os.path.isdir(root) and (kept_for := retention.days(root))
    }
    latest = now - (min(days.values(), default=0) - SOON_DAYS) * DAY
    counts = Counter[tuple[str, str]]()
    for engine, listing in listed if days else ():
        retention, origin = sources[engine].description.retention, listing.origin
        if (
            listing.modified < latest
            and retention
            and retention.is_session(origin)
            and not is_only_kept(listing)
        ):
            key = engine, sources[engine].root_of(origin)
            is_due = key in days and listing.modified < now - (days[key] - SOON_DAYS) * DAY
            if is_due and not os.path.exists(copy_path(engine, origin)) and not is_forgotten(engine, origin):
                counts[key] += 1
    return [Expiring(*key, days[key], count) for key, count in sorted(counts.items())]

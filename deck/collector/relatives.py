"""Which origins belong together: those that mention one agent, or hold one response or message."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from deck.collector.index.chunks import holders_of
from deck.collector.index.tables import OriginKey
from deck.model.events import ANY_ENGINE
from deck.model.store.aliases import loose_names, meanings

PROCESSES: OriginKey = ("", "")  # stands for the process table, which names living agents


class Relatives:
    """Keys stay packed, as in a chunk. In a set they would take twenty times the memory."""

    def __init__(self, engines: Collection[str]) -> None:
        self._engines = engines
        self._names: defaultdict[OriginKey, set[str]] = defaultdict(set)
        self._keys: dict[OriginKey, bytes] = {}
        self._new_names: set[str] = set()
        self._new_keys = bytearray()

    @property
    def has_news(self) -> bool:
        return bool(self._new_names or self._new_keys)

    def learn(
        self, origin: OriginKey, names: Iterable[str], keys: bytes = b"", *, fresh: bool = False
    ) -> None:
        """With `fresh`, the keys are from the origin's start, and replace those that it had."""
        news = set(names) - self._names[origin]
        self._names[origin] |= news
        self._new_names |= news
        known = self._keys.get(origin, b"")
        self._new_keys += keys.removeprefix(known) if fresh else keys
        self._keys[origin] = keys if fresh else known + keys

    def forget(self, origin: OriginKey) -> None:
        self._names.pop(origin, None)
        self._keys.pop(origin, None)

    def to_look_up(self, *, again: bool, names: Iterable[str] = ()) -> tuple[set[str], bytes]:
        """The names and keys that are new since the last call or, `again`, all of them."""
        known = set[str]().union(*self._names.values()) if again else self._new_names
        keys = b"".join(self._keys.values()) if again else bytes(self._new_keys)
        self._new_names, self._new_keys = set(), bytearray()
        return self._with_other_forms(known.union(names)), keys

    def related_to(self, origins: Iterable[OriginKey]) -> set[OriginKey]:
        """These, and all that are tied to them or to a living agent, however indirectly."""
        related = {PROCESSES, *origins}
        latest = related.copy()
        while latest and (others := self._names.keys() - related):
            names = self._with_other_forms({name for one in latest for name in self._names.get(one, ())})
            keys = b"".join([self._keys.get(one, b"") for one in latest])
            latest = {one for one in others if not names.isdisjoint(self._names[one])}
            latest |= holders_of(keys, [(one, self._keys[one]) for one in others - latest])
            related |= latest
        return related

    def _with_other_forms(self, names: set[str]) -> set[str]:
        """A self-reporter may name an agent without its engine."""
        meant = (
            one for name in names if name.startswith(ANY_ENGINE) for one in meanings(name, self._engines)
        )
        return names.union(meant, *map(loose_names, names))

"""Which origins belong together: those that mention one agent, or hold one response or message."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from deck.collector.index.chunks import keys_in
from deck.collector.index.tables import OriginKey
from deck.model.aliases import loose_names, meanings
from deck.model.events import ANY_ENGINE

Reference = str | int  # a name, or a key

PROCESSES: OriginKey = ("", "")  # stands for the process table, which names living agents


class Relatives:
    def __init__(self, engines: Collection[str]) -> None:
        self._engines = engines
        self._references: defaultdict[OriginKey, set[Reference]] = defaultdict(set)
        self._new: set[Reference] = set()

    @property
    def has_news(self) -> bool:
        return bool(self._new)

    def learn(self, origin: OriginKey, names: Iterable[str], keys: bytes = b"") -> None:
        references: set[Reference] = {*names, *keys_in(keys)}
        news = references - self._references[origin]
        self._references[origin] |= news
        self._new |= news

    def forget(self, origin: OriginKey) -> None:
        self._references.pop(origin, None)

    def to_look_up(self, *, again: bool, names: Iterable[str] = ()) -> tuple[set[str], set[int]]:
        """The names and keys that are new since the last call or, `again`, all of them."""
        wanted = set[Reference]().union(*self._references.values()) if again else self._new
        self._new = set()
        wanted = self._with_other_forms({*wanted, *names})
        return {one for one in wanted if isinstance(one, str)}, {
            one for one in wanted if isinstance(one, int)
        }

    def related_to(self, origins: Iterable[OriginKey]) -> set[OriginKey]:
        """These, and all that are tied to them or to a living agent, however indirectly."""
        holders = defaultdict[Reference, list[OriginKey]](list)
        related = {PROCESSES, *origins}
        for origin in self._references.keys() - related:
            for reference in self._references[origin]:
                holders[reference].append(origin)
        pending = list(related) if holders else []
        while pending:
            for reference in self._with_other_forms(self._references.get(pending.pop(), set())):
                found = set(holders.pop(reference, ())) - related
                related |= found
                pending += found
        return related

    def _with_other_forms(self, references: set[Reference]) -> set[Reference]:
        """A self-reporter may name an agent without its engine."""
        names = [reference for reference in references if isinstance(reference, str)]
        meant = (
            one for name in names if name.startswith(ANY_ENGINE) for one in meanings(name, self._engines)
        )
        return references.union(meant, *map(loose_names, names))

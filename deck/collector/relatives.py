"""Which origins belong together: those that mention one agent, or hold one response or message."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from deck.collector.index.chunks import keys_in
from deck.collector.index.tables import Key
from deck.model.aliases import loose_names, meanings
from deck.model.events import ANY_ENGINE

Tie = str | int  # a name, or a key

PROCESSES: Key = ("", "")  # stands for the process table, which names living agents


class Kinship:
    def __init__(self, engines: Collection[str]) -> None:
        self._engines = engines
        self._ties: defaultdict[Key, set[Tie]] = defaultdict(set)
        self._new: set[Tie] = set()

    @property
    def has_news(self) -> bool:
        return bool(self._new)

    def learn(self, origin: Key, names: Iterable[str], keys: bytes = b"") -> None:
        ties: set[Tie] = {*names, *keys_in(keys)}
        news = ties - self._ties[origin]
        self._ties[origin] |= news
        self._new |= news

    def forget(self, origin: Key) -> None:
        self._ties.pop(origin, None)

    def to_look_up(self, *, again: bool, names: Iterable[str] = ()) -> tuple[set[str], set[int]]:
        """The names and keys that are new since the last call or, `again`, all of them."""
        ties, self._new = set[Tie]().union(*self._ties.values()) if again else self._new, set()
        ties = self._with_other_forms({*ties, *names})
        return {tie for tie in ties if isinstance(tie, str)}, {tie for tie in ties if isinstance(tie, int)}

    def kin_of(self, origins: Iterable[Key]) -> set[Key]:
        """These, and all that are tied to them or to a living agent, however indirectly."""
        holders = defaultdict[Tie, list[Key]](list)
        for origin, ties in self._ties.items():
            for tie in ties:
                holders[tie].append(origin)
        kin = {PROCESSES, *origins}
        pending = list(kin)
        while pending:
            for tie in self._with_other_forms(self._ties.get(pending.pop(), set())):
                found = set(holders.pop(tie, ())) - kin
                kin |= found
                pending += found
        return kin

    def _with_other_forms(self, ties: set[Tie]) -> set[Tie]:
        """A self-reporter may name an agent without its engine."""
        names = [tie for tie in ties if isinstance(tie, str)]
        meant = (
            one for name in names if name.startswith(ANY_ENGINE) for one in meanings(name, self._engines)
        )
        return ties.union(meant, *map(loose_names, names))

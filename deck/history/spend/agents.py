"""Each agent's place and session, from all the origins that tell of it."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from deck.history.spend.count import Stretches, name_id
from deck.history.spend.entries import ALIAS, Workplace, alias_of, tag_of
from deck.history.spend.segments import AgentRow, unpack_place
from deck.model.events import ANY_ENGINE, key_of, pack, time_of
from deck.model.location.places import merge_profiles
from deck.model.store.aliases import meanings

SLACK = 1.0  # seconds by which two releases may date one response differently

_NOWHERE = pack(Workplace())
_ROWS = f"SELECT {', '.join(AgentRow._fields)} FROM agents WHERE tag = ?"
_WITH_DESCENDANTS = f"""WITH RECURSIVE family (tag) AS (
        {{}} UNION SELECT agents.tag FROM agents JOIN family ON parent_tag = family.tag)
    SELECT DISTINCT name FROM agents WHERE tag IN family AND name NOT LIKE '{ALIAS}%'"""


class Agents:
    """It keeps what it has looked up, so use one for a bounded job."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._rows: dict[int, dict[str, list[AgentRow]]] = {}  # by tag and name
        self._roots: dict[str, str] = {}
        self._labels: dict[str, tuple[int, int]] = {}
        self._sessions: dict[int, str] = {}
        self._places: dict[bytes, int] = {}

    def near(self, target: str) -> list[str]:
        """Those whose names hold the text, their descendants, and perhaps a few more."""
        named = "SELECT tag FROM agents WHERE instr(name, :text) OR instr(parent, :text)"
        query = _WITH_DESCENDANTS.format(named)
        return [name for (name,) in self._db.execute(query, {"text": target})]

    def lineage(self, agent: str) -> list[str]:
        """The agent and its ancestors."""
        line = {agent: None}
        while (agent := self._parent(agent)) and agent not in line:
            line[agent] = None
        return list(line)

    def labels(self, agent: str) -> tuple[int, int]:
        """The ids of its place and its session. Call `store_labels` before they are shown."""
        if agent not in self._labels:
            place, session = self._place(agent), self._root(agent)
            if place not in self._places:
                self._places[place] = key_of(place.hex())
            self._sessions[number := name_id(session)] = session
            self._labels[agent] = self._places[place], number
        return self._labels[agent]

    def store_labels(self) -> None:
        self._db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", sorted(self._sessions.items()))
        self._db.executemany("INSERT OR IGNORE INTO places (place, id) VALUES (?, ?)", self._places.items())

    def _root(self, agent: str) -> str:
        path: dict[str, int] = {}
        while agent not in self._roots and agent not in path:
            path[agent] = len(path)
            agent = self._parent(agent) or agent
        root = self._roots.get(agent) or min(list(path)[path[agent] :])  # of a cycle, as a fleet chooses
        self._roots.update(dict.fromkeys(path, root))
        return root

    def _namesakes(self, name: str) -> dict[str, list[AgentRow]]:
        if (tag := tag_of(name)) not in self._rows:
            found = self._rows[tag] = {}
            for row in map(AgentRow._make, self._db.execute(_ROWS, [tag])):
                found.setdefault(row.name, []).append(row)
        return self._rows[tag]

    def _rows_of(self, name: str) -> Sequence[AgentRow]:
        return self._namesakes(name).get(name, ())

    def _parent(self, agent: str) -> str:
        """As in a fleet, a parent of which nothing else is known still heads its session."""
        if not (named := self._link(agent)):
            return ""
        if named.startswith(ANY_ENGINE):
            known = self._namesakes(named)
            if (own := meanings(named, ())[0]) in known:
                return own
            likeliest = meanings(named, {name.partition(":")[0] for name in known})
            return next((name for name in likeliest if name in known), own)
        return self._link(alias_of(named)) or named

    def _link(self, name: str) -> str:
        links = [(row.rank, row.parent) for row in self._rows_of(name) if row.parent]
        return max(links)[1] if links else ""

    def _place(self, agent: str) -> bytes:
        stated = [(row.placed_at, row.place) for row in self._rows_of(agent) if row.place]
        if len(stated) < 2:
            return stated[0][1] if stated else _NOWHERE
        profiles = [unpack_place(place).as_profile(t or 0.0, agent) for t, place in stated]
        return pack(Workplace.of(reduce(merge_profiles, sorted(profiles, key=time_of))))


def relabel(db: sqlite3.Connection) -> None:
    """Corrects the place and session in the sums of the agents that have moved, and of those below them."""
    if not db.execute("SELECT 1 FROM moved").fetchone():
        return
    agents, names = Agents(db), db.execute(_WITH_DESCENDANTS.format("SELECT tag FROM moved")).fetchall()
    db.execute("CREATE TEMP TABLE labels (agent INTEGER PRIMARY KEY, place INTEGER, session INTEGER)")
    rows = [(name_id(name), *agents.labels(name)) for (name,) in names]
    db.executemany("INSERT INTO labels VALUES (?, ?, ?)", rows)
    labels = "(SELECT place, session FROM labels WHERE agent = sums.agent)"
    wrong = f"agent IN (SELECT agent FROM labels) AND (place, session) != {labels}"
    db.execute(f"UPDATE sums SET (place, session) = {labels} WHERE {wrong}")
    db.execute("DROP TABLE labels")
    agents.store_labels()


def update_replaced(db: sqlite3.Connection) -> None:
    """A later release's reading of an agent replaces the same stretch of time in a file that is gone."""
    if not db.execute("SELECT 1 FROM origins WHERE gone").fetchone():
        return
    changed = "SELECT tag FROM agents WHERE origin IN (SELECT id FROM origins WHERE unsummed)"
    affected = f"SELECT origin FROM agents WHERE tag IN ({changed} UNION SELECT tag FROM moved)"
    query = f"SELECT id, reader, read_at, replaced FROM origins WHERE gone AND id IN ({affected})"
    for origin, reader, read_at, before in db.execute(query).fetchall():
        stretches = _read_elsewhere(db, origin, reader, read_at)
        if (after := pack(stretches) if stretches else None) != before:
            db.execute("UPDATE origins SET replaced = ? WHERE id = ?", [after, origin])
            db.execute("UPDATE segments SET unsummed = 1 WHERE origin = ?", [origin])


def _read_elsewhere(db: sqlite3.Connection, origin: int, reader: int, read_at: float) -> Stretches:
    query = """SELECT DISTINCT own.name,
            max(own.first, other.first - :slack), min(own.last, other.last + :slack)
        FROM agents AS own JOIN agents AS other USING (tag, name) JOIN origins ON id = other.origin
        WHERE own.origin = :origin AND reader != :reader
            AND (NOT gone OR (read_at, id) > (:read_at, :origin))
            AND other.first - :slack <= own.last AND own.first <= other.last + :slack
        ORDER BY 1, 2, 3"""
    stretches: Stretches = defaultdict(list)
    values = {"origin": origin, "reader": reader, "read_at": read_at, "slack": SLACK}
    for agent, first, last in db.execute(query, values):
        stretches[agent].append((first, last))
    return stretches

"""The ledger's tables, version by version."""

_FIRST = [
    """CREATE TABLE origins (
        id INTEGER PRIMARY KEY, engine TEXT, name TEXT, stamp TEXT, reader INTEGER, read_at REAL,
        gone INTEGER, problems BLOB, batch INTEGER DEFAULT 0, unsummed INTEGER DEFAULT 1,
        UNIQUE (engine, name))""",
    "CREATE INDEX origins_by_batch ON origins (batch)",
    "CREATE INDEX origins_unsummed ON origins (batch) WHERE unsummed",
    "CREATE INDEX origins_with_problems ON origins (id) WHERE problems IS NOT NULL",
    "CREATE TABLE entries (origin INTEGER PRIMARY KEY, ties BLOB, entry BLOB)",
    "CREATE TABLE models (provider TEXT, model TEXT, tariff BLOB, PRIMARY KEY (provider, model))",
    """CREATE TABLE sums (
        span INTEGER, batch INTEGER, number INTEGER, first REAL, last REAL,
        responses INTEGER, input REAL, output REAL, cache_read REAL, cache_write REAL, unsplit REAL,
        cost REAL, recorded_cost REAL, unpriced_tokens REAL,
        gone_responses INTEGER, gone_tokens REAL, gone_cost REAL,
        place INTEGER, model INTEGER, engine INTEGER, session INTEGER, agent INTEGER,
        id INTEGER, copied INTEGER, extras TEXT,
        PRIMARY KEY (span, batch, number)) WITHOUT ROWID""",
    "CREATE INDEX sums_by_batch ON sums (batch)",
    "CREATE INDEX sums_gone ON sums (span) WHERE gone_responses",
    "CREATE INDEX sums_unusual ON sums (span) WHERE unsplit OR recorded_cost OR unpriced_tokens",
    "CREATE TABLE names (id INTEGER PRIMARY KEY, name TEXT)",
    "CREATE TABLE places (id INTEGER PRIMARY KEY, place BLOB)",
    "CREATE TABLE summed_by (code INTEGER)",
]

# `origins`, `segments`, `agents` and `models` are the record. The rest is worked out from them.
_SEGMENTS = [
    "ALTER TABLE origins RENAME TO old_origins",
    """CREATE TABLE origins (
        id INTEGER PRIMARY KEY, engine TEXT, name TEXT, stamp TEXT, reader INTEGER, read_at REAL,
        gone INTEGER, problems BLOB, cursor INTEGER, replaced BLOB, unsummed INTEGER DEFAULT 1,
        UNIQUE (engine, name))""",
    """INSERT INTO origins (id, engine, name, stamp, reader, read_at, gone, problems)
        SELECT id, engine, name, stamp, reader, read_at, gone, problems FROM old_origins""",
    "DROP TABLE old_origins",
    "CREATE INDEX origins_unsummed ON origins (id) WHERE unsummed",
    "CREATE INDEX origins_with_problems ON origins (id) WHERE problems IS NOT NULL",
    # A segment's content is in a table of its own, so that scanning the ties does not read it.
    """CREATE TABLE segments (
        id INTEGER PRIMARY KEY, origin INTEGER, number INTEGER, unsummed INTEGER DEFAULT 1, rivals BLOB,
        ties BLOB, UNIQUE (origin, number))""",
    "CREATE INDEX segments_unsummed ON segments (id) WHERE unsummed",
    "CREATE TABLE contents (segment INTEGER PRIMARY KEY, content BLOB)",
    """CREATE TABLE agents (
        origin INTEGER, tag INTEGER, parent_tag INTEGER,
        name TEXT, placed_at REAL, place BLOB, rank INTEGER, parent TEXT, first REAL, last REAL,
        PRIMARY KEY (origin, name)) WITHOUT ROWID""",
    "CREATE INDEX agents_by_tag ON agents (tag)",
    "CREATE INDEX agents_by_parent ON agents (parent_tag) WHERE parent_tag IS NOT NULL",
    "DROP TABLE sums",
    """CREATE TABLE sums (
        span INTEGER, segment INTEGER, alike INTEGER, first REAL, last REAL,
        responses INTEGER, input REAL, output REAL, cache_read REAL, cache_write REAL, unsplit REAL,
        cost REAL, recorded_cost REAL, unpriced_tokens REAL,
        gone_responses INTEGER, gone_tokens REAL, gone_cost REAL,
        id INTEGER, copied INTEGER, extras TEXT,
        model INTEGER, engine INTEGER, agent INTEGER, place INTEGER, session INTEGER,
        PRIMARY KEY (span, alike, segment)) WITHOUT ROWID""",
    "CREATE INDEX sums_by_segment ON sums (segment)",
    "CREATE INDEX sums_gone ON sums (span) WHERE gone_responses",
    "CREATE INDEX sums_unusual ON sums (span) WHERE unsplit OR recorded_cost OR unpriced_tokens",
    "DELETE FROM summed_by",
    # The agents whose sums, and whose descendants', may now bear the wrong place or session.
    "CREATE TABLE moved (tag INTEGER PRIMARY KEY)",
    """CREATE TRIGGER agent_added AFTER INSERT ON agents WHEN EXISTS (SELECT 1 FROM summed_by)
        BEGIN INSERT INTO moved VALUES (new.tag) ON CONFLICT DO NOTHING; END""",
    """CREATE TRIGGER agent_changed AFTER UPDATE ON agents
        WHEN (old.placed_at, old.place, old.rank, old.parent)
            IS NOT (new.placed_at, new.place, new.rank, new.parent)
        BEGIN INSERT INTO moved VALUES (new.tag) ON CONFLICT DO NOTHING; END""",
    """CREATE TRIGGER agent_removed AFTER DELETE ON agents
        BEGIN INSERT INTO moved VALUES (old.tag) ON CONFLICT DO NOTHING; END""",
]

MIGRATIONS = [_FIRST, _SEGMENTS]

"""Damages well-formed input in place: a record keeps its shape, but for one value."""

import json
import sqlite3
from contextlib import closing, suppress

HOSTILE = "\x1b]52;c;aGk=\x07\x1b[2J\x9b31m\u202e[bold red][/][@click=app.quit]\r\n\0=1+1,'\"\\%s{0}"
TEXTS = [
    "", " ", "\n", HOSTILE, "\ud800", "a\udfffb", "../..", "*", "*:", ":", "human", "/", "#", "nan", "٣",
    "界👩‍👩‍👧\u0301" * 30, "x" * 9000, "{", "[]", "null", "9" * 5000,
]  # fmt: skip
TIMES = [
    "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1969-12-31T23:59:59Z", "1970-01-01T00:00:02Z",
    "2026-02-30T00:00:00Z", "2001-01-01", "2999-01-01T00:00:00Z",
]  # fmt: skip
NUMBERS = [
    0, -1, 1, 2**31, 2**53 - 1, 2**63 - 1, 2**64, -(2**63), 10**30, 10**400, 0.5, 1e-320, 1e308, -1e308, 1e15,
    float("nan"), float("inf"),
]  # fmt: skip
SHAPES = [None, True, False, [], {}, [None], [[]], [{}], {"": None}, [1, "a"]]
LINE_DAMAGE = [
    lambda line: line[: len(line) // 2],
    lambda line: line[: len(line) // 2] + b"\n",
    lambda line: line[:30] + line,
    lambda line: b"\0" * 40 + line,
    lambda line: line.replace(b"Done", b"\xff\\ud83d"),
    lambda line: line.replace(b'"input_tokens": ', b'"input_tokens": -'),
    lambda line: line.replace(b'"timestamp"', b'"time"'),
    lambda line: line[:-1],
    lambda line: line + line,
    lambda line: b"\n" + line.replace(b"\n", b"\r\n"),
]


class Mutator:
    def __init__(self, random, share=0.2, extra=()):
        """`share` of the records are changed. `extra` are further strings to put in."""
        self.random, self.share, self.texts = random, share, [*TEXTS, *extra]
        self.seen = {}  # by key: a value that belongs to another record makes loops and doubles

    def other(self, key, old):
        choice, luck = self.random.choice, self.random.random()
        if luck < 0.15 and key in self.seen:
            return choice(self.seen[key])
        if luck < 0.75 and isinstance(old, str):
            if old[:2] == "20" and old[4:5] == "-":
                return choice(TIMES)
            cut = self.random.randint(0, len(old))
            return choice([choice(self.texts), old[:cut] + choice(self.texts) + old[cut:], old + HOSTILE])
        if luck < 0.75 and isinstance(old, int | float):
            return choice(NUMBERS)
        return choice(choice([self.texts, NUMBERS, SHAPES]))

    def record(self, record):
        places = list(_places(record))
        for holder, key in places:
            if not isinstance(holder[key], dict | list):
                self.seen.setdefault(key, []).append(holder[key])
        if places and self.random.random() < self.share:
            holder, key = self.random.choice(places)
            if self.random.random() < 0.1:
                del holder[key]
            else:
                holder[key] = self.value(key, holder[key])
        return record

    def value(self, key, old):
        if isinstance(old, str) and old.startswith(("{", "[")) and self.random.random() < 0.9:
            with suppress(ValueError):
                inner, share, self.share = json.loads(old), self.share, 1
                text, self.share = json.dumps(self.record(inner)), share
                return text
        return self.other(key, old)

    def document(self, document):
        """Each item of its long lists and maps counts as a record."""
        for part in document.values() if isinstance(document, dict) else [document]:
            for record in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
                self.record(record)
        return self.record(document)

    def file(self, path):
        if path.suffix == ".jsonl":
            lines = path.read_bytes().splitlines()
            for number, line in enumerate(lines):
                with suppress(ValueError):
                    lines[number] = json.dumps(self.record(json.loads(line))).encode()
            path.write_bytes(b"".join(line + b"\n" for line in lines))
        elif path.suffix == ".json":
            with suppress(ValueError):
                path.write_text(json.dumps(self.document(json.loads(path.read_bytes()))))
        elif path.suffix in (".db", ".sqlite"):
            self.database(path)

    def folder(self, folder):
        for path in sorted(folder.rglob("*")):
            if path.is_file():
                self.file(path)

    def database(self, path):
        with closing(sqlite3.connect(path)) as db, db:
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                with suppress(sqlite3.OperationalError):
                    found = db.execute(f'SELECT rowid, * FROM "{table}"')
                    names = [column[0] for column in found.description[1:]]
                    for rowid, *values in found.fetchall():
                        self._row(db, table, rowid, dict(zip(names, values, strict=True)))

    def _row(self, db, table, rowid, row):
        for name, value in row.items():
            self.seen.setdefault(name, []).append(value)
        if self.random.random() < self.share:
            name = self.random.choice([*row, *["data"] * len(row) * ("data" in row)])
            new = self.value(name, row[name])
            new = b"\xff\0" if isinstance(new, dict | list) else new
            with suppress(sqlite3.Error, OverflowError, UnicodeError):
                db.execute(f'UPDATE "{table}" SET "{name}" = ? WHERE rowid = ?', [new, rowid])


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])

"""A conversation's database, which alone has its tokens. They are protobuf, of no published schema."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from deck.model.events import key_of
from deck.model.problems import Problem
from deck.model.tokens import Tokens
from deck.sources.antigravity.names import antigravity_id, conversation_of_store, model_named
from deck.sources.parser import Output
from deck.sources.recorder import recorder_for
from deck.sources.source import Reading
from deck.sources.storage.database import Database, read_kept

PLANNER_RESPONSE = 15  # a step's type. Any other step's request is an aside, such as a checkpoint's
MOST_TOKENS = 10**12

# Field numbers: of a step's metadata, of a generation, and of the usage that both hold.
_CREATED, _COMPLETED, _STEP_USAGE = 1, 8, 9
_GENERATION, _GENERATION_USAGE, _ALIAS, _LABEL = 1, 4, 19, 21
_MODEL, _INPUT, _OUTPUT, _CACHE_WRITE, _CACHE_READ, _RESPONSE_ID = 1, 2, 3, 4, 5, 11

Rows = list[tuple[object, object, object]]  # each one's index, its step's type, and its protobuf


class Fields:
    """A message's fields by number. One that is missing, or of another type, is empty."""

    def __init__(self, content: object) -> None:
        message = Empty.FromString(content if isinstance(content, bytes) else b"")
        fields = UnknownFieldSet(message)
        self._values = {fields[n].field_number: fields[n].data for n in range(len(fields))}

    def message(self, number: int) -> "Fields":
        return Fields(self._values.get(number))

    def count(self, number: int) -> int:
        value = self._values.get(number)
        return value if isinstance(value, int) and 0 <= value <= MOST_TOKENS else 0

    def text(self, number: int) -> str:
        value = self._values.get(number)
        return value.decode(errors="replace") if isinstance(value, bytes) else ""

    def seconds(self, number: int) -> float:
        timestamp = self.message(number)
        return timestamp.count(1) + timestamp.count(2) / 1e9


def read_usage(path: str) -> Reading:
    """Steps have every request. Generations repeat most of them, and add the model's name."""
    try:
        with closing(Database(path, ["steps", "gen_metadata"])) as database:
            steps, generations = database.read(_rows_in)
    except FileNotFoundError:
        steps, generations = read_kept(path, _rows_in)
    damaged: list[object] = []
    models = dict(_models_in(generations, damaged))
    recorder = recorder_for(antigravity_id(conversation_of_store(path)), out := Output({}))
    for index, kind, content in steps:
        try:
            step = Fields(content)
            usage, t = step.message(_STEP_USAGE), step.seconds(_COMPLETED) or step.seconds(_CREATED)
        except DecodeError:
            damaged.append(index)
            continue
        tokens = Tokens(*map(usage.count, (_INPUT, _OUTPUT, _CACHE_READ, _CACHE_WRITE)))
        if tokens.total:
            recorder.advance(t)
            id = usage.text(_RESPONSE_ID)
            key = recorder.key(id) if id else key_of(f"{recorder.agent} {index}")
            model = models.get(id) or models.get(str(usage.count(_MODEL)), "")
            recorder.spend(key, model, tokens, aside=kind != PLANNER_RESPONSE)
    problems = [Problem(path, f"damaged rows were skipped: {len(damaged)}")] if damaged else []
    return Reading(out.events, b"", fresh=True, problems=problems)


def _models_in(generations: Rows, damaged: list[object]) -> Iterator[tuple[str, str]]:
    """Each model's name, by the id of its response and by its own number."""
    for index, _, content in generations:
        try:
            generation = Fields(content).message(_GENERATION)
            usage = generation.message(_GENERATION_USAGE)
        except DecodeError:
            damaged.append(index)
            continue
        name = model_named(generation.text(_LABEL)) or generation.text(_ALIAS)
        if id := usage.text(_RESPONSE_ID):
            yield id, name
        if number := usage.count(_MODEL):
            yield str(number), name


def _rows_in(connection: sqlite3.Connection) -> tuple[Rows, Rows]:
    return (
        connection.execute("SELECT idx, step_type, metadata FROM steps ORDER BY idx").fetchall(),
        connection.execute("SELECT idx, NULL, data FROM gen_metadata ORDER BY idx").fetchall(),
    )

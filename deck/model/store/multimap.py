"""Dicts of collections, kept free of empty ones so that they do not grow for ever."""

from collections.abc import MutableMapping
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def discard_from(table: MutableMapping[K, set[V]] | MutableMapping[K, list[V]], key: K, value: V) -> None:
    """Remove one such value from the key's collection, and the key if none is left."""
    values = table.get(key)
    if values and value in values:
        values.remove(value)
        if not values:
            del table[key]

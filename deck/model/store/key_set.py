"""A set of claims' keys, at eight bytes each."""

from collections import Counter, defaultdict
from collections.abc import Iterable

_BUCKET_BITS, _KEY_BYTES, _OWNER_BYTES = 12, 5, 3
_SIZE = _KEY_BYTES + _OWNER_BYTES


def _split(key: int) -> tuple[int, bytes]:
    rest = (key >> _BUCKET_BITS) % (1 << 8 * _KEY_BYTES)
    return key % (1 << _BUCKET_BITS), rest.to_bytes(_KEY_BYTES)


class KeySet:
    """Each key has a numbered owner. It keeps 52 bits of a key, so very rarely it takes one for another."""

    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._counts = Counter[bytes]()  # by owner
        self._released = 0  # keys that are still in the buckets

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, keys: Iterable[int], owner: int) -> None:
        mark = owner.to_bytes(_OWNER_BYTES)
        for bucket, rest in map(_split, keys):
            self._buckets[bucket] += rest + mark
            self._counts[mark] += 1

    def owners_of(self, key: int) -> list[int]:
        number, rest = _split(key)
        bucket, at, found = self._buckets.get(number, b""), -1, []
        while (at := bucket.find(rest, at + 1)) >= 0:
            if not at % _SIZE and (mark := bytes(bucket[at + _KEY_BYTES : at + _SIZE])) in self._counts:
                found.append(int.from_bytes(mark))
        return found

    def release(self, owner: int) -> None:
        self._released += self._counts.pop(owner.to_bytes(_OWNER_BYTES), 0)
        if not self._counts:
            self._buckets.clear()
            self._released = 0
        elif self._released > self._counts.total():
            for bucket in self._buckets.values():
                entries = (bytes(bucket[at : at + _SIZE]) for at in range(0, len(bucket), _SIZE))
                bucket[:] = b"".join([entry for entry in entries if entry[_KEY_BYTES:] in self._counts])
            self._released = 0

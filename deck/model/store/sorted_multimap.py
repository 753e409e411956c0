"""A sorted map from numbers to values, in a fifth of the memory that a dict would take."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate, compress
from math import inf
from typing import Generic, TypeVar

V = TypeVar("V")

BLOCK_SIZE = 512


class SortedMultimap(Generic[V]):
    """A number may be in it many times. Those entries share a block."""

    def __init__(self) -> None:
        self._floors = [-inf]  # the least number that each block takes
        self._numbers = [array("d")]
        self._values: list[list[V]] = [[]]
        self._running_counts = [0]  # entries before each block; cut back to where the last change was

    def add(self, number: float, value: V) -> bool:
        """True if the number was there already."""
        block = bisect_right(self._floors, number) - 1
        numbers = self._numbers[block]
        place = bisect_right(numbers, number)
        known = place > 0 and numbers[place - 1] == number
        numbers.insert(place, number)
        self._values[block].insert(place, value)
        if len(self._running_counts) > block + 1:
            del self._running_counts[block + 1 :]
        if len(numbers) > BLOCK_SIZE and not known:
            self._split(block)
        return known

    def remove(self, number: float, value: V) -> bool:
        """True if the number is still there."""
        block, start, end = self._find(number)
        place = self._values[block].index(value, start, end)
        del self._numbers[block][place], self._values[block][place], self._running_counts[block + 1 :]
        if block and not self._values[block]:
            del self._floors[block], self._numbers[block], self._values[block], self._running_counts[block:]
        return end - start > 1

    def at(self, number: float) -> list[V]:
        block, start, end = self._find(number)
        return self._values[block][start:end]

    def count_until(self, number: float) -> int:
        block, counts = bisect_right(self._floors, number) - 1, self._running_counts
        if len(counts) <= block:
            counts += accumulate(map(len, self._values[len(counts) - 1 : block]), initial=counts.pop())
        return counts[block] + bisect_right(self._numbers[block], number)

    def back_from(self, number: float) -> Iterator[tuple[float, list[V]]]:
        """Each number up to this one, greatest first, with its values."""
        for block in range(bisect_right(self._floors, number) - 1, -1, -1):
            numbers = self._numbers[block]
            end = bisect_right(numbers, number)
            while end:
                start = bisect_left(numbers, numbers[end - 1], 0, end)
                yield numbers[start], self._values[block][start:end]
                end = start

    def on_from(self, number: float) -> Iterator[tuple[float, list[V]]]:
        """Each greater number, least first, with its values."""
        for block in range(bisect_right(self._floors, number) - 1, len(self._floors)):
            numbers = self._numbers[block]
            start = bisect_right(numbers, number)
            while start < len(numbers):
                end = bisect_right(numbers, numbers[start], start)
                yield numbers[start], self._values[block][start:end]
                start = end

    def only(self, keep: Callable[[list[V]], list[bool]]) -> "SortedMultimap[V]":
        """A copy with the entries that pass. `keep` is asked about many values at once."""
        copy = SortedMultimap[V]()
        for floor, numbers, values in zip(self._floors, self._numbers, self._values, strict=True):
            if len(copy._values[-1]) >= BLOCK_SIZE // 2:
                copy._floors.append(floor)
                copy._numbers.append(array("d"))
                copy._values.append([])
            copy._numbers[-1].extend(compress(numbers, passes := keep(values)))
            copy._values[-1] += compress(values, passes)
        return copy

    def _find(self, number: float) -> tuple[int, int, int]:
        numbers = self._numbers[block := bisect_right(self._floors, number) - 1]
        return block, bisect_left(numbers, number), bisect_right(numbers, number)

    def _split(self, block: int) -> None:
        numbers, values = self._numbers[block], self._values[block]
        middle = numbers[len(numbers) // 2]
        cut = bisect_left(numbers, middle) or bisect_right(numbers, middle)
        self._floors.insert(block + 1, numbers[cut])
        self._numbers[block : block + 1] = numbers[:cut], numbers[cut:]
        self._values[block : block + 1] = values[:cut], values[cut:]

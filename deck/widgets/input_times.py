"""When the user's keys came, and when their target changed by itself: what tells a meant key from a stray."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

SETTLE = 0.7  # seconds that a person needs to notice a change, and hold back a key
# A terminal does not report releases. A held key repeats after a delay, usually under USUAL_DELAY.
USUAL_DELAY, LONGEST_DELAY, REPEAT_INTERVAL = 0.7, 2.1, 0.12


class InputTimes:
    """All on the monotonic clock."""

    def __init__(self) -> None:
        self.arrived = -inf  # the latest key or click
        self.is_handling = False  # so whatever changes now is the user's doing
        self.key = ""
        self._key_arrived = self._changed_by_itself = -inf
        self._gap = inf  # since the key before, if that was the same one

    @contextmanager
    def handling(self, arrived: float, key: str = "") -> Iterator[None]:
        self._gap = arrived - self._key_arrived if key and key == self.key else inf
        if key:
            self.key, self._key_arrived = key, arrived
        self.arrived, self.is_handling = arrived, True
        try:
            yield
        finally:
            self.is_handling = False

    def target_changed(self) -> None:
        """What a key would act on has changed, and the user did not change it."""
        self._changed_by_itself = time.monotonic()

    @property
    def is_too_soon(self) -> bool:
        return self.arrived < self._changed_by_itself + SETTLE

    @property
    def is_held(self) -> bool:
        return self._gap < USUAL_DELAY

    @property
    def may_be_held(self) -> bool:
        """Only waiting REPEAT_INTERVAL for another can tell."""
        return self._gap < LONGEST_DELAY

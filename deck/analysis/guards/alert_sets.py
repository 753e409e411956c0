"""Remembers alerts by id, one empty file each, so that several decks can share them without a lock."""

import os
import re
import time
from contextlib import suppress

from deck.config.paths import data_folder, make_private
from deck.model.problems import UserError

ALERT_ID = re.compile(r"[0-9a-f]{12}")
VERSION = 1


class AlertSet:
    def __init__(self, kind: str) -> None:
        self._folder = data_folder() / f"{kind}-{VERSION}"

    def ids(self) -> frozenset[str]:
        try:
            return frozenset(os.listdir(self._folder))
        except OSError:
            return frozenset()

    def __contains__(self, alert: str) -> bool:
        return os.path.exists(self._folder / alert)

    def add(self, alert: str) -> bool:
        """False if it was there already."""
        try:
            make_private(self._folder.parent)
            (make_private(self._folder) / alert).touch(0o600, exist_ok=False)
        except OSError as error:
            if alert in self:
                return False
            raise UserError(f"{self._folder} cannot be written: {error.strerror}") from None
        return True

    def remove(self, alert: str) -> None:
        try:
            (self._folder / alert).unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"{self._folder} cannot be written: {error.strerror}") from None

    def forget_older_than(self, seconds: float, *, keep: set[str]) -> None:
        for alert in self.ids() - keep:
            with suppress(OSError):
                if (self._folder / alert).stat().st_mtime < time.time() - seconds:
                    (self._folder / alert).unlink()


def dismissals() -> AlertSet:
    return AlertSet("dismissed")

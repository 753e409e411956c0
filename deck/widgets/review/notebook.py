"""What the user has read of each agent's changes, and remarked on them. The stores are used in a thread."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf

from deck.config.remarks import RemarkStore
from deck.config.seen import SeenStore
from deck.config.store import StoreError
from deck.present.review.remarks import Remark
from deck.widgets.panel import Panel


@dataclass
class Notes:
    """On one agent."""

    seen: dict[str, float] = field(default_factory=dict)  # by path: the time of the last change that was read
    seen_before: dict[str, float] = field(default_factory=dict)  # the same, when the review was opened
    remarks: dict[tuple[str, str], Remark] = field(default_factory=dict)  # by path and anchor


class Notebook:
    """Where a store cannot be used, all is still kept until deck ends."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._marks, self._remarks = SeenStore(), RemarkStore()
        self._notes: dict[str, Notes] = {}
        self._lock = asyncio.Lock()  # keeps reads and writes in order

    def of(self, agent: str) -> Notes:
        if agent not in self._notes:
            self._notes[agent] = Notes()
            if not self._panel.state.mock:
                self._panel.start_worker(partial(self._load, agent))
        return self._notes[agent]

    def begin_visit(self, agent: str) -> Notes:
        notes = self.of(agent)
        notes.seen_before = dict(notes.seen)
        return notes

    def mark_seen(self, agent: str, marks: dict[str, float]) -> None:
        seen = self.of(agent).seen
        if later := {path: t for path, t in marks.items() if t > seen.get(path, -inf)}:
            seen.update(later)
            self._save(partial(self._marks.advance_files, agent, later))
            self._panel.invalidate()

    def set_remarks(self, agent: str, remarks: Sequence[Remark]) -> None:
        """One with no text is deleted."""
        kept = self.of(agent).remarks
        for remark in remarks:
            kept[remark.path, remark.anchor] = remark
            if not remark.text:
                del kept[remark.path, remark.anchor]
        self._save(partial(self._remarks.save, agent, remarks))
        self._panel.invalidate()

    def close(self) -> None:
        self._marks.close()
        self._remarks.close()

    async def _load(self, agent: str) -> None:
        notes = self._notes[agent]
        try:
            async with self._lock:
                stored = await asyncio.to_thread(self._remarks.of, agent)
                notes.remarks = {(remark.path, remark.anchor): remark for remark in stored} | notes.remarks
                notes.seen_before = await asyncio.to_thread(self._marks.files_of, agent)
                notes.seen = notes.seen_before | notes.seen
        except StoreError as error:
            self._panel.state.say(f"Earlier reviews are not known: {error}")
        self._panel.invalidate()

    def _save(self, write: Callable[[], None]) -> None:
        async def run() -> None:
            try:
                async with self._lock:
                    await asyncio.to_thread(write)
            except StoreError as error:
                self._panel.state.say(f"This review is kept only until deck ends: {error}")

        if not self._panel.state.mock:
            self._panel.start_worker(run)

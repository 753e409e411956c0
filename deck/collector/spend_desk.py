"""Keeps this machine's spend ledger for a collector, and answers orders about it."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from math import inf

import msgspec

from deck.collector.wire import Answer, AskLedger
from deck.history.spend.ledger import Ledger, keep_spend
from deck.history.spend.messages import Contents, LedgerOrder, Query, Rows
from deck.history.spend.update import Progress
from deck.model.problems import Problem, UserError
from deck.sources.source import Listed, Source, source_failure

KEEP_AT_MOST_EVERY = 60.0  # seconds

_ORDER = msgspec.msgpack.Decoder(LedgerOrder)


def read_into(ledger: Ledger, sources: Mapping[str, Source], progress: Progress) -> list[Problem]:
    """Returns what could not be listed."""
    listed, problems = list[Listed](), list[Problem]()
    for engine, source in sources.items():
        try:
            listed.extend((engine, listing) for listing in source.scan(problems))
        except Exception as error:
            problems.append(source_failure(source, error))
    ledger.read(sources, listed, progress)
    return problems


class SpendDesk:
    """It works in threads, on sources of its own, so that live events never wait for it."""

    def __init__(self, sources: Mapping[str, Source], answer: Callable[[Answer], None]) -> None:
        self._originals, self._answer = sources, answer
        self._sources: dict[str, Source] = {}
        self._reading = threading.Lock()
        self._ledger = Ledger()
        self._kept_at = -inf
        self._unlisted: list[Problem] = []
        self.problems: list[Problem] = []  # of the last `keep`

    def keep(self, listed: list[Listed]) -> None:
        if time.monotonic() > self._kept_at + KEEP_AT_MOST_EVERY and not self._reading.locked():
            # Only at the start, or two releases that run side by side would undo each other for ever.
            correct, self._kept_at = self._kept_at == -inf, time.monotonic()
            threading.Thread(target=self._keep, args=[listed, correct], daemon=True).start()

    def ask(self, order: AskLedger) -> None:
        threading.Thread(target=self._reply, args=[order], daemon=True).start()

    def _keep(self, listed: list[Listed], correct: bool) -> None:
        with self._reading:
            self.problems = keep_spend(self._own_sources(), listed, correct=correct)

    def _reply(self, order: AskLedger) -> None:
        try:
            reply = msgspec.json.encode(self._work_out(_ORDER.decode(order.content)))
        except Exception as error:
            why = str(error) if isinstance(error, UserError) else f"the spend ledger failed: {error!r}"
            self._answer(Answer(order.request, [], why))
        else:
            self._answer(Answer(order.request, [reply.decode()]))

    def _work_out(self, order: LedgerOrder) -> Contents | Rows:
        if isinstance(order, Query):
            return self._ledger.query(order)
        if order.read:
            ledger = Ledger()  # which tries the file again, and leaves the last one free for queries
            with self._reading:
                self._unlisted = read_into(ledger, self._own_sources(), lambda done, total: None)
            self._ledger = ledger
        contents = self._ledger.prepare(order)
        contents.problems += self._unlisted
        return contents

    def _own_sources(self) -> dict[str, Source]:
        originals: Iterable[tuple[str, Source]] = list(self._originals.items())
        for engine, original in originals:
            if engine not in self._sources:
                self._sources[engine] = type(original)(original.environment, original.config)
            for root in list(original.roots):
                self._sources[engine].add_root(root)
        return self._sources

"""The process that answers a collector's searches, so that none of them holds up the live work.

It has no threads, so it can fork. Any order that arrives ends the work on the one before.
"""

import os
import select
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from msgspec import json, msgpack

from deck.collector.discovery import Discovery
from deck.collector.wire import Answer, Frames, Search, frame
from deck.config.file import Config
from deck.history.search import search
from deck.history.search.origins import Abandoned
from deck.model.search import Findings, Match

PREPARE_AFTER = 0.5  # seconds without an order
DISCOVER_EVERY = 10.0  # seconds between looks for new engines and folders
MATCHES_PER_PART = 50
HITS_PER_MATCH = 50_000  # which stays within a frame


def serve(orders: int, answers: IO[bytes]) -> None:
    frames: Frames[Search] = Frames(msgpack.Decoder(Search))
    config, is_prepared = Config.load(), False

    def has_order(timeout: float = 0) -> bool:
        return bool(select.select([orders], [], [], timeout)[0])

    discovery, discovered = Discovery(config), time.monotonic()
    while data := os.read(orders, 1 << 16):
        if time.monotonic() > discovered + DISCOVER_EVERY:
            discovery, discovered, is_prepared = Discovery(config), time.monotonic(), False
        searcher = search.Search(discovery.sources, has_order)
        for order in list(frames.feed(data))[-1:]:
            with suppress(Abandoned):
                if order.terms:
                    for findings in searcher.find(order.terms, is_typed=order.is_typed):
                        for part in _in_parts(findings):
                            answers.write(frame(Answer(order.request, [part], more=True)))
                        answers.flush()
                    last = json.encode(Findings(problems=discovery.problems)).decode()
                    answers.write(frame(Answer(order.request, [last])))
                    answers.flush()
                if order.is_typed and not is_prepared and not has_order(PREPARE_AFTER):
                    for _ in searcher.prepare():
                        pass
                    is_prepared = True


def _in_parts(findings: Findings) -> Iterator[str]:
    """Small enough that no one of them holds up the screen."""
    matches, part, hits = findings.matches, list[Match](), 0
    for match in matches:
        if part and (len(part) == MATCHES_PER_PART or hits + len(match.hits) > HITS_PER_MATCH):
            yield json.encode(Findings(part, findings.provisional, findings.done, findings.total)).decode()
            part, hits = [], 0
        if len(match.hits) > HITS_PER_MATCH:
            match.hits, match.has_more = match.hits[:HITS_PER_MATCH], True
        part.append(match)
        hits += len(match.hits)
    findings.matches = part
    yield json.encode(findings).decode()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(2)
    # A stray print in a source must not reach the wire, and a forked worker closes its stdin.
    with suppress(BrokenPipeError), open(os.dup(1), "wb") as wire:
        os.dup2(2, 1)
        serve(os.dup(sys.stdin.fileno()), wire)

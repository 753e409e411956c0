"""The process that answers a collector's searches, so that none of them holds up the live work.

It has no threads, so it can fork. Any order that arrives ends the work on the one before.
"""

import os
import select
import signal
import sys
import time
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import IO

from msgspec import json, msgpack
from msgspec.structs import replace

from deck.collector.discovery import Discovery
from deck.collector.wire import FRAME_LIMIT, Answer, Frames, Search, frame
from deck.config.file import Config
from deck.history.search import search
from deck.history.search.origins import Abandoned
from deck.model.problems import Problem
from deck.model.search import Findings, Match

PREPARE_AFTER = 0.5  # seconds without an order
DISCOVER_EVERY = 10.0  # seconds between looks for new engines and folders
MATCHES_PER_PART = 50
PART_LIMIT = FRAME_LIMIT // 2  # bytes of hits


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
    """Small enough that each fits in a frame, and none holds up the screen."""
    part, size, problems = list[Match](), 0, list(findings.problems)
    for match in findings.matches:
        sizes = list(accumulate((len(json.encode(hit)) for hit in match.hits), initial=0))
        if (fitting := bisect_right(sizes, PART_LIMIT) - 1) < len(match.hits):
            match.hits, match.has_more = match.hits[:fitting], True
            problems.append(Problem(match.agent, f"has more than the limit of {PART_LIMIT >> 20} MB of hits"))
        if part and (len(part) == MATCHES_PER_PART or size + sizes[fitting] > PART_LIMIT):
            yield json.encode(replace(findings, matches=part, limited=False, problems=[])).decode()
            part, size = [], 0
        part.append(match)
        size += sizes[fitting]
    yield json.encode(replace(findings, matches=part, problems=problems)).decode()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(2)
    # A stray print in a source must not reach the wire, and a forked worker closes its stdin.
    with suppress(BrokenPipeError), open(os.dup(1), "wb") as wire:
        os.dup2(2, 1)
        serve(os.dup(sys.stdin.fileno()), wire)

"""Passes a collector's searches to the searcher, which it starts when first needed, and the answers back."""

import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress

from deck.collector.wire import Answer, Search, WireError, frame, reports
from deck.config.interpreter import module_argv


class SearchRelay:
    """The searcher ends when the collector does, since its input then closes."""

    def __init__(self, deliver: Callable[[Answer], None]) -> None:
        self._deliver = deliver
        self._child: subprocess.Popen[bytes] | None = None
        self._request = -1

    def ask(self, order: Search) -> None:
        self._request = order.request
        try:
            if self._child is None or self._child.poll() is not None:
                command, pipe = module_argv("deck.collector.searcher"), subprocess.PIPE
                self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0)
                threading.Thread(target=self._listen, args=[self._child], daemon=True).start()
            assert self._child.stdin
            self._child.stdin.write(frame(order))
        except OSError as error:
            self._deliver(Answer(order.request, [], f"the search could not be started: {error.strerror}"))

    def _listen(self, child: subprocess.Popen[bytes]) -> None:
        assert child.stdout
        frames = reports()
        with suppress(WireError):
            while data := child.stdout.read(1 << 16):
                for answer in frames.feed(data):
                    if isinstance(answer, Answer) and answer.request == self._request:
                        self._deliver(answer)
        child.kill()
        child.wait()
        if child is self._child:
            self._deliver(Answer(self._request, [], "the search ended early"))

"""Whether a thread is waiting for a human. A rollout cannot say, but the daemon or the pane's title can."""

import re
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from deck.model.observations import Terminal
from deck.sources.live.tmux import read_pane
from deck.sources.records import dig, parse_time, string
from deck.sources.source import SourceError

TIMEOUT = 2.0
EVERY = 1.0
AFTER_WRITING = 0.15  # a prompt follows its call's record by less than this

APPROVAL, QUESTION, ACTIVE, IDLE = "approval", "question", "active", "idle"  # a thread's states
ACTION, NO_ACTION = "action", "none"  # what a pane's title says
ACTION_REQUIRED = re.compile(r"(?:\[ . \] )?Action Required(?: \||$)")


class AskDaemon(NamedTuple):
    socket: str
    threads: frozenset[str]

    def ask(self) -> dict[str, str]:
        """The state of each thread that the daemon has loaded, and what it asks and since when."""
        from deck.sources.codex.live.daemon import Daemon, name_of

        answers = {}
        try:
            with Daemon(self.socket) as daemon:
                loaded = dig(daemon.call("thread/loaded/list"), "data") or []
                for thread in filter(loaded.__contains__, sorted(self.threads)):
                    status = dig(daemon.call("thread/read", threadId=thread), "thread", "status")
                    state = answers[thread] = _state_of(status)
                    if state in (APPROVAL, QUESTION) and (request := daemon.pending(thread)):
                        answers[request_of(thread)] = name_of(request)
                        answers[start_of(thread)] = str(
                            parse_time(dig(request, "params", "startedAtMs")) or 0
                        )
        except SourceError:
            return {}
        return answers


def request_of(thread: str) -> str:
    return f"{thread} request"


def start_of(thread: str) -> str:
    return f"{thread} start"


def _state_of(status: object) -> str:
    flags = dig(status, "activeFlags") or []
    if "waitingOnApproval" in flags:
        return APPROVAL
    return QUESTION if "waitingOnUserInput" in flags else string(dig(status, "type"))


class AskPane(NamedTuple):
    terminal: Terminal

    @property
    def name(self) -> str:
        return f"pane of {self.terminal.pid}"

    def ask(self) -> dict[str, str]:
        pane = read_pane(self.terminal, TIMEOUT)
        return {self.name: ACTION if ACTION_REQUIRED.match(pane.title) else NO_ACTION} if pane else {}


Question = AskDaemon | AskPane


class Poller:
    """Asks in a thread, which lives only while there is something to ask."""

    def __init__(self) -> None:
        self._questions: frozenset[Question] = frozenset()
        self._answers: dict[str, str] = {}
        self._lock, self._nudge, self._answered = threading.Lock(), threading.Event(), threading.Event()
        self._polling = self._has_looked = False

    def answers(
        self, questions: frozenset[Question], wake: Callable[[], None] | None, *, written: bool
    ) -> dict[str, str]:
        """The latest, by thread or pane. It waits for the first, as a report may take no second look."""
        with self._lock:
            if written or questions != self._questions:
                self._nudge.set()
            self._questions = questions
            if not questions:
                self._answers = {}
            elif not self._polling:
                self._polling = True
                self._answered.clear()
                threading.Thread(target=self._poll, args=[wake], daemon=True).start()
        is_first, self._has_looked = not self._has_looked, True
        if questions and (wake is None or is_first):
            self._answered.wait(TIMEOUT if wake else TIMEOUT * 2)
        return self._answers

    def _poll(self, wake: Callable[[], None] | None) -> None:
        while True:
            self._nudge.clear()
            answers = {name: state for question in self._questions for name, state in question.ask().items()}
            with self._lock:
                changed, self._answers = answers != self._answers, answers
                self._answered.set()
                if wake is None:
                    self._polling = False
                    return
            if changed:
                wake()
            if self._nudge.wait(EVERY):
                time.sleep(AFTER_WRITING)
            with self._lock:
                if not self._questions:
                    self._polling, self._answers = False, {}
                    return

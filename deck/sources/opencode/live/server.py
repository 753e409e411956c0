"""Follows a server. It alone knows for certain who is busy and who is at a prompt."""

import base64
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlencode, urlsplit

from msgspec import Raw, Struct, field
from msgspec.json import Decoder, encode

from deck.config.sections.opencode import ServerSettings
from deck.model.problems import Problem
from deck.model.status import RateLimit
from deck.model.text import brief
from deck.sources.content.rate_limits import rate_limit_in, rate_limit_until
from deck.sources.opencode.live.prompts import BUSY, OpenPrompt, ServerState, asked_at
from deck.sources.records import ANYTHING, decode, dig, parse_time, string, summarise_input
from deck.sources.source import SourceError

T = TypeVar("T")

TIMEOUT = 2.0
STREAM_TIMEOUT = 45.0  # a server sends a heartbeat well within this
FIRST_RETRY, LAST_RETRY = 0.25, 10.0
ANSWER_LIMIT = 16 << 20


class _Status(Struct):
    type: str = ""
    attempt: int = 0
    message: str = ""
    next: float = 0.0  # when it will retry


class _Properties(Struct):
    id: str = ""
    session: str = field(default="", name="sessionID")
    request: str = field(default="", name="requestID")
    status: _Status = field(default_factory=_Status)
    permission: str = ""
    patterns: list[str] = field(default_factory=list)
    questions: Any = None


class _Event(Struct):
    type: str
    properties: Raw = Raw(b"{}")


_EVENT, _PROPERTIES = Decoder(_Event), Decoder(_Properties)
_ASKS, _STATUSES = Decoder(list[_Properties]), Decoder(dict[str, _Status])
_ASKED = ("permission.asked", "question.asked")
_ANSWERED = ("permission.replied", "question.replied", "question.rejected")
_WANTED = (*_ASKED, *_ANSWERED, "session.status", "session.idle")


class Client(ABC):
    """Talks only to the one address: no proxy, and no redirect. Only answering and stopping POST."""

    events: ClassVar[str]  # the path of its stream
    refused: ClassVar[str] = "does not accept the password that it published"

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.state = ServerState()  # replaced whole, so any thread may read it
        self.problem: Problem | None = None
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()
        self._busy: dict[str, str] = {}
        self._served: set[str] = set()
        self._limited: dict[str, RateLimit] = {}
        self._asks: dict[str, OpenPrompt] = {}

    def look(self, wake: Callable[[], None] | None) -> None:
        if wake:
            self.follow(wake)
        else:
            self.ask()

    def ask(self) -> None:
        """Look once, for a report."""
        self._attempt(self._fetch_state)

    def follow(self, wake: Callable[[], None]) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._keep_following, args=[wake], daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def _keep_following(self, wake: Callable[[], None]) -> None:
        delay = FIRST_RETRY
        while not self._stop.is_set():
            began, before = time.monotonic(), self.problem
            self._attempt(lambda: self._stream(wake))
            if self.problem != before or self._served:
                wake()
            delay = FIRST_RETRY if time.monotonic() > began + LAST_RETRY else min(delay * 2, LAST_RETRY)
            self._stop.wait(delay)

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
            return
        except SourceError as error:
            cause, minor = str(error), False
        except (OSError, HTTPException, ValueError) as error:
            cause = f"cannot be reached ({getattr(error, 'strerror', None) or type(error).__name__})"
            minor = isinstance(error, ConnectionRefusedError)  # it is simply not running
        self.problem = Problem(self.settings.url, f"{cause}, so permission prompts are inferred", minor)
        self.state = ServerState(served=frozenset(self._served))

    def _stream(self, wake: Callable[[], None]) -> None:
        # Subscribing comes first, so that nothing falls between fetching the state and the stream.
        with self._open(self.events, STREAM_TIMEOUT) as stream:
            self._fetch_state()
            wake()
            while (line := stream.readline(ANSWER_LIMIT)) and not self._stop.is_set():
                if line.startswith(b"data:"):
                    self._take_event(line[5:])
                    if self._publish():
                        wake()
        raise SourceError("closed its event stream")

    @abstractmethod
    def _fetch_state(self) -> None: ...

    @abstractmethod
    def _take_event(self, content: bytes) -> None: ...

    @abstractmethod
    def _password(self) -> str:
        """Empty if none is needed."""

    def _mark_idle(self, session: str) -> None:
        """An abort also removes the session's prompts, with no event for them."""
        self._busy.pop(session, None)
        self._asks = {name: ask for name, ask in self._asks.items() if ask.session != session}

    def _publish(self) -> bool:
        before, asks = self.state, tuple(self._asks.values())
        self.state = ServerState(True, frozenset(self._served), self._busy.copy(), asks, self._limited.copy())
        return self.state != before

    def _fetch(self, path: str, decoder: "Decoder[T]") -> T:
        with self._open(path, TIMEOUT) as response:
            answer = decode(response.read(ANSWER_LIMIT), decoder)
        if answer is None:
            raise SourceError(f"does not answer {path} as OpenCode does")
        return answer

    def exchange(self, path: str, body: object = None) -> Any:
        """One request, which is a POST if it has a body. Returns the JSON of the response."""
        with self._open(path, TIMEOUT, None if body is None else encode(body)) as response:
            return decode(response.read(ANSWER_LIMIT), ANYTHING)

    @contextmanager
    def _open(self, path: str, timeout: float, body: bytes | None = None) -> Iterator[HTTPResponse]:
        settings, headers = self.settings, {"Content-Type": "application/json"} if body else {}
        if password := self._password():
            secret = base64.b64encode(f"{settings.username}:{password}".encode()).decode()
            headers["Authorization"] = f"Basic {secret}"
        address = urlsplit(settings.url)
        kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
        connection = kind(address.netloc, timeout=timeout)
        query = f"?{urlencode({'directory': settings.directory})}" if settings.directory else ""
        try:
            connection.request(
                "POST" if body else "GET", address.path.rstrip("/") + path + query, body, headers
            )
            with connection.getresponse() as response:
                if response.status in (401, 403):
                    raise SourceError(self.refused)
                if response.status not in (200, 204):
                    raise SourceError(f"answers {path} with HTTP status {response.status}")
                yield response
        finally:
            connection.close()


class Server(Client):
    """One of version 1 that the config names."""

    events = "/event"
    refused = "wants a password, or another one (see password_env in the config)"

    def __init__(self, settings: ServerSettings, environment: Mapping[str, str]) -> None:
        super().__init__(settings)
        self._environment = environment

    def _password(self) -> str:
        variable = self.settings.password_env
        if variable and not self._environment.get(variable):
            raise SourceError(f"needs its password in ${variable}, which is not set")
        return self._environment[variable] if variable else ""

    def _take_event(self, content: bytes) -> None:
        event = decode(content, _EVENT)
        if event and event.type in _WANTED and (about := decode(event.properties, _PROPERTIES)):
            self._take(event.type, about)

    def _fetch_state(self) -> None:
        statuses = self._fetch("/session/status", _STATUSES)
        asks = self._fetch("/permission", _ASKS)
        self._busy, self._asks = {}, {ask.id: self._asks[ask.id] for ask in asks if ask.id in self._asks}
        self._limited = {}
        for session, status in statuses.items():
            self._take("session.status", _Properties(session=session, status=status))
        for ask in asks:
            self._take("permission.asked", ask)
        self.problem = None
        self._publish()

    def _take(self, kind: str, about: _Properties) -> None:
        status = about.status
        if about.session:
            self._served.add(about.session)
        if kind not in (*_ASKED, *_ANSWERED):
            self._limited.pop(about.session, None)
        if kind in _ASKED:
            what = summarise_input(about.questions) or brief(" ".join([about.permission, *about.patterns]))
            prompt = OpenPrompt(about.session, asked_at(about.id), "permission prompt", brief(about.id), what)
            if kind == "question.asked":
                prompt = prompt._replace(why="question", choices=labels_of(about.questions), kind=None)
            self._asks.setdefault(about.id, prompt)
        elif kind in _ANSWERED:
            self._asks.pop(about.request, None)
        elif status.type == "busy":
            self._busy[about.session] = BUSY
        elif status.type == "retry":
            self._busy[about.session] = brief(f"its server is on retry {status.attempt}: {status.message}")
            if rate_limit_in(status.message, now := time.time()):
                self._limited[about.session] = rate_limit_until(parse_time(status.next), now)
        else:
            self._mark_idle(about.session)


def labels_of(questions: object) -> tuple[str, ...]:
    """Several questions have no one list of choices."""
    options = dig(questions[0], "options") if isinstance(questions, list) and len(questions) == 1 else None
    return (
        tuple(brief(string(dig(option, "label"))) for option in options) if isinstance(options, list) else ()
    )

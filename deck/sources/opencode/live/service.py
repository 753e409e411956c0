"""Follows OpenCode 2's background service, at the address and with the password that it publishes."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from ipaddress import ip_address
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlsplit

from msgspec import Struct, field
from msgspec.json import Decoder

from deck.config.sections.opencode import ServerSettings
from deck.model.observations import Terminal
from deck.model.status import PromptKind
from deck.model.text import brief
from deck.sources.live.liveness import SLACK
from deck.sources.live.processes import ProcessTable
from deck.sources.opencode.live.prompts import BUSY, OpenPrompt, asked_at
from deck.sources.opencode.live.server import Client, labels_of
from deck.sources.opencode.store_source import StoreSource
from deck.sources.records import decode, dig, modified_ns, read_document, string
from deck.sources.source import SourceError

T = TypeVar("T")

RETRY = 2.0  # seconds between attempts to connect


class _Published(Struct):
    pid: int
    url: str


class _Secret(_Published):
    password: str = ""


class _Info(Struct):
    pid: int


class _Ask(Struct):
    """A permission request or a form. An event's data has the same fields."""

    id: str = ""
    session: str = field(default="", name="sessionID")
    request: str = field(default="", name="requestID")
    action: str = ""
    resources: list[str] = field(default_factory=list)
    title: str = ""
    fields: list[Any] = field(default_factory=list)
    form: "_Ask | None" = None


class _Event(Struct):
    type: str
    data: _Ask = field(default_factory=_Ask)


class _Answer(Struct, Generic[T]):
    data: T


_PUBLISHED, _SECRET, _INFO, _EVENT = Decoder(_Published), Decoder(_Secret), Decoder(_Info), Decoder(_Event)
_ACTIVE, _ASKS = Decoder(_Answer[dict[str, Any]]), Decoder(_Answer[list[_Ask]])
_ENDINGS = tuple(f"session.execution.{how}" for how in ("succeeded", "failed", "interrupted"))


def find_service(file: str, candidates: Iterable[Terminal]) -> tuple[Terminal, str] | None:
    """The living process that wrote the file, and its address. A killed service leaves the file behind."""
    published, written = read_document(file, _PUBLISHED), modified_ns(file) / 1e9
    for process in candidates if published else ():
        if published and process.pid == published.pid and process.started - SLACK <= written:
            return (process, published.url) if _is_loopback(published.url) else None
    return None


def published_services(source: StoreSource, processes: ProcessTable) -> Iterator["Service"]:
    """Those that live now, unless the config turns them off."""
    living = list(filter(None, map(processes.terminal, processes.named(*source.description.programs))))
    for folder in source.state_folders if source.settings().service else ():
        if published := find_service(file := os.path.join(folder, "service.json"), living):
            yield Service(file, *published)


def _is_loopback(url: str) -> bool:
    """Only a number will do, since a name could resolve to anything."""
    try:
        return ip_address(urlsplit(ServerSettings(url).url).hostname or "").is_loopback
    except ValueError:
        return False


class Service(Client):
    """Of one process. The password is read for each request, and is never kept."""

    events = "/api/event"

    def __init__(self, file: str, process: Terminal, url: str) -> None:
        super().__init__(ServerSettings(url, username=os.path.basename(os.path.dirname(file))))
        self._file, self.process = file, process
        self._next_attempt = 0.0

    def follow(self, wake: Callable[[], None]) -> None:
        """Call it only while the process is seen alive: afterwards, another program may have its port."""
        if self._thread is None:
            self.ask()  # so that the first look is already certain
        elif self._thread.is_alive() or time.monotonic() < self._next_attempt:
            return
        self._thread, self._next_attempt = None, time.monotonic() + RETRY
        super().follow(wake)

    def _keep_following(self, wake: Callable[[], None]) -> None:
        self._attempt(self._check_identity)
        if self.problem is None:
            self._attempt(lambda: self._stream(wake))
        wake()

    def _password(self) -> str:
        secret = read_document(self._file, _SECRET)
        if secret is None or (secret.pid, secret.url) != (self.process.pid, self.settings.url):
            raise ConnectionRefusedError  # it is shutting down
        return secret.password

    def _check_identity(self) -> None:
        if self._fetch("/api/info", _INFO).pid != self.process.pid:
            raise SourceError("is not the service that published this address")
        self.problem = None

    def _fetch_state(self) -> None:
        self._check_identity()
        active, known = self._fetch("/api/session/active", _ACTIVE).data, self._asks
        self._busy, self._asks = dict.fromkeys(active, BUSY), {}
        for session in active:
            for kind in ("permission", "form"):
                for ask in self._fetch(f"/api/session/{quote(session, safe='')}/{kind}", _ASKS).data:
                    self._asks[ask.id] = known.get(ask.id) or _prompt(ask)
        self._publish()

    def _take_event(self, content: bytes) -> None:
        if (event := decode(content, _EVENT)) is None:
            return
        about = event.data.form or event.data
        if event.type == "session.execution.started":
            self._busy[about.session] = BUSY
        elif event.type in _ENDINGS:
            self._mark_idle(about.session)
        elif event.type in ("permission.asked", "form.created"):
            self._asks.setdefault(about.id, _prompt(about))
        elif event.type in ("permission.replied", "form.replied", "form.cancelled"):
            self._asks.pop(about.request or about.id, None)


def _prompt(ask: _Ask) -> OpenPrompt:
    since = asked_at(ask.id)
    if ask.action:
        what = brief(" ".join([ask.action, *ask.resources]))
        return OpenPrompt(ask.session, since, "permission prompt", brief(ask.id), what)
    question = string(dig(ask.fields[0], "description")) if ask.fields else ""
    text, choices = brief(question or ask.title), labels_of(ask.fields)
    return OpenPrompt(ask.session, since, "question", brief(ask.id), text, choices, PromptKind.QUESTION)

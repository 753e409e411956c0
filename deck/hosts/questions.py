"""Questions that come up while connecting. A password or passphrase is used once, and never kept."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from enum import Enum
from typing import NamedTuple

from deck.model.problems import UserError
from deck.model.text import clean_block

CONNECT_TIMEOUT = 20.0
QUESTION_LIMIT = 1000
YES = "yes"
CANCELLED = "signing in was cancelled"


class Wants(Enum):
    SECRET = "secret"  # not shown as it is typed
    TEXT = "text"
    CONSENT = "consent"  # the answer is YES, or None


class Question(NamedTuple):
    host: str
    text: str
    wants: Wants


Ask = Callable[[Question], Awaitable[str | None]]  # None if the user declines


class Denied(UserError):
    """Trying again at once would not help, and could lock the account."""

    def __init__(self, message: str, *, final: bool = False) -> None:
        super().__init__(message)
        self.final = final  # only the user may have it tried again, as it would ask them again


class HostKeyRefused(Denied):
    """The host may not be the one that was meant, so no other way in may be tried."""


class Keyring:
    """The keys that the user has unlocked, in memory alone, so that one passphrase serves every host."""

    def __init__(self) -> None:
        self.unlocked: dict[str, object] = {}
        self.refusals: Counter[str] = Counter()  # how often the user would not unlock each
        self.lock = asyncio.Lock()


class LoginPrompter:
    """Asks the questions of one attempt to connect, and pauses its timeout while the user answers."""

    def __init__(self, host: str, ask: Ask | None, limit: asyncio.Timeout) -> None:
        self.can_ask, self.asked, self.declined = ask is not None, False, False
        self._host, self._ask, self._limit = host, ask, limit
        self._pending: set[asyncio.Future[str | None]] = set()
        self._closed = False
        self.timeout = CONNECT_TIMEOUT

    async def __call__(self, text: str, wants: Wants = Wants.SECRET) -> str | None:
        if self._ask is None or self.declined or self._closed or self._limit.expired():
            return None
        self.asked = True
        question = Question(self._host, clean_block(text[-QUESTION_LIMIT:]).strip(), wants)
        self._pending.add(pending := asyncio.ensure_future(self._ask(question)))
        with self.paused():
            answer = await pending
        self.declined = answer is None
        return answer

    def decline(self) -> None:
        """The user has just said no to the same question, from another host."""
        self.asked = self.declined = True

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._set_limit(None)
        try:
            yield
        finally:
            self.restart_timeout()

    def restart_timeout(self, seconds: float | None = None) -> None:
        self.timeout = seconds or CONNECT_TIMEOUT
        self._set_limit(asyncio.get_running_loop().time() + self.timeout)

    def _set_limit(self, when: float | None) -> None:
        if not self._closed and not self._limit.expired():
            self._limit.reschedule(when)

    def close(self) -> None:
        self._closed = True
        for pending in self._pending:
            pending.cancel()


@asynccontextmanager
async def attempt(host: str, ask: Ask | None) -> AsyncIterator[LoginPrompter]:
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT) as limit:
            prompter = LoginPrompter(host, ask, limit)
            try:
                yield prompter
            except UserError as error:
                if prompter.asked:
                    kind = type(error) if isinstance(error, Denied) else Denied
                    raise kind(str(error), final=True) from None
                raise
            finally:
                prompter.close()
    except TimeoutError:
        raise UserError(f"no answer within {prompter.timeout:g}s") from None


def one_at_a_time(ask: Ask) -> Ask:
    lock = asyncio.Lock()

    async def in_turn(question: Question) -> str | None:
        async with lock:
            return await ask(question)

    return in_turn

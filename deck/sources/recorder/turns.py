"""An agent's status, and how its turns end."""

from msgspec.structs import replace

from deck.model import events as e
from deck.model.status import WORKING, PromptKind, RateLimit, Status
from deck.model.text import SIGNAL_LIMIT, brief
from deck.sources.content.rate_limits import rate_limit_in, rate_limit_until
from deck.sources.recorder.identity import IdentityRecorder

NO_REPLY = "its turn ended with no reply"


class TurnRecorder(IdentityRecorder):
    in_turn: bool = False
    asked: bool = False  # something was delivered since the last ending
    replied: bool = False  # the model has said or called something since then, and since the last prompt
    last_ending: e.StatusChange | None = None

    def status(
        self, status: Status, why: str, *, certain: bool = True, asks: PromptKind | None = None,
        rate_limit: RateLimit | None = None,
    ) -> None:  # fmt: skip
        """A failure whose words speak of a rate limit is marked as one without `rate_limit`."""
        t, self.in_turn = self.clock.tick(), status is Status.RUNNING
        if status is Status.FAILED:
            rate_limit = rate_limit or rate_limit_in(why, t)
        why = brief(why, SIGNAL_LIMIT)
        self.out.emit(
            change := e.StatusChange(t, self.agent, status, why, certain, asks=asks, rate_limit=rate_limit)
        )
        if status not in WORKING:
            self.last_ending, self.asked, self.replied = change, False, False

    def end_turn(self, *, certain: bool = True) -> None:
        """With no reply, success is only inferred. With no prompt either, the last ending stands."""
        if self.replied:
            self.status(Status.DONE, "its turn ended", certain=certain)
        elif self.asked or self.last_ending is None:
            self.status(Status.DONE, NO_REPLY, certain=False)
        else:
            self.in_turn = False
            self.out.emit(replace(self.last_ending, t=self.clock.tick(), routine=True))

    def left_unfinished(self) -> None:
        """Something new has begun, and nothing recorded how the last turn ended."""
        self.status(Status.STOPPED, "its turn was left unfinished", certain=False)

    def waits_for_rate_limit(self, retry_at: float = 0.0) -> None:
        """A request was refused, and the engine will try it again."""
        t, why = self.clock.tick(), "it waits for a rate limit"
        limit = rate_limit_until(retry_at, t)
        self.out.emit(e.StatusChange(t, self.agent, Status.WAITING, why, rate_limit=limit))

    def restarted(self) -> None:
        """A new process took the agent over."""
        self.out.emit(e.Restart(self.clock.tick(), self.agent))

    def heartbeat(self, interval: float, *, overdue_at: float = 0.0) -> None:
        self.out.emit(e.Heartbeat(self.clock.tick(), self.agent, interval, overdue_at))

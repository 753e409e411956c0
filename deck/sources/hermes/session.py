"""A session's events."""

import re
from collections.abc import Iterator

from msgspec.structs import astuple

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief, reason
from deck.model.tokens import NO_TOKENS, Tokens
from deck.sources.hermes.history import History
from deck.sources.hermes.records import ANYTHING, Message, Spend, hermes_id, job_id
from deck.sources.parser import TICK, Clock
from deck.sources.records import decode, describe_input, parse_time, summarise_input

MOST_SHARES = 20_000

_CRON_RUN = re.compile(r"cron_(.+)_\d{8}_\d{6}")
_WAITS = {"delegate_task": e.Waits.CHILDREN, "clarify": e.Waits.HUMAN}
_SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")
_NOTICES = {"[ASYNC DELEGATION": e.Verb.RESULT, "[IMPORTANT:": e.Verb.WAKE, "[SYSTEM": e.Verb.WAKE}
_BY_HUMAN = re.compile(r"BLOCKED: (?:User denied|[\w ]{1,40} denied by user)")


class Teller:
    """Tells one session from start to end. Hermes rewrites rows, so there is no telling only the news."""

    def __init__(self, history: History) -> None:
        self._history, first = history, history.first
        self._agent, self._clock = hermes_id(first.id), Clock(parse_time(history.session.started_at) or 0.0)
        run, delegator = _CRON_RUN.fullmatch(first.id), first.marker("_delegate_from")
        self._started = self._clock.t
        self._job = job_id(run[1]) if run else ""
        self._parent = hermes_id(delegator) if delegator else self._job
        self._prompted, self._in_turn = first is not history.session, False
        self._unread: list[int] = []
        self._calls: dict[str | None, e.ToolCall] = {}
        self._responded: list[float] = []

    def events(self) -> Iterator[e.Event]:
        yield from self._introduce()
        for message in self._history.messages:
            self._clock.t = max(self._clock.t, parse_time(message.timestamp) or 0)
            if message.role == "tool":
                yield from self._returned(message)
            elif message.text.startswith(_SUMMARIES):
                yield e.Note(self._clock.tick(), self._agent, "compacted its context", message.id)
            elif message.role == "user":
                yield from self._received(message)
            elif message.role == "assistant":
                yield from self._answered(message)
        yield from self._spent()
        yield from self._ended()

    def _introduce(self) -> Iterator[e.Event]:
        session, agent, tick = self._history.session, self._agent, self._clock.tick
        role, cwd = e.Role.TASK if self._parent else e.Role.MAIN, brief(session.cwd or "", 4096)
        yield e.Profile(
            tick(), agent, role, brief(session.source or ""), cwd, model=brief(session.model or "")
        )
        if hermes_id(session.id) != agent:
            yield e.Alias(tick(), agent, hermes_id(session.id))
        elif self._parent:
            yield e.Link(tick(), agent, self._parent, recurring=self._parent == self._job)
        elif session.parent_session_id:
            yield e.Note(tick(), agent, brief(f"follows from {session.parent_session_id}"))
            yield e.StatusChange(tick(), agent, Status.DONE, "not prompted yet", certain=False)
        if session.title:
            yield e.Label(tick(), agent, brief(session.title))

    def _received(self, message: Message) -> Iterator[e.Event]:
        agent, tick, text = self._agent, self._clock.tick, brief(message.text, SIGNAL_LIMIT)
        key, notice = _key(agent, message), next((v for s, v in _NOTICES.items() if text.startswith(s)), None)
        if self._parent and not self._prompted:
            sender, verb = self._parent, e.Verb.SPAWN
            yield e.Sent(self._started + TICK / 2, agent, key, agent, verb, text, sender)
        elif notice or self._parent:
            sender, verb = "", notice or e.Verb.WAKE
        else:
            sender, verb = e.HUMAN, e.Verb.PROMPT
        if text and not self._prompted:
            yield e.Label(tick(), agent, "run" if self._job else brief(text), e.Rank.GUESSED)
        self._prompted = self._in_turn = True
        self._unread.append(key)
        yield e.Delivery(tick(), agent, key, sender, verb, text, message.id)

    def _answered(self, message: Message) -> Iterator[e.Event]:
        agent, tick, calls = self._agent, self._clock.tick, message.calls
        yield e.Request(tick(), agent)
        self._responded.append(tick())
        for key in self._unread:
            yield e.Receipt(tick(), agent, key, "its model replied after the delivery")
        self._unread, self._calls, self._in_turn = [], {}, bool(calls)
        if text := brief(message.text):
            yield e.Reply(tick(), agent, text, message.id)
        for number, call in enumerate(calls):
            tool, arguments = brief(call.tool), call.input
            self._calls[call.id] = event = e.ToolCall(
                tick(), agent, _key(agent, message, number), tool, summarise_input(arguments), message.id,
                e.digest_of(describe_input(arguments).encode()), _WAITS.get(tool, e.Waits.TOOL),
            )  # fmt: skip
            yield event
        if message.finish_reason == "content_filter":
            why = reason(message.text) or "The provider filtered the reply."
            yield e.Refusal(tick(), agent, e.Refuser.MODEL, "to reply", why)
        if not calls:
            # No record names a session's process, so one that is left open may be idle or gone.
            yield e.StatusChange(tick(), agent, Status.DONE, "its turn ended", certain=False)

    def _returned(self, message: Message) -> Iterator[e.Event]:
        call = self._calls.pop(message.tool_call_id, None)
        if call is None:
            return
        content = message.text.encode()
        result = decode(content, ANYTHING) if content.startswith(b"{") else None
        fields = result if isinstance(result, dict) else {}
        error = str(fields.get("error") or "")
        failed = bool(error or fields.get("exit_code") or fields.get("success") is False)
        yield e.ToolResult(
            self._clock.tick(), self._agent, call.key, failed, message.id, e.digest_of(content)
        )
        if error.startswith("BLOCKED"):
            by, what = (
                e.Refuser.HUMAN if _BY_HUMAN.match(error) else e.Refuser.RULE,
                f"{call.name} {call.summary}",
            )
            yield e.Refusal(self._clock.tick(), self._agent, by, what.strip(), reason(error))

    def _spent(self) -> Iterator[e.Event]:
        """Only sums are stored. A share for each request keeps one from being priced as a long prompt."""
        history, times = self._history, self._responded or [self._clock.tick()]
        parts = [(spend, _tokens(spend)) for spend in history.by_model]
        itemised = sum((tokens for spend, tokens in parts if not spend.task), NO_TOKENS)
        rest = (
            max(a - b, 0) for a, b in zip(astuple(_tokens(history.total)), astuple(itemised), strict=True)
        )
        for row, (spend, tokens) in enumerate([*parts, (history.total, Tokens(*rest))]):
            count = min(max(spend.api_call_count or len(times), 1), MOST_SHARES)
            model, provider = brief(spend.model or ""), brief(spend.billing_provider or "")
            for n in range(count if tokens.total else 0):
                share = Tokens(*(whole * (n + 1) // count - whole * n // count for whole in astuple(tokens)))
                t, key = times[n * len(times) // count], e.key_of(f"{history.session.id} {row} {n}")
                yield e.Response(t, self._agent, key, model, share, provider=provider, aside=True)

    def _ended(self) -> Iterator[e.Event]:
        session = self._history.session
        ended, cause = parse_time(session.ended_at), brief(session.end_reason or "no reason given")
        if ended is None or cause == "compression":
            return
        t = max(self._clock.tick(), ended)
        if self._in_turn:  # a failed request leaves no row, so it looks the same
            yield e.StatusChange(
                t, self._agent, Status.STOPPED, f"it ended mid-turn ({cause})", certain=False
            )
        else:
            yield e.StatusChange(t, self._agent, Status.DONE, f"it ended ({cause})")


def body(message: Message, event: e.Event) -> str:
    if type(event) is not e.ToolCall:
        return message.text
    calls = (call for n, call in enumerate(message.calls) if _key(event.agent, message, n) == event.key)
    return next((describe_input(call.input) for call in calls), "")


def _key(agent: str, message: Message, number: int = 0) -> int:
    return e.key_of(f"{agent} {message.id} {number}")


def _tokens(spend: Spend) -> Tokens:
    counts = spend.input_tokens, spend.output_tokens, spend.cache_read_tokens, spend.cache_write_tokens
    return Tokens(*(count or 0 for count in counts))

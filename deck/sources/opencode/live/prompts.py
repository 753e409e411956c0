"""Infers permission prompts. In the store, one looks like a running tool that has no output yet."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from deck.model.events import agent_id
from deck.model.observations import PERMISSION_CHOICES, Observation, Presence
from deck.model.status import PromptKind, RateLimit
from deck.model.text import brief
from deck.sources.opencode.live.log import Ask, Log
from deck.sources.opencode.records import IDLE
from deck.sources.opencode.store import Rows
from deck.sources.records import parse_time, summarise_input

LOOKED_AT = 16  # of a session's newest messages: prompts can queue behind the open step
# Seconds from the start of a call to its prompt, by whether the prompt names what the call is about.
NAMED_WITHIN, UNNAMED_WITHIN = 60.0, 3.0
BETWEEN_STEPS = 5.0
EARLY = 0.5  # a tool can ask before its start is recorded
SHELL_START = 5.0  # seconds after which, with no log to say otherwise, an unstarted command is at a prompt

BUSY = "its server says it is busy"

_PERMISSIONS = {"write": "edit", "apply_patch": "edit", "patch": "edit", "multiedit": "edit"}
LONGEST_WAIT = 30 * 86_400.0
_TIMED_ID = re.compile(r"[a-z]{3}_([0-9a-f]{9})[0-9a-f]{3}")
_OF_ANY_TOOL = ("external_directory", "doom_loop")


class Call(NamedTuple):
    start: float
    tool: str
    summary: str
    silent: bool  # still running, and it has reported nothing
    end: float


class LatestStep(NamedTuple):
    """How a session's record ends."""

    written: float = 0.0  # when its newest message was created, or it was forked
    open: bool = False  # its newest step is
    unanswered: bool = False  # the newest message is the user's, and no step is open
    calls: tuple[Call, ...] = ()  # of the open step
    between: bool = False  # its newest step ended in tool calls, so another may follow
    began: float = 0.0  # the open step

    @property
    def under_way(self) -> bool:
        return self.open or self.unanswered or self.between


class OpenPrompt(NamedTuple):
    session: str
    since: float
    why: str
    id: str = ""  # by which a server takes the answer
    text: str = ""
    choices: tuple[str, ...] = PERMISSION_CHOICES
    kind: PromptKind | None = PromptKind.PERMISSION  # None if the open call tells better


class ServerState(NamedTuple):
    """What a server has said. It is not in `server`, so that HTTP is imported only when one is configured."""

    connected: bool = False
    served: frozenset[str] = frozenset()  # every session that it has spoken of
    busy: Mapping[str, str] = {}  # in words
    prompts: tuple[OpenPrompt, ...] = ()
    limited: Mapping[str, RateLimit] = {}  # the busy sessions that only wait to retry


def asked_at(request: str) -> float:
    """A request's id holds the last 36 bits of its time in milliseconds. Any other was asked just now."""
    now = time.time()
    if found := _TIMED_ID.match(request):
        now_ms = int(now * 1000)
        made = (now_ms - (now_ms - int(found[1], 16)) % (1 << 36)) / 1000
        if now - made < LONGEST_WAIT:
            return made
    return now


def latest_of(rows: Rows) -> LatestStep:
    written, unanswered = 0.0, False
    for name in reversed(rows.message_ids(LOOKED_AT)):
        if (message := rows.message(name)) is None:
            continue
        if message.role not in ("user", "assistant", IDLE):
            continue
        # A fork's messages are older than the fork.
        written = written or parse_time(max(message.created, rows.session().time.created or 0)) or 0.0
        if message.role == IDLE:
            break
        if message.role != "assistant":
            unanswered = True
        elif message.time.completed:
            just_now = time.time() < (parse_time(message.time.completed) or 0.0) + BETWEEN_STEPS
            return LatestStep(written, False, unanswered, between=just_now and message.finish == "tool-calls")
        else:
            calls = (
                Call(
                    parse_time(state.time.start) or 0.0, part.tool, summarise_input(state.arguments()),
                    state.status == "running" and state.metadata is None, parse_time(state.time.end) or 0.0,
                )
                for part in rows.parts(name)
                if part and (state := part.state)
            )  # fmt: skip
            return LatestStep(written, True, False, tuple(calls), began=parse_time(message.created) or 0.0)
    return LatestStep(written, False, unanswered)


def inferred_prompts(sessions: Mapping[str, LatestStep], log: Log, now: float) -> dict[str, OpenPrompt]:
    """The sessions that seem to be at a prompt. The log names no session, and never the answer."""
    calls = [(session, call) for session, latest in sessions.items() for call in latest.calls]
    found: dict[str, OpenPrompt] = {}
    if not any(call.silent for _, call in calls):
        return found
    for ask in log.asks:
        mine = (pair for pair in calls if log.runs.get(pair[0], ask.run) == ask.run)
        if (asker := _asker(ask, mine)) and asker[1].silent:
            calls.remove(asker)
            why = f"its log shows a permission prompt, and its {asker[1].tool} call has not gone on since"
            found.setdefault(asker[0], OpenPrompt(asker[0], ask.t, why, ask.id))
    for session, call in calls:
        if call.silent and call.tool == "bash" and session not in log.runs and now > call.start + SHELL_START:
            why = "its command has not started, as at a permission prompt"
            found.setdefault(session, OpenPrompt(session, call.start, why))
    return found


def _asker(ask: Ask, calls: Iterable[tuple[str, Call]]) -> tuple[str, Call] | None:
    """The call that the prompt was likeliest about, whether or not it has gone on since."""
    patterns = [brief(pattern.rstrip("*/").removeprefix("../"), 400)[:80] for pattern in ask.patterns]
    fitting = []
    for session, call in calls:
        named = any(pattern and pattern in call.summary for pattern in patterns)
        latest = call.end or call.start + (NAMED_WITHIN if named else UNNAMED_WITHIN)
        related = ask.permission in (_PERMISSIONS.get(call.tool, call.tool), *_OF_ANY_TOOL)
        if related and call.start - EARLY <= ask.t <= latest:
            fitting.append((not named, not call.silent, abs(ask.t - call.start), session, call))
    return min(fitting)[-2:] if fitting else None


def mark_blocked(
    engine: str, found: dict[str, Observation], roots: Mapping[str, str], prompts: Iterable[OpenPrompt],
    *, certain: bool,
) -> None:  # fmt: skip
    """Each session that asks is blocked, in its root's process. Its oldest prompt is the one on screen."""
    by_session = defaultdict[str, list[OpenPrompt]](list)
    for prompt in prompts:
        by_session[prompt.session].append(prompt)
    for session, (prompt, *others) in by_session.items():
        root = found.get(roots.get(session, "")) or Observation("", Presence.ALIVE, "")
        found[session] = replace(
            root, agent=agent_id(engine, session), presence=Presence.BLOCKED, why=prompt.why,
            since=prompt.since, certain=certain, moved_on=False, prompt=prompt.text, prompt_id=prompt.id,
            choices=prompt.choices, prompt_kind=prompt.kind, prompts=1 + len(others) if certain else 0,
            rate_limit=None,
        )  # fmt: skip


def limited(agent: str, root: Observation, limit: RateLimit, why: str, *, certain: bool) -> Observation:
    """The agent waits for a rate limit, in its root's process."""
    return replace(root, agent=agent, presence=Presence.BUSY, why=why, certain=certain, rate_limit=limit)

"""Infers permission prompts. In the store, one looks like a tool that has begun and said nothing since."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from deck.sources.opencode.logbook import Ask, Logbook
from deck.sources.opencode.store import Rows
from deck.sources.records import parse_time, summarise_input

LOOKED_AT = 16  # of a session's newest messages: prompts can queue behind the open step
ASKED_WITHIN = 10.0  # seconds from the start of a call
EARLY = 0.5  # a tool can ask before its start is recorded
SHELL_START = 5.0  # seconds after which, with no log to say otherwise, an unstarted command is at a prompt

_PERMISSIONS = {"write": "edit", "apply_patch": "edit", "patch": "edit", "multiedit": "edit"}
_OF_ANY_TOOL = ("external_directory", "doom_loop")


class Call(NamedTuple):
    start: float
    tool: str
    summary: str
    silent: bool  # still running, and it has reported nothing
    end: float


class Latest(NamedTuple):
    """How a session's record ends."""

    written: float = 0.0  # when its newest message was created
    open: bool = False  # its newest step is
    unanswered: bool = False  # the newest message is the user's, and no step is open
    calls: tuple[Call, ...] = ()  # of the open step


class Suspicion(NamedTuple):
    since: float
    why: str


def latest_of(rows: Rows) -> Latest:
    written, unanswered = 0.0, False
    for name in reversed(rows.message_ids(LOOKED_AT)):
        if (message := rows.message(name)) is None:
            continue
        written = written or parse_time(message.created) or 0.0
        if message.role != "assistant":
            unanswered = True
        elif message.time.completed:
            break
        else:
            calls = (
                Call(
                    parse_time(state.time.start) or 0.0, part.tool, summarise_input(state.arguments()),
                    state.status == "running" and state.metadata is None, parse_time(state.time.end) or 0.0,
                )
                for part in rows.parts(name)
                if part and (state := part.state)
            )  # fmt: skip
            return Latest(written, True, False, tuple(calls))
    return Latest(written, False, unanswered)


def suspicions(sessions: Mapping[str, Latest], log: Logbook, now: float) -> dict[str, Suspicion]:
    """The sessions that seem to be at a prompt. The log names no session, and never the answer."""
    calls = [(session, call) for session, latest in sessions.items() for call in latest.calls]
    found: dict[str, Suspicion] = {}
    if not any(call.silent for _, call in calls):
        return found
    for ask in log.asks:
        mine = (pair for pair in calls if log.runs.get(pair[0], ask.run) == ask.run)
        if (asker := _asker(ask, mine)) and asker[1].silent:
            calls.remove(asker)
            why = f"its log shows a permission prompt, and its {asker[1].tool} call has not gone on since"
            found.setdefault(asker[0], Suspicion(ask.t, why))
    for session, call in calls:
        if call.silent and call.tool == "bash" and session not in log.runs and now > call.start + SHELL_START:
            why = "its command has not started, as at a permission prompt"
            found.setdefault(session, Suspicion(call.start, why))
    return found


def _asker(ask: Ask, calls: Iterable[tuple[str, Call]]) -> tuple[str, Call] | None:
    fitting = [
        (session, call)
        for session, call in calls
        if call.start - EARLY <= ask.t <= (call.end or call.start + ASKED_WITHIN)
        and ask.permission in (_PERMISSIONS.get(call.tool, call.tool), *_OF_ANY_TOOL)
    ]

    def unlikeliness(pair: tuple[str, Call]) -> tuple[bool, bool, float]:
        call = pair[1]
        named = call.summary.rpartition("/")[2][:40] in ask.patterns
        return not named, not call.silent, abs(ask.t - call.start)

    return min(fitting, key=unlikeliness, default=None)

"""Answers an engine's hook, and refuses the next call of a run that is over a limit."""

import json
import sys
import time
from collections.abc import Iterator
from math import inf
from typing import IO, Any

from deck.analysis.guards import thresholds
from deck.analysis.guards.alert_sets import dismissals
from deck.analysis.guards.alerts import Alert, Guard, limit_text
from deck.analysis.guards.guard_limits import GuardLimits
from deck.analysis.guards.hook_state import HookState, TranscriptState
from deck.analysis.mining.profiles import RunProfiles
from deck.analysis.mining.sizes import RATE_WINDOW, Depth
from deck.config.file import Config
from deck.config.sections.guards import Section
from deck.model import events as e
from deck.model.state import Pricer, unpriced
from deck.model.text import brief
from deck.sources.live.hook import ToolHook, tool_hook
from deck.sources.repositories import project_at

SIZE_LIMIT = 32 << 20
READING_TIME = 0.025  # no further piece of a transcript is begun after this; the next call goes on
REFUSALS_BEFORE_STOPPING = 3

_ADVICE = {
    Guard.LOOP: "Repeating it will not help. Try another way, or stop and tell the user.",
    Guard.SPAWN_EXPLOSION: "Spawn no more agents. Do the rest yourself, or stop and tell the user.",
    Guard.BUDGET: "Make no more calls. Sum up where things stand, and stop.",
}


def answer(stream: IO[bytes]) -> str:
    """What to print. Without a refusal the call goes on to the user's own rules, also if deck fails."""
    hook = tool_hook()
    try:
        if len(given := stream.read(SIZE_LIMIT + 1)) > SIZE_LIMIT:
            raise ValueError(f"it is larger than the limit of {SIZE_LIMIT >> 20} MiB")
        call = hook(given)
        reply = _Check(call).answer() if call.applies else None
    except Exception as error:
        warning = (
            f"deck's guards and budget are off, as this call cannot be checked: {brief(str(error), 400)}"
        )
        print(warning, file=sys.stderr)
        reply = hook.warning(warning)
    return json.dumps(reply) + "\n" if reply else ""


class _Check:
    def __init__(self, call: ToolHook) -> None:
        self._call, self._config = call, Config.load()
        self._section = self._config.get(Section)
        project = project_at(call.cwd)
        names = project.names_at(call.cwd)
        self._limits = GuardLimits(self._section, RunProfiles.load(), call.engine, project.key, names)
        self._root, self._agent, self._key = call.root, call.agent, call.call_key
        # Only a budget that the user chose may stop work.
        self._budgets = self._limits.chosen("tokens"), self._limits.chosen("dollars")
        self._session = HookState.load(call.root_transcript, priced=bool(self._budgets[1]))
        self._needs_family = call.is_spawn or any(self._budgets)
        self._paths = {call.root: call.root_transcript}
        if call.agent != call.root or self._needs_family:
            self._paths |= call.subagent_transcripts()

    def answer(self) -> dict[str, Any] | None:
        own, session = self._paths.get(self._agent), self._session
        parser, deadline = self._call.parser, time.monotonic() + READING_TIME
        caught_up = own is not None and session.read(own, parser, deadline)
        all_read = self._needs_family and all(
            session.read(path, parser, deadline) for path in self._paths.values()
        )
        transcript = session.files[own] if own and caught_up else TranscriptState()
        alerts = [*self._budget(), *self._loop(transcript), *(self._spawn() if all_read else ())]
        session.save(self._call.root_transcript)
        for alert in alerts:
            if alert.guard not in self._section.off and alert.id not in dismissals():
                return _refusal(
                    self._call, alert, stop=transcript.refusals_in_a_row() >= REFUSALS_BEFORE_STOPPING
                )
        return None

    def _loop(self, transcript: TranscriptState) -> Iterator[Alert]:
        """Only a call that would go round again is refused."""
        recorded = (one for one in transcript.calls if type(one) is e.ToolCall and one.key == self._key)
        digest = next((one.digest for one in recorded), self._call.input_digest)
        for loop, alert in thresholds.loops(self._agent, transcript.repeats(), self._limits):
            again = any((one.name, one.digest) == (self._call.tool_name, digest) for one in loop.calls)
            if again and not loop.over:
                yield alert

    def _spawn(self) -> Iterator[Alert]:
        """Checks the limits as if this spawn were made. Several spawns in one reply count in their order."""
        if not self._call.is_spawn:
            return
        files = self._session.files
        asked = {key: t for transcript in files.values() for key, t in transcript.spawns.items()}
        own = asked.pop(self._key, inf)
        starts = [t for t in asked.values() if t < own]
        starts += [
            one.started
            for path, one in files.items()
            if self._call.started_without_call(path) and one.started
        ]
        now, turn = min(own, time.time()), files[self._call.root_transcript].prompted
        starts = sorted([*starts, now])
        # The new agent is a level below this one, and its calls one more.
        yield from thresholds.too_deep(self._root, Depth(self._level() + 2, now), self._limits)
        yield from thresholds.too_many(self._root, turn, [t for t in starts if t >= turn], self._limits)
        yield from thresholds.too_fast(self._root, [t for t in starts if t > now - RATE_WINDOW], self._limits)

    def _level(self) -> int:
        line, agent = set[str](), self._agent
        while agent != self._root and agent in self._paths and agent not in line:
            line.add(agent)
            agent = self._call.parent_of(self._paths[agent])
        return len(line)

    def _budget(self) -> Iterator[Alert]:
        price = self._pricer() if self._budgets[1] else unpriced
        spent = [transcript.spent(price) for transcript in self._session.files.values()]
        tokens, cost = sum(one[0] for one in spent), sum(one[1] for one in spent)
        return thresholds.overspent(self._root, time.time(), tokens, cost, *self._budgets)

    def _pricer(self) -> Pricer:
        from deck.analysis.cost.prices import PriceBook

        book, files = PriceBook(self._config), self._session.files.values()
        book.learn(
            {(one.provider, one.model) for transcript in files for one in transcript.responses.values()}
        )
        return book.pricer


def _refusal(call: ToolHook, alert: Alert, *, stop: bool) -> dict[str, Any]:
    finding = f"deck's {alert.guard} guard: {alert.why} ({limit_text(alert)})."
    # How to lift the refusal is for the human alone.
    lift = f"To allow it: deck check --dismiss {alert.id}"
    return call.refusal(
        to_model=f"{finding} {_ADVICE[alert.guard]}",
        to_user=f"Refused by {finding} {lift}",
        stop_reason=f"Stopped by {finding} {lift}" if stop else "",
    )

"""A Claude Code PreToolUse hook that refuses the next call of a run that is over a limit."""

import json
import os
import sys
import time
from collections.abc import Iterator
from glob import escape, glob
from math import inf
from typing import IO

import msgspec
from msgspec import Raw, Struct

from deck.analysis.guards import thresholds
from deck.analysis.guards.alerts import Alert, Guard, limit_text
from deck.analysis.guards.limits import Limits
from deck.analysis.guards.marks import dismissals
from deck.analysis.guards.session import HookState, TranscriptState
from deck.analysis.mining.profiles import RunProfiles
from deck.analysis.mining.sizes import RATE_WINDOW, Depth
from deck.config.file import Config
from deck.config.sections.guards import Section
from deck.model import events as e
from deck.model.agent import project_of
from deck.model.state import Pricer, unpriced
from deck.model.text import brief
from deck.sources.claude.engine import SPAWNS
from deck.sources.claude.records import ENGINE, META, claude_id
from deck.sources.claude.sidecars import MetaFile
from deck.sources.records import read_document

SIZE_LIMIT = 32 << 20
READING_TIME = 0.025  # no further piece of a transcript is begun after this; the next call goes on
REFUSALS_BEFORE_STOPPING = 3

_ADVICE = {
    Guard.LOOP: "Repeating it will not help. Try another way, or stop and tell the user.",
    Guard.SPAWN_EXPLOSION: "Spawn no more agents. Do the rest yourself, or stop and tell the user.",
    Guard.BUDGET: "Make no more calls. Sum up where things stand, and stop.",
}


class Call(Struct):
    hook_event_name: str
    transcript_path: str  # the root's
    cwd: str = ""
    agent_id: str = ""
    tool_name: str = ""
    tool_use_id: str = ""
    tool_input: Raw = Raw(b"{}")


def answer(stream: IO[bytes]) -> str:
    """What to print. Without a refusal the call goes on to the user's own rules, also if deck fails."""
    try:
        call = msgspec.json.decode(stream.read(SIZE_LIMIT), type=Call)
        return _Hook(call).answer() if call.hook_event_name == "PreToolUse" else ""
    except Exception as error:
        warning = (
            f"deck's guards and budget are off, as this call cannot be checked: {brief(str(error), 400)}"
        )
        print(warning, file=sys.stderr)
        return (
            json.dumps({"systemMessage": warning}) + "\n"
        )  # Claude Code shows no stderr of a hook that passes


class _Hook:
    def __init__(self, call: Call) -> None:
        self._call, self._config = call, Config.load()
        self._section = self._config.get(Section)
        self._limits = Limits(self._section, RunProfiles.load(), ENGINE, project_of(call.cwd))
        self._root = claude_id(os.path.basename(call.transcript_path).removesuffix(".jsonl"))
        self._agent = claude_id(call.agent_id) if call.agent_id else self._root
        self._key = e.key_of(call.tool_use_id)
        # Only a budget that the user chose may stop work.
        self._budgets = self._limits.chosen("tokens"), self._limits.chosen("dollars")
        self._session = HookState.load(call.transcript_path, priced=bool(self._budgets[1]))
        self._paths = {self._root: call.transcript_path}
        if call.agent_id or call.tool_name in SPAWNS or any(self._budgets):
            folder = escape(call.transcript_path.removesuffix(".jsonl"))
            for path in glob(f"{folder}/subagents/**/agent-*.jsonl", recursive=True):
                self._paths[claude_id(os.path.basename(path)[len("agent-") : -len(".jsonl")])] = path

    def answer(self) -> str:
        own, session = self._paths.get(self._agent), self._session
        whole = self._call.tool_name in SPAWNS or any(self._budgets)
        deadline = time.monotonic() + READING_TIME
        caught_up = own is not None and session.read(own, deadline)
        all_read = whole and all(session.read(path, deadline) for path in self._paths.values())
        transcript = session.files[own] if own and caught_up else TranscriptState()
        alerts = [*self._budget(), *self._loop(transcript), *(self._spawn() if all_read else ())]
        session.save(self._call.transcript_path)
        for alert in alerts:
            if alert.guard not in self._section.off and alert.id not in dismissals():
                return _refusal(alert, stop=transcript.refusals_in_a_row() >= REFUSALS_BEFORE_STOPPING)
        return ""

    def _loop(self, transcript: TranscriptState) -> Iterator[Alert]:
        """Only a call that would go round again is refused."""
        recorded = (one for one in transcript.calls if type(one) is e.ToolCall and one.key == self._key)
        digest = next((one.digest for one in recorded), e.digest_of(self._call.tool_input))
        for loop, alert in thresholds.loops(self._agent, transcript.repeats(), self._limits):
            again = any((one.name, one.digest) == (self._call.tool_name, digest) for one in loop.calls)
            if again and not loop.over:
                yield alert

    def _spawn(self) -> Iterator[Alert]:
        """As things would stand with this spawn made. Others asked for in one reply count in their order."""
        if self._call.tool_name not in SPAWNS:
            return
        files = self._session.files
        asked = {key: t for transcript in files.values() for key, t in transcript.spawns.items()}
        own = asked.pop(self._key, inf)
        starts = [t for t in asked.values() if t < own]
        starts += [one.started for path, one in files.items() if "/workflows/" in path and one.started]
        now, turn = min(own, time.time()), files[self._call.transcript_path].prompted
        starts = sorted([*starts, now])
        # The new agent is a level below this one, and its calls one more.
        yield from thresholds.too_deep(self._root, Depth(self._level() + 2, now), self._limits)
        yield from thresholds.too_many(self._root, turn, [t for t in starts if t >= turn], self._limits)
        yield from thresholds.too_fast(self._root, [t for t in starts if t > now - RATE_WINDOW], self._limits)

    def _level(self) -> int:
        line, agent = set[str](), self._agent
        while agent != self._root and agent in self._paths and agent not in line:
            line.add(agent)
            meta = read_document(self._paths[agent].removesuffix(".jsonl") + META, MetaFile.decoder)
            agent = claude_id(meta.parent_agent_id) if meta and meta.parent_agent_id else self._root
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


def _refusal(alert: Alert, *, stop: bool) -> str:
    finding = f"deck's {alert.guard} guard: {alert.why} ({limit_text(alert)})."
    decision = {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": f"{finding} {_ADVICE[alert.guard]}",
    }
    # How to lift the refusal is for the human alone.
    lift = f"To allow it: deck check --dismiss {alert.id}"
    ending = {"continue": False, "stopReason": f"Stopped by {finding} {lift}"} if stop else {}
    return (
        json.dumps(
            {"hookSpecificOutput": decision, "systemMessage": f"Refused by {finding} {lift}", **ending}
        )
        + "\n"
    )

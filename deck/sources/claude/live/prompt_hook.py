"""Claude Code's PermissionRequest hook. It waits for deck's answer, and never decides anything by itself."""

import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field, json

from deck.config.paths import make_private, write_atomically
from deck.sources.claude.live.calls import Call, recent_calls
from deck.sources.claude.live.sessions import session_of
from deck.sources.claude.live.waiting_hooks import WaitingHook, hooks_folder
from deck.sources.claude.records import subagent_transcripts
from deck.sources.live.hook import PromptHook
from deck.sources.live.watching import is_watched
from deck.sources.records import dig, names_in

EVENT = "PermissionRequest"
TIMEOUT = 86_400  # seconds, after which Claude Code ends the hook and keeps its dialog
LONGEST_HOLD = 60.0  # for which a subagent's dialog may be held back
FLUSH = 2.0  # seconds within which the call is in its transcript
LOOK_EVERY = 0.5


class _Request(Struct):
    hook_event_name: str
    session_id: str
    transcript_path: str  # the root's
    tool_name: str
    tool_input: dict[str, Any]
    agent_id: str = ""
    permission_suggestions: list[Any] = field(default_factory=list)


class ClaudePromptHook(PromptHook):
    settings_advice = "Merge this into ~/.claude/settings.json, or a project's .claude/settings.json."

    @staticmethod
    def settings(command: str) -> dict[str, Any]:
        return {"hooks": {EVENT: [{"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT}]}]}}

    @staticmethod
    def wait_for_answer(request: bytes) -> bytes:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that its files are removed
        with suppress(OSError, ValueError):
            if decision := _decision_for(json.decode(request, type=_Request)):
                return json.encode(
                    {"hookSpecificOutput": {"hookEventName": EVENT, "decision": Raw(decision)}}
                )
        return b""


def _decision_for(request: _Request) -> bytes:
    began, parent = time.time(), os.getppid()

    def may_wait() -> bool:
        """Claude Code holds a background subagent's dialog back until its hooks return."""
        if not request.agent_id:
            return os.getppid() == parent
        return not os.environ.get("TMUX_PANE") and time.time() < began + LONGEST_HOLD and is_watched()

    call = None
    while request.hook_event_name == EVENT and may_wait() and time.time() < began + FLUSH:
        if call := _open_call(request):
            break
        time.sleep(0.05)
    if call is None:
        return b""
    rules = [
        update
        for update in request.permission_suggestions
        if (dig(update, "type"), dig(update, "behavior")) == ("addRules", "allow")
    ]
    hook = WaitingHook(call.key, request.session_id, began, bool(request.agent_id), request.tool_input, rules)
    has_closed = _dialog_watch(request)
    with _published(hook) as pipe, open(pipe, "rb", closefd=False) as decisions:
        while not select.select([pipe], [], [], LOOK_EVERY)[0]:
            still_open = (now := _open_call(request)) and now.id == call.id
            if not (still_open and may_wait()) or has_closed():
                return b""
        return decisions.readline().strip()


def _open_call(request: _Request) -> Call | None:
    """The request names no call. One agent's calls ask in order, so it is the oldest with this input."""
    paths = [request.transcript_path]
    if request.agent_id:
        paths = subagent_transcripts(request.transcript_path, request.agent_id)
    calls = (call for path in filter(os.path.exists, paths) for call in recent_calls(path))
    asked = request.tool_name, request.tool_input
    return next((call for call in calls if call.may_ask and (call.name, call.arguments) == asked), None)


def _dialog_watch(request: _Request) -> Callable[[], bool]:
    """Gives a test of whether a dialog has shown and gone. A yes in the terminal leaves a hook running."""
    root, shown = str(Path(request.transcript_path).parent.parent.parent), False

    def has_closed() -> bool:
        nonlocal shown
        pids = [name.removesuffix(".json") for name in names_in(os.path.join(root, "sessions"))]
        sessions = filter(None, (session_of([root], int(pid)) for pid in pids if pid.isdecimal()))
        waiting = any(one.session_id == request.session_id and one.status == "waiting" for one in sessions)
        shown = shown or waiting
        return shown and not waiting

    return has_closed


@contextmanager
def _published(hook: WaitingHook) -> Iterator[int]:
    make_private(Path(hooks_folder()))
    os.mkfifo(hook.path, 0o600)
    try:
        pipe = os.open(hook.path, os.O_RDWR)  # being a writer too, it never reads an end of file
        write_atomically(Path(f"{hook.path}.json"), json.encode(hook))
        yield pipe
    finally:
        for path in (f"{hook.path}.json", hook.path):
            with suppress(FileNotFoundError):
                os.unlink(path)

"""Tool calls, their results, and refusals of them."""

from deck.model import events as e
from deck.model.text import brief, reason
from deck.sources.codex import commands, mail, outcomes
from deck.sources.codex.records import Completed, Item, dig, parts_of
from deck.sources.codex.thread import OpenCall, Thread, remember
from deck.sources.parser import Output

CALLS = frozenset({
    "function_call", "custom_tool_call", "local_shell_call", "tool_search_call", "web_search_call",
    "image_generation_call",
})  # fmt: skip
OUTPUTS = frozenset({"function_call_output", "custom_tool_call_output", "tool_search_output"})

_RUN_BY_PROVIDER = ("web_search_call", "image_generation_call")
_WAITS = {"wait_agent": e.Waits.CHILDREN, "request_user_input": e.Waits.HUMAN}
_SHORTEST_UNIQUE_ID = 16


def called(thread: Thread, item: Item, place: int, at: int, out: Output) -> None:
    arguments, call_id = commands.input_of(item), item.call_id or ""
    name, summary = commands.describe(brief(item.name or item.type.removesuffix("_call")), arguments)
    if name == "wait" and dig(arguments, "ids"):
        name = "wait_agent"  # its first name
    if resumed := dig(arguments, "cell_id") or dig(arguments, "session_id"):
        summary = thread.background.get(str(resumed), summary)
    letter = mail.letter_in(name, arguments)
    if letter:
        summary = letter.target or brief(letter.text)
    # Proxies for other models number their calls from one in every response.
    key = e.key_of(f"{thread.id} {call_id} {place if len(call_id) < _SHORTEST_UNIQUE_ID else ''}")
    t, raw = thread.clock.tick(), b"".join((item.arguments, item.input, item.action))
    out.emit(
        e.ToolCall(t, thread.agent, key, name, summary, at, e.digest_of(raw), _WAITS.get(name, e.Waits.TOOL))
    )
    if item.type in _RUN_BY_PROVIDER:
        out.emit(e.ToolResult(thread.clock.tick(), thread.agent, key))
    else:
        remember(thread.calls, call_id, OpenCall(t, key, name, summary, b"require_escalated" in raw, letter))


def ran(thread: Thread, item: Completed) -> None:
    """A command or patch ended. Its id need not be its call's, and its turn may be long over."""
    if item.status == "declined":
        thread.declined = commands.command_line(item.command)
    elif item.exit_code and thread.calls:
        thread.command_failed = True


def returned(thread: Thread, item: Item, at: int, out: Output) -> None:
    call = thread.calls.pop(item.call_id or "", None)
    if call is None:
        return
    parts = [part.text for part in parts_of(item.output) if part.text]
    error, exited_badly = outcomes.error_in(parts), outcomes.exited_badly(parts)
    unsent = mail.returned(thread, call, parts[0] if parts else "", at, out)
    failed = bool(error) or exited_badly or unsent
    out.emit(e.ToolResult(thread.clock.tick(), thread.agent, call.key, failed, at, outcomes.digest(parts)))
    if background := outcomes.background_id(parts):
        remember(thread.background, background, brief(call.summary))
    refusal = outcomes.refusal_in(error) if error else None
    # Codex records a command that failed by itself, and leaves out one that the sandbox stopped.
    confined = thread.sandboxed and not call.escalated and not thread.command_failed
    if not refusal and confined and exited_badly and (denial := outcomes.denial_in(parts)):
        refusal = e.Refuser.SANDBOX, denial
    thread.command_failed = False
    if refusal:
        thread.declined = None
        _refuse(thread, f"{call.name} {call.summary}", *refusal, out)
    elif thread.declined is not None and (error or not thread.calls) and _may_be_declined(thread, call):
        settle_declined(thread, out, call)


def _may_be_declined(thread: Thread, call: OpenCall) -> bool:
    """Declining aborts every open call, and only one of them was asked about."""
    asked = thread.declined or "\0"
    return asked in call.summary or not any(asked in other.summary for other in thread.calls.values())


def settle_declined(thread: Thread, out: Output, call: OpenCall | None = None) -> None:
    if thread.declined is not None:
        what = f"{call.name} {thread.declined or call.summary}" if call else thread.declined or "a patch"
        by = e.Refuser.AGENT if thread.auto_reviewed else e.Refuser.HUMAN
        thread.declined = None
        _refuse(thread, what, by, "approval was declined", out)


def _refuse(thread: Thread, what: str, by: e.Refuser, why: str, out: Output) -> None:
    out.emit(e.Refusal(thread.clock.tick(), thread.agent, by, what.strip(), reason(why)))

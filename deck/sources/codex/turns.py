"""A thread's beginning, and the beginnings and ends of its turns."""

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import brief, reason
from deck.sources.codex import calls, mail
from deck.sources.codex.records import Happening, Meta, TurnContext, codex_id, dig, json_in, string
from deck.sources.codex.thread import Thread
from deck.sources.parser import Output

_ROLES = {"explorer": e.Role.SCOUT, "guardian": e.Role.ADVISOR}
_HOUSEKEEPING = ("compact", "memory_consolidation")
_POLICIES = ("invalid_prompt", "cyber_policy")
_UNCONFINED = ("", "danger-full-access")


def introduce(thread: Thread, meta: Meta, out: Output) -> None:
    tick, agent, spawn = thread.clock.tick, thread.agent, meta.spawn
    thread.root, thread.parent = meta.session_id or meta.id, codex_id(meta.parent) if meta.parent else ""
    thread.path = meta.agent_path or string(spawn.get("agent_path"))
    thread.spawned, thread.chore = bool(thread.parent and not meta.chore), brief(meta.chore)
    thread.cwd, thread.provider = brief(meta.cwd or "", 4096), brief(meta.model_provider or "")
    kind = thread.chore or brief(meta.agent_role or string(spawn.get("agent_role")))
    version, internal = brief(meta.cli_version or ""), kind in _HOUSEKEEPING
    out.emit(e.Profile(tick(), agent, _ROLES.get(kind), kind, thread.cwd, version, internal=internal))
    if thread.parent:
        out.emit(e.Link(tick(), agent, thread.parent, e.Rank.CHOSEN))
        if thread.path:
            mail.introduce(thread, agent, thread.path, tick(), out)
        elif name := thread.chore or meta.agent_nickname:
            out.emit(e.Label(tick(), agent, brief(name), e.Rank.GUESSED))
    elif meta.forked_from_id:
        thread.change(out, Status.DONE, f"forked from {brief(meta.forked_from_id)}")


def configured(thread: Thread, context: TurnContext, out: Output) -> None:
    policy = context.sandbox_policy
    thread.sandboxed = string(dig(policy, "type") or dig(policy, "mode") or policy) not in _UNCONFINED
    thread.auto_reviewed = context.approvals_reviewer not in (None, "user")
    model, cwd = brief(context.model or thread.model), brief(context.cwd or thread.cwd, 4096)
    if (model, cwd) != (thread.model, thread.cwd):
        thread.model, thread.cwd = model, cwd
        out.emit(e.Profile(thread.clock.tick(), thread.agent, cwd=cwd, model=model))


def started(thread: Thread, happening: Happening, out: Output) -> None:
    turn = happening.turn_id or ""
    if thread.turn not in (None, turn):
        # A living process closes a turn before it opens the next.
        out.emit(e.Restart(thread.clock.tick(), thread.agent))
        thread.calls.clear()
    thread.marks_turns, thread.turn, thread.error = True, turn, None
    thread.widen(happening.model_context_window, out)
    out.emit(e.Request(thread.clock.tick(), thread.agent))
    _advise(thread, out, begins=True)


def completed(thread: Thread, happening: Happening, out: Output) -> None:
    error = error_of(happening.error) if happening.error else thread.error
    last_words = happening.last_agent_message or ""
    if not happening.error and last_words:
        error = None  # it recovered
    _close(thread, out, last_words)
    if error and error[1] in _POLICIES:
        out.emit(
            e.Refusal(thread.clock.tick(), thread.agent, e.Refuser.MODEL, "its request", reason(error[0]))
        )
    if thread.spawned:
        mail.report(thread, f"{mail.ERRORED} {error[0]}" if error else last_words, out)
    if error:
        thread.change(out, Status.FAILED, f"its turn failed: {brief(error[0], 400)}")
    else:
        thread.change(out, Status.DONE, "its turn ended")


def aborted(thread: Thread, happening: Happening, out: Output) -> None:
    _close(thread, out)
    cause = string(happening.reason) or "interrupted"
    why = "its turn was interrupted" if cause == "interrupted" else f"its turn was cut short: {brief(cause)}"
    thread.change(out, Status.STOPPED, why)


def error_of(error: object) -> tuple[str, str]:
    """Its message and its kind. The message may be the provider's whole answer."""
    message = string(dig(error, "message") or error)
    message = string(dig(json_in(message), "error", "message")) or message or "no reason was given"
    return reason(message), string(dig(error, "codex_error_info"))


def _close(thread: Thread, out: Output, last_words: str = "") -> None:
    calls.settle_declined(thread, out)
    _advise(thread, out, begins=False, text=last_words)
    thread.turn = thread.error = None


def _advise(thread: Thread, out: Output, *, begins: bool, text: str = "") -> None:
    if thread.chore == "guardian" and thread.parent:
        out.emit(e.AdvisorSpan(thread.clock.tick(), thread.agent, thread.parent, begins, brief(text)))

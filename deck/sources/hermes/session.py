"""A session's events. Hermes rewrites rows, so a session is always recorded from start to end."""

import re

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import brief
from deck.sources.hermes import work
from deck.sources.hermes.engine import HERMES
from deck.sources.hermes.history import History
from deck.sources.hermes.records import Message, Session, hermes_id, job_id
from deck.sources.hermes.usage import record_spend
from deck.sources.parser import Output
from deck.sources.recorder import NO_REPLY, Recorder
from deck.sources.records import dig, json_in, parse_time, string

_CRON_RUN = re.compile(r"cron_(.+)_\d{8}_\d{6}")
_SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")
_NOTICES = {"[ASYNC DELEGATION": e.Verb.RESULT, "[IMPORTANT:": e.Verb.WAKE, "[SYSTEM": e.Verb.WAKE}


def record_session(history: History, out: Output) -> None:
    first, session = history.first, history.session
    run, delegator = _CRON_RUN.fullmatch(first.id), first.marker("_delegate_from")
    job = job_id(run[1]) if run else ""
    parent = hermes_id(delegator) if delegator else job
    agent = Recorder(hermes_id(first.id), prompted=first is not session)
    agent.bind(HERMES, out)
    agent.advance(session.started_at)
    _introduce(agent, session, parent, job)
    requests = []
    for message in history.messages:
        agent.bind(HERMES, out, message.id)
        agent.advance(message.timestamp)
        if message.role == "tool":
            _returned(agent, message)
        elif message.text.startswith(_SUMMARIES):
            agent.compacted(body=message.text)
        elif message.role == "user":
            _received(agent, message, parent, job)
        elif message.role == "assistant":
            agent.request()
            requests.append(agent.clock.t)
            _answered(agent, message)
    record_spend(agent, history, requests or [agent.clock.t])
    _ended(agent, session)


def _introduce(agent: Recorder, session: Session, parent: str, job: str) -> None:
    role = e.Role.TASK if parent else e.Role.MAIN
    agent.profile(role=role, type=session.source or "", cwd=session.cwd, model=session.model)
    if hermes_id(session.id) != agent.agent:
        agent.alias(hermes_id(session.id))
    elif parent:
        agent.link(parent, recurring=parent == job)
    elif session.parent_session_id:
        agent.note(f"follows from {session.parent_session_id}")
        agent.status(Status.DONE, "not prompted yet", certain=False)
    agent.label(session.title)


def _received(agent: Recorder, message: Message, parent: str, job: str) -> None:
    text, key = message.text, _key(agent, message)
    work.noticed(agent, text)
    notice = next((verb for opening, verb in _NOTICES.items() if text.lstrip().startswith(opening)), None)
    if parent and not agent.prompted:
        agent.title_from("run" if job and text else text)
        agent.assigned(parent, text, key=key)
    elif notice or parent:
        agent.prompt(text, sender="", verb=notice or e.Verb.WAKE, key=key)
    else:
        agent.prompt(text, key=key)


def _answered(agent: Recorder, message: Message) -> None:
    agent.answered()
    agent.calls.clear()
    agent.thinking(string(message.reasoning))
    agent.reply(message.text)
    for number, call in enumerate(message.calls):
        function = call.unwrapped()
        arguments = function.input
        made = agent.call(call.id or "", function.name, arguments, key=_key(agent, message, number))
        made.memo = string(dig(arguments, "session_id"))  # of a background command
    if message.finish_reason == "content_filter":
        agent.refuse(e.Refuser.MODEL, "to reply", message.text.strip() or "The provider filtered the reply.")
    if not agent.calls:
        # No record names a session's process, so one that is left open may be idle or gone.
        agent.end_turn(certain=False)


def _returned(agent: Recorder, message: Message) -> None:
    if call := agent.calls.get(call_id := message.tool_call_id or ""):
        result = json_in(message.text)
        failed = bool(dig(result, "exit_code")) or dig(result, "success") is False
        error = str(dig(result, "error") or "")
        agent.result(
            call_id, message.text, failed=failed, error=error, patches=lambda: work.patches_in(call, result)
        )
        work.returned(agent, call, result)


def _ended(agent: Recorder, session: Session) -> None:
    cause = brief(session.end_reason or "no reason given")
    if parse_time(session.ended_at) and cause != "compression":
        agent.advance(session.ended_at)
        if agent.in_turn:  # a failed request leaves no row, so it looks the same
            agent.status(Status.STOPPED, f"it ended mid-turn ({cause})", certain=False)
        else:
            unanswered = agent.last_ending is not None and agent.last_ending.why == NO_REPLY
            agent.status(Status.DONE, f"it ended ({cause})", certain=not unanswered)


def _key(agent: Recorder, message: Message, number: int = 0) -> int:
    return e.key_of(f"{agent.agent} {message.id} {number}")

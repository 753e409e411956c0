"""Turns successive versions of a session's messages and parts into events. A repeated version adds none."""

import re

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief, reason
from deck.sources.opencode.calls import prompt_key, task_result, tool_changed
from deck.sources.opencode.records import Message, Part, Removal, Session, Usage, opencode_id
from deck.sources.opencode.talk import Letter, Prompt, Step, Talk
from deck.sources.parser import TICK, Output
from deck.sources.records import describe_input, parse_time

REMEMBERED_PROMPTS, REMEMBERED_STEPS = 32, 3

_ROLES = {"explore": e.Role.SCOUT, "scout": e.Role.SCOUT, "plan": e.Role.DESIGNER}
_UNTITLED = re.compile(r"(?:New|Child) session - \d{4}-\d\d-\d\dT[\d:.]+Z")
_SUBAGENT = re.compile(r" \(@([^()]{1,100}) subagent\)$")
_BACKGROUND_RESULT = re.compile(r'<task id="([^"]+)" state="(?!running)')
_FILTERED = "the provider's content filter blocked its response"
_MODEL_OUTPUT = ("text", "reasoning", "tool")
_SILENT_PARTS = ("reasoning", "patch", "snapshot", "file", "agent", "retry")


def introduce(session: Session, agent: str) -> list[e.Event]:
    t, subagent = parse_time(session.time.created) or 0.0, _SUBAGENT.search(session.title)
    kind = brief(session.agent or (subagent[1] if subagent else ""))
    role = _ROLES.get(kind, e.Role.TASK) if session.parent else e.Role.MAIN
    profile = e.Profile(t, agent, role, kind, brief(session.directory, 4096), brief(session.version))
    return [profile, e.Link(t, agent, opencode_id(session.parent))] if session.parent else [profile]


def title_of(session: Session) -> str:
    return "" if _UNTITLED.fullmatch(session.title) else brief(_SUBAGENT.sub("", session.title))


def begin(talk: Talk, session: Session) -> None:
    talk.created, talk.parent = session.time.created or 0, session.parent or ""
    talk.advance(session.time.created)


def session_changed(talk: Talk, session: Session, out: Output) -> None:
    if not talk.clock.t:
        begin(talk, session)
        talk.introduction = introduce(session, talk.agent)
    if (title := title_of(session)) and title != talk.title:
        talk.title = title
        talk.introduction.append(e.Label(talk.clock.tick(), talk.agent, title))
    if talk.parent or talk.forked or talk.prompts or talk.steps:
        _appear(talk, out)


def _appear(talk: Talk, out: Output) -> None:
    out.events += talk.introduction
    talk.introduction = []


def message_changed(talk: Talk, message: Message, out: Output) -> None:
    _appear(talk, out)
    if 0 < message.created < talk.created:  # a fork's copy of another session's history
        if not (talk.forked or talk.prompts or talk.steps):
            talk.end(out, Status.DONE, "it was forked, and has not been prompted since")
        talk.forked = True
    elif message.role == "assistant":
        step = talk.steps.get(message.id)
        if step is None and message.created > talk.forgotten.get(message.role, -1):
            step = _open(talk, message, out)
        if step and (message.time.completed or message.error):
            _close(talk, step, message, out)
    elif message.role != "user":
        out.unknown(f"{message.role} message")
    elif message.id not in talk.prompts and message.created > talk.forgotten.get(message.role, -1):
        talk.advance(message.created)
        talk.prompts[message.id] = Prompt(message.created)
        if len(talk.prompts) > REMEMBERED_PROMPTS:
            talk.forgotten[message.role] = talk.prompts.pop(next(iter(talk.prompts))).created


def _open(talk: Talk, message: Message, out: Output) -> Step:
    talk.advance(message.created)
    if talk.step and not talk.step.closed:  # only a killed process leaves a step open
        out.emit(e.Restart(talk.clock.tick(), talk.agent))
    talk.offer(out, message.answers)
    compacts = bytes(memoryview(message.summary)[:4]) == b"true"
    step = talk.steps[message.id] = Step(
        message.created, brief(message.model), brief(message.provider), compacts
    )
    if len(talk.steps) > REMEMBERED_STEPS:
        talk.forgotten[message.role] = talk.steps.pop(next(iter(talk.steps))).created
    talk.working = True
    out.emit(e.Request(talk.clock.tick(), talk.agent, step.model))
    return step


def _close(talk: Talk, step: Step, message: Message, out: Output) -> None:
    talk.advance(message.time.completed)
    step.closed = True
    if not step.spent:
        _spend(talk, step, message.id, message.tokens, out)
    ending = _ending(talk, step, message)
    if step is not talk.step or ending is None or ending[1] == step.ending:
        return
    status, step.ending, certain = ending
    if step.ending == _FILTERED:
        why = (message.error and message.error.data.message) or "Blocked by the provider's content filter."
        key = e.key_of(message.id)
        out.emit(e.Refusal(talk.clock.tick(), talk.agent, e.Refuser.MODEL, "its response", reason(why), key))
    waiting = [letter for letter in talk.letters if not letter.delivered]
    if status is Status.DONE and waiting:  # the loop goes straight on to what was sent meanwhile
        for letter in waiting:
            talk.deliver(out, letter)
    else:
        talk.end(out, status, step.ending, certain=certain)


def _ending(talk: Talk, step: Step, message: Message) -> tuple[Status, str, bool] | None:
    """The status, its reason and whether it is certain. None if another step follows."""
    error, finish = message.error, message.finish
    if finish == "content-filter" or (error and error.name == "ContentFilterError"):
        return Status.FAILED, _FILTERED, True
    if error and error.name == "MessageAbortedError":
        return Status.STOPPED, "it was interrupted", True
    if error:
        return Status.FAILED, brief(f"{error.name}: {error.data.message or ''}".removesuffix(": ")), True
    if step.rejection:
        return Status.STOPPED, step.rejection, True
    # Some providers say `stop` although they have called tools.
    if finish == "tool-calls" or (finish and step.calls) or (step.compacts and talk.goes_on_after_compacting):
        return None
    if finish == "length":
        return Status.DONE, "its turn ended at the model's output limit", True
    return Status.DONE, "its turn ended", finish == "stop" or bool(step.calls)


def _spend(talk: Talk, step: Step, name: str, usage: Usage | None, out: Output) -> None:
    tokens = usage.tokens() if usage else None
    if tokens and tokens.total:
        step.spent = True
        if tokens.output and step is talk.step:
            talk.acknowledge(out)
        out.emit(
            e.Response(talk.clock.tick(), talk.agent, e.key_of(name), step.model, tokens, 0, step.provider)
        )


def part_changed(talk: Talk, part: Part, stamp: float | None, out: Output) -> None:
    if step := talk.steps.get(part.message):
        talk.advance(stamp)
        _step_part(talk, step, part, out)
    elif (prompt := talk.prompts.get(part.message)) and not prompt.posted:
        _prompt_part(talk, prompt, part, out)


def _step_part(talk: Talk, step: Step, part: Part, out: Output) -> None:
    if talk.letters and step.streamed and part.type in _MODEL_OUTPUT and step is talk.step:
        talk.acknowledge(out)
    if part.type == "tool" and part.state:
        tool_changed(talk, step, part, part.state, out)
    elif part.type == "text":
        whole = part.time is None or part.time.end
        if whole and part.text.strip() and part.id not in step.finished and not step.closed:
            step.finished.append(part.id)
            if step.compacts:
                out.emit(e.Note(talk.clock.tick(), talk.agent, "summarised its context", e.key_of(part.id)))
            else:
                out.emit(e.Reply(talk.clock.tick(), talk.agent, brief(part.text), e.key_of(part.id)))
    elif part.type == "step-start":
        step.streamed = True
    elif part.type == "step-finish":
        if part.id not in step.finished:
            step.finished.append(part.id)
            _spend(talk, step, part.id, part.tokens, out)
    elif part.type not in _SILENT_PARTS:
        out.unknown(f"{part.type} part")


def _prompt_part(talk: Talk, prompt: Prompt, part: Part, out: Output) -> None:
    text, at = (part.text or part.prompt).strip(), e.key_of(part.id)
    if part.type == "compaction":
        prompt.posted, talk.goes_on_after_compacting = True, bool(part.auto)
        out.emit(e.Note(talk.clock.tick(), talk.agent, "compacting its context"))
        return
    result = _BACKGROUND_RESULT.match(text) if part.synthetic else None
    if not text or part.ignored or (part.synthetic and not result):
        return
    key, sender, verb = at, e.HUMAN, e.Verb.PROMPT
    if result:
        sender, verb, text = opencode_id(result[1]), e.Verb.RESULT, task_result(text)
    elif talk.parent:  # only the parent's record can say that it was the sender
        key, sender, verb = (
            prompt_key(talk.agent, text),
            "",
            e.Verb.MESSAGE if talk.prompted else e.Verb.SPAWN,
        )
    elif len(text) > 2 and text[0] == text[-1] == '"' and " " in text:  # as `opencode run` quotes it
        text = text[1:-1].replace('\\"', '"')
    text, t = brief(text, SIGNAL_LIMIT), talk.clock.tick()
    if result:
        out.emit(e.Sent(t, sender, key, talk.agent, verb, text))
    elif sender:
        out.emit(e.Sent(t, talk.agent, key, talk.agent, verb, text, sender))
    if not talk.prompted:
        out.emit(e.Label(t + TICK / 2, talk.agent, brief(text), e.Rank.GUESSED))
    prompt.posted = talk.prompted = True
    talk.post(
        out, Letter(e.Delivery(0, talk.agent, key, sender, verb, text, at), part.message, prompt.created)
    )


def removed(talk: Talk, removal: Removal, out: Output) -> None:
    """An undone message was still paid for, but no model can read it any more."""
    at = e.key_of(removal.part)
    if removal.part:
        talk.letters = [letter for letter in talk.letters if letter.delivery.at != at]
        return
    step = talk.steps.get(removal.message)
    results = {e.key_of(part) for part in step.calls} if step else set()
    unread = [one for one in talk.letters if one.message == removal.message or one.delivery.at in results]
    talk.letters = [letter for letter in talk.letters if letter not in unread]
    out.emit(e.Note(talk.clock.tick(), talk.agent, "a message was undone"))
    if step and step is talk.step:
        if not step.closed:
            out.emit(e.Restart(talk.clock.tick(), talk.agent))
        step.closed = True
    if talk.working and (talk.step is None or talk.step.closed) and (unread or (step and step is talk.step)):
        talk.end(out, Status.STOPPED, "its turn was undone")


def body(part: Part, event: e.Event) -> str:
    if part.state is None:
        return part.text or part.prompt
    return describe_input(part.state.arguments()) if isinstance(event, e.ToolCall) else part.state.outcome()

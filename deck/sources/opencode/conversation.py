"""Records successive versions of a session's messages and parts. A repeated version adds no event."""

import re
from collections.abc import Iterator
from math import inf

from msgspec import Struct, field

from deck.model import events as e
from deck.model.bodies import Patch
from deck.model.status import Status
from deck.model.text import brief
from deck.sources.opencode.engine import refusal_in
from deck.sources.opencode.records import Message, Part, Removal, Session, ToolState, Usage, opencode_id
from deck.sources.patches import hunks_in
from deck.sources.recorder import OpenCall, Recorder
from deck.sources.records import ANYTHING, decode, string

REMEMBERED_PROMPTS, REMEMBERED_STEPS = 32, 3

_ROLES = {"explore": e.Role.SCOUT, "scout": e.Role.SCOUT, "plan": e.Role.DESIGNER}
_BACKGROUND_RESULT = re.compile(r'<task id="([^"]+)" state="(?!running)')
_STILL_RUNNING = re.compile(r'<task id="[^"]*" state="running"')
_TASK_BODY = re.compile(r"<task_(?:result|error)>")
_TASK_END = re.compile(r"</task_(?:result|error)>\s*(?:</task>\s*)?$|<task_metadata>")
_FILTERED = "the provider's content filter blocked its response"
_EVIDENCE = "the model answered a request that held it"
_MODEL_OUTPUT = ("text", "reasoning", "tool")
_SILENT_PARTS = ("reasoning", "patch", "snapshot", "file", "agent", "retry")
_IN_REQUEST, _NOT_IN_REQUEST = 0.0, inf  # the position of an unread signal, as to the newest request


class Step(Struct, array_like=True):
    """An assistant message: one model request, and the tools that it asks for."""

    created: float
    model: str
    provider: str
    compacts: bool
    streamed: bool = False  # a model is answering. A shell command that the user types has a step, too
    spent: bool = False
    closed: bool = False
    rejection: str = ""  # why the turn ends with this step
    ending: str = ""
    calls: list[str] = field(default_factory=list)  # its tool parts that have been recorded
    finished: list[str] = field(default_factory=list)  # and its other parts


class Prompt(Struct, array_like=True):
    """A user message."""

    created: float
    posted: bool = False


class Conversation(Recorder):
    parent: str = ""
    created: float = 0
    title: str = ""
    unannounced: Session | None = None  # held back until there is a conversation
    forked: bool = False
    goes_on_after_compacting: bool = False
    # The latest few of each, oldest first. Changes to older ones say nothing new.
    prompts: dict[str, Prompt] = field(default_factory=dict)
    steps: dict[str, Step] = field(default_factory=dict)
    forgotten: dict[str, float] = field(default_factory=dict)  # by role: when the last dropped was created

    @property
    def step(self) -> Step | None:
        return next(reversed(self.steps.values()), None)

    def begin(self, session: Session) -> None:
        self.created, self.parent = session.time.created or 0, session.parent or ""
        self.advance(session.time.created)

    def introduce(self, session: Session, title: str) -> None:
        role = _ROLES.get(session.kind, e.Role.TASK) if session.parent else e.Role.MAIN
        self.profile(role=role, type=session.kind, cwd=session.directory, version=session.version)
        if session.parent:
            self.link(opencode_id(session.parent))
        self.label(title)

    def session_changed(self, session: Session) -> None:
        if not self.clock.t:
            self.begin(session)
            self.unannounced = session
        if (title := brief(session.given_title)) and title != self.title:
            self.title = title
            if not self.unannounced:
                self.label(title)
        if self.parent or self.forked or self.prompts or self.steps:
            self._announce()

    def _announce(self) -> None:
        if self.unannounced:
            self.introduce(self.unannounced, self.title)
            self.unannounced = None

    # Messages

    def message_changed(self, message: Message) -> None:
        self._announce()
        is_recent = message.created > self.forgotten.get(message.role, -1)
        if 0 < message.created < self.created:  # a fork's copy of another session's history
            if not (self.forked or self.prompts or self.steps):
                self.status(Status.DONE, "it was forked, and has not been prompted since")
            self.forked = True
        elif message.role == "assistant":
            step = self.steps.get(message.id) or (self._open(message) if is_recent else None)
            if step and (message.time.completed or message.error):
                self._close(step, message)
        elif message.role != "user":
            self.out.unknown(f"{message.role} message")
        elif message.id not in self.prompts and is_recent:
            self.advance(message.created)
            self.prompts[message.id] = Prompt(message.created)
            if len(self.prompts) > REMEMBERED_PROMPTS:
                self.forgotten[message.role] = self.prompts.pop(next(iter(self.prompts))).created

    def _open(self, message: Message) -> Step:
        self.advance(message.created)
        if self.step and not self.step.closed:  # only a killed process leaves a step open
            self.restarted()
        # The request holds every result, and every user message up to the one that it answers.
        answered = self.prompts.get(message.answers)
        for unread in self.unread:
            created = self.prompts[unread.id].created if unread.id in self.prompts else 0
            if not unread.id or (answered and (created, unread.id) <= (answered.created, message.answers)):
                unread.position = _IN_REQUEST
                self.release(unread)
            else:
                unread.position = _NOT_IN_REQUEST
        compacts = bytes(memoryview(message.summary)[:4]) == b"true"
        step = self.steps[message.id] = Step(
            message.created, brief(message.model), brief(message.provider), compacts
        )
        if len(self.steps) > REMEMBERED_STEPS:
            self.forgotten[message.role] = self.steps.pop(next(iter(self.steps))).created
        self.request(step.model)
        return step

    def _close(self, step: Step, message: Message) -> None:
        self.advance(message.time.completed)
        step.closed = True
        if not step.spent:
            self._spend(step, message.id, message.tokens)
        ending = self._ending(step, message)
        if step is not self.step or ending is None or ending[1] == step.ending:
            return
        status, step.ending, certain = ending
        if step.ending == _FILTERED:
            why = (
                message.error and message.error.data.message
            ) or "Blocked by the provider's content filter."
            self.refuse(e.Refuser.MODEL, "its response", why, key=e.key_of(message.id))
        if status is Status.DONE and any(unread.held for unread in self.unread):
            for unread in self.unread:  # the loop goes straight on to what was sent meanwhile
                self.release(unread)
        else:
            self.status(status, step.ending, certain=certain)

    def _ending(self, step: Step, message: Message) -> tuple[Status, str, bool] | None:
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
        if (
            finish == "tool-calls"
            or (finish and step.calls)
            or (step.compacts and self.goes_on_after_compacting)
        ):
            return None
        if finish == "length":
            return Status.DONE, "its turn ended at the model's output limit", True
        return Status.DONE, "its turn ended", finish == "stop" or bool(step.calls)

    def _spend(self, step: Step, name: str, usage: Usage | None) -> None:
        if usage and (tokens := usage.tokens()).total:
            step.spent = True
            if tokens.output and step is self.step:
                self.answered(through=_IN_REQUEST, evidence=_EVIDENCE)
            self.spend(e.key_of(name), step.model, tokens, provider=step.provider)

    def removed(self, removal: Removal) -> None:
        """An undone message was still paid for, but no model can read it any more."""
        if removal.part:
            self.withdraw(lambda unread: unread.at == e.key_of(removal.part))
            return
        step = self.steps.get(removal.message)
        results, is_newest = set(map(e.key_of, step.calls if step else ())), step and step is self.step
        was_unread = self.withdraw(lambda unread: unread.id == removal.message or unread.at in results)
        self.note("a message was undone")
        if step and is_newest:
            if not step.closed:
                self.restarted()
            step.closed = True
        if self.in_turn and (self.step is None or self.step.closed) and (was_unread or is_newest):
            self.status(Status.STOPPED, "its turn was undone")

    # Parts

    def part_changed(self, part: Part, stamp: float | None) -> None:
        if step := self.steps.get(part.message):
            self.advance(stamp)
            self._step_part(step, part)
        elif (prompt := self.prompts.get(part.message)) and not prompt.posted:
            self._prompt_part(prompt, part)

    def _prompt_part(self, prompt: Prompt, part: Part) -> None:
        if part.type == "compaction":
            prompt.posted, self.goes_on_after_compacting = True, bool(part.auto)
            self.note("compacting its context")
            return
        text, key, sender, verb = (part.text or part.prompt).strip(), self.at, e.HUMAN, e.Verb.PROMPT
        result = _BACKGROUND_RESULT.match(text) if part.synthetic else None
        if not text or part.ignored or (part.synthetic and not result):
            return
        if result:
            sender, verb, text = opencode_id(result[1]), e.Verb.RESULT, _task_result(text)
            self.child_reported(sender, text, key=key, to=self.agent)
        elif self.parent:  # only the parent's record can say that it was the sender
            key, sender, verb = (
                _task_key(self.agent, text),
                "",
                e.Verb.MESSAGE if self.prompted else e.Verb.SPAWN,
            )
        else:
            if len(text) > 2 and text[0] == text[-1] == '"' and " " in text:  # as `opencode run` quotes it
                text = text[1:-1].replace('\\"', '"')
            self.queued(text, key=key)
        # What is sent to a busy agent is stored at once, but enters its context with the next request.
        prompt.posted, is_busy = True, bool(self.step and not self.step.closed)
        self.prompt(
            text, sender=sender, verb=verb, key=key, body=part.text or part.prompt, position=_NOT_IN_REQUEST,
            id=part.message, hold=is_busy,
        )  # fmt: skip

    def _step_part(self, step: Step, part: Part) -> None:
        if self.unread and step.streamed and part.type in _MODEL_OUTPUT and step is self.step:
            self.answered(through=_IN_REQUEST, evidence=_EVIDENCE)
        if part.type == "tool" and part.state:
            if part.state.status != "pending":  # until then its input is still streaming
                self._tool_part(step, part, part.state)
        elif part.type == "text":
            whole = part.time is None or part.time.end
            if whole and part.text.strip() and part.id not in step.finished and not step.closed:
                step.finished.append(part.id)
                if step.compacts:
                    self.note("summarised its context", body=part.text)
                else:
                    self.reply(part.text)
        elif part.type == "step-start":
            step.streamed = True
        elif part.type == "step-finish":
            if part.id not in step.finished:
                step.finished.append(part.id)
                self._spend(step, part.id, part.tokens)
        elif part.type not in _SILENT_PARTS:
            self.out.unknown(f"{part.type} part")

    def _tool_part(self, step: Step, part: Part, state: ToolState) -> None:
        if part.id not in step.calls:
            step.calls.append(part.id)
            self.call(part.id, part.tool, state.arguments(), raw=state.input, key=self.at)
        if (call := self.calls.get(part.id)) is None:
            return
        if (
            part.tool == "task"
            and state.metadata
            and not call.child
            and (child := string(state.metadata.child))
        ):
            call.child, arguments = opencode_id(child), state.arguments()
            continued = child in (arguments.get("task_id"), arguments.get("session_id"))
            task, verb = (
                str(arguments.get("prompt", "")).strip(),
                e.Verb.MESSAGE if continued else e.Verb.SPAWN,
            )
            self.send(call.child, task, verb=verb, key=_task_key(call.child, task), call=call)
        if not state.over:
            return
        exit_code = state.metadata.exit if state.metadata else 0  # null if the command was aborted
        refused, rejection = refusal_in(state) if state.error else (None, "")
        step.rejection = rejection or step.rejection
        self.result(
            part.id,
            state.outcome,
            raw=state.error.encode() if state.error else state.output,
            failed=state.status == "error" or part.tool == "invalid" or exit_code != 0,
            refused=refused,
            patches=lambda: _patches_in(call, state),
        )
        if call.child and not refused:
            self._task_returned(call, state)

    def _task_returned(self, call: OpenCall, state: ToolState) -> None:
        outcome = state.outcome()
        if state.error and outcome.startswith(("Task cancelled", "Tool execution aborted")):
            self.child_ended(call.child, Status.STOPPED, "its task was cancelled")
        elif state.error or not _STILL_RUNNING.match(outcome):
            if state.error:
                self.child_ended(call.child, Status.FAILED, outcome)
            self.child_returned(
                call.child, _task_result(outcome), key=call.key, body=outcome, position=_NOT_IN_REQUEST
            )


def _task_key(child: str, prompt: str) -> int:
    """Parent and child share no id for a prompt, only its text."""
    return e.key_of(f"{child} {prompt}")


def _task_result(output: str) -> str:
    """A child's words, without their wrapping."""
    return _TASK_END.split(_TASK_BODY.split(output, 1)[-1], 1)[0].strip()


def _patches_in(call: OpenCall, state: ToolState) -> Iterator[Patch]:
    if call.name == "edit" and state.metadata and (diff := string(decode(state.metadata.diff, ANYTHING))):
        yield Patch(call.path, hunks_in(diff))

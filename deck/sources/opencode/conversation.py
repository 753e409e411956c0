"""Records successive versions of a session's messages and parts. A repeated version adds no event."""

from msgspec import field

from deck.model import events as e
from deck.model.status import Status
from deck.model.text import brief
from deck.sources.opencode import records as r
from deck.sources.opencode import steps, tools
from deck.sources.opencode.calls import record_call, task_key
from deck.sources.opencode.overwrites import Overwrites
from deck.sources.opencode.records import Message, Part, Removal, Session, Usage
from deck.sources.opencode.steps import IN_REQUEST, NOT_IN_REQUEST, Prompt, Step, StepNames
from deck.sources.recorder import Recorder
from deck.sources.records import parse_time

REMEMBERED_PROMPTS, REMEMBERED_STEPS = 32, 3

_ROLES = {"explore": e.Role.SCOUT, "scout": e.Role.SCOUT, "plan": e.Role.DESIGNER}
_EVIDENCE = "the model answered a request that held it"
_MODEL_OUTPUT = ("text", "reasoning", "tool")
_SILENT_PARTS = ("patch", "snapshot", "file", "agent", "retry")


class Conversation(Recorder):
    parent: str = ""
    created: float = 0
    title: str = ""
    kind: str = ""  # of agent, where only its steps say
    unannounced: Session | None = None  # held back until there is a conversation
    forked: bool = False
    last_copy: str = ""
    goes_on_after_compacting: bool = False
    names: StepNames = field(default_factory=StepNames)
    overwrites: Overwrites = field(default_factory=Overwrites)
    # The latest few of each, oldest first. Changes to older ones say nothing new.
    prompts: dict[str, Prompt] = field(default_factory=dict)
    steps: dict[str, Step] = field(default_factory=dict)
    forgotten: dict[str, float] = field(default_factory=dict)  # by role: when the last dropped was created

    @property
    def step(self) -> Step | None:
        return next(reversed(self.steps.values()), None)

    def _id_of(self, session: str) -> str:
        return e.agent_id(self.engine.name, session)

    def begin(self, session: Session) -> None:
        self.created, self.parent = session.time.created or 0, session.parent or ""
        self.advance(session.time.created)

    def introduce(self, session: Session, title: str) -> None:
        role = _ROLES.get(session.kind, e.Role.TASK) if session.parent else e.Role.MAIN
        self.profile(role=role, type=session.kind, cwd=session.directory, version=session.version)
        self.located(repository=session.repository)
        if session.parent:
            self.link(self._id_of(session.parent))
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
        if 0 < message.created < self.created:
            self._copied(message)
        elif message.role == "assistant":
            step = self.steps.get(message.id) or (self._open(message) if is_recent else None)
            if step and (message.time.completed or message.error):
                self._close(step, message)
        elif message.role != "user":
            self._marker(message)
        elif message.id in self.prompts:
            self.overwrites.summarised(self, message.summary)
        elif is_recent:
            self.advance(message.created)
            self.overwrites = Overwrites()
            self.prompts[message.id] = Prompt(message.created)
            if len(self.prompts) > REMEMBERED_PROMPTS:
                self.forgotten[message.role] = self.prompts.pop(next(iter(self.prompts))).created

    def _copied(self, message: Message) -> None:
        """A fork's copy of another session's history. Its usage counts only if the original is gone."""
        if not (self.forked or self.prompts or self.steps):
            self.status(Status.DONE, "it was forked, and has not been prompted since")
        self.forked = True
        if message.role == "assistant" and message.id != self.last_copy:
            self.last_copy, step = message.id, self.names.step_for(message)
            self._spend(step, message.tokens, message.cost)

    def _marker(self, message: Message) -> None:
        if message.role == r.IDLE:
            self._turn_ended(message)
        elif message.role == r.RESTART:
            self.advance(message.created)
            self.restarted()
        elif message.role == r.SHELL_END:
            self.advance(message.created)
            self.shell_ended(message.answers, message.finish or "", failed=message.error is not None)
        elif message.role not in (r.QUEUED, r.SHELL, r.SILENT):
            self.out.unknown(f"{message.role} message")

    def _turn_ended(self, idle: Message) -> None:
        """Its last step has usually said as much. A turn can also end between steps, or before the first."""
        self.advance(idle.created)
        if self.step:  # an interrupt while it waits to retry leaves the step open
            self.step.closed = True
        if idle.finish == "succeeded":
            if self.in_turn:
                self.end_turn()
        elif self.in_turn or not self.last_ending or self.last_ending.status is Status.DONE:
            if idle.finish == "interrupted":
                self.status(Status.STOPPED, steps.INTERRUPTED)
            else:
                self.status(Status.FAILED, steps.describe(idle.error) if idle.error else "its turn failed")

    def _open(self, message: Message) -> Step:
        self.advance(message.created)
        if self.step and not self.step.closed:  # only a killed process leaves a step open
            self.restarted()
        # The request holds every result, and every user message up to the one that it answers.
        answered = self.prompts.get(message.answers)
        for unread in self.unread:
            created = self.prompts[unread.id].created if unread.id in self.prompts else 0
            held_it = answered and (created, unread.id) <= (answered.created, message.answers)
            if held_it or not unread.id or message.version > 1:  # version 2 stores a prompt on delivery
                unread.position = IN_REQUEST
                self.release(unread)
            else:
                unread.position = NOT_IN_REQUEST
        step = self.steps[message.id] = self.names.step_for(message)
        if len(self.steps) > REMEMBERED_STEPS:
            self.forgotten[message.role] = self.steps.pop(next(iter(self.steps))).created
        if message.version > 1 and message.agent and message.agent != self.kind:
            self.kind = message.agent
            self.profile(type=message.agent)
        self.request(step.model)
        if (retry := message.retry) and retry.limited:
            self.waits_for_rate_limit(parse_time(retry.at) or 0.0)
        elif retry:
            self.note(f"it will retry its request: {retry.why}")
        return step

    def _close(self, step: Step, message: Message) -> None:
        self.advance(message.time.completed)
        step.closed = True
        if not step.spent:
            self._spend(step, message.tokens, message.cost)
        ending = steps.ending_of(step, message, goes_on_after_compacting=self.goes_on_after_compacting)
        if step is not self.step or ending is None or ending.why == step.ending:
            return
        status, step.ending, certain = ending
        if step.ending == steps.FILTERED:
            why = (
                message.error and message.error.data.message
            ) or "Blocked by the provider's content filter."
            self.refuse(e.Refuser.MODEL, "its response", why, key=e.key_of(message.id))
        if status is Status.DONE and any(unread.held for unread in self.unread):
            for unread in self.unread:  # the loop goes straight on to what was sent meanwhile
                self.release(unread)
        elif step.ending == steps.ENDED:
            self.end_turn(certain=certain)
        else:
            self.status(status, step.ending, certain=certain)

    def _spend(self, step: Step, usage: Usage | None, cost: float | None) -> None:
        if usage and (tokens := usage.tokens()).total:
            key = e.key_of(f"{step.name} {tokens.context} {tokens.output} {step.spent.count(tokens.total)}")
            step.spent.append(tokens.total)
            if tokens.output and step is self.step:
                self.answered(through=IN_REQUEST, evidence=_EVIDENCE)
            self.spend(
                key, step.model, tokens, provider=step.provider, aside=step.compacts, recorded_cost=cost,
                copied=0 < step.created < self.created,
            )  # fmt: skip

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
        if self.parent and part.text and not self.names.task:
            self.names.task = e.key_of(part.text)
        if step := self.steps.get(part.message):
            self.advance(stamp)
            self._step_part(step, part)
        elif (prompt := self.prompts.get(part.message)) and not prompt.posted:
            self._prompt_part(prompt, part)
        elif part.within == r.QUEUED and not self.parent:
            self.advance(stamp)
            self.queued(_unquoted(part.text.strip()), key=self.at)
        elif part.within == r.SHELL and (stamp or 0) >= self.created:
            self.advance(stamp)
            self.note(f"!{part.text}", body=part.text)

    def _prompt_part(self, prompt: Prompt, part: Part) -> None:
        if part.type == "compaction":
            prompt.posted, self.goes_on_after_compacting = True, bool(part.auto)
            self.note("compacting its context")
            return
        text, key, sender, verb = (part.text or part.prompt).strip(), self.at, e.HUMAN, e.Verb.PROMPT
        reporter = tools.reporting_child(text) if part.synthetic else ""
        if not text or part.ignored or (part.synthetic and not reporter):
            return
        if reporter:
            sender, verb, text = self._id_of(reporter), e.Verb.RESULT, tools.child_result(text)
            self.child_reported(sender, text, key=key, to=self.agent)
        elif self.parent and text.startswith(tools.CHILD_PREAMBLE):  # its parent learns of it only later
            prompt.posted = self.prompted = True
            task = text.removeprefix(tools.CHILD_PREAMBLE).strip()
            self.assigned(self._id_of(self.parent), task, key=key, body=part.text, id=part.message)
            return
        elif self.parent:  # only the parent's record can say that it was the sender
            key, sender, verb = (
                task_key(self.agent, text),
                "",
                e.Verb.MESSAGE if self.prompted else e.Verb.SPAWN,
            )
        else:
            text = _unquoted(text)
            self.queued(text, key=key)
        # What is sent to a busy agent is stored at once, but enters its context with the next request.
        prompt.posted, is_busy = True, bool(self.step and not self.step.closed and not part.within)
        self.prompt(
            text, sender=sender, verb=verb, key=key, body=part.text or part.prompt, position=NOT_IN_REQUEST,
            id=part.message, hold=is_busy,
        )  # fmt: skip

    def _step_part(self, step: Step, part: Part) -> None:
        if self.unread and step.streamed and part.type in _MODEL_OUTPUT and step is self.step:
            self.answered(through=IN_REQUEST, evidence=_EVIDENCE)
        if part.type == "tool" and part.state:
            if part.state.status != "pending":  # until then its input is still streaming
                record_call(self, step, part, part.state, self.overwrites)
        elif part.type in ("text", "reasoning"):
            whole = part.time is None or part.time.end
            if whole and part.text.strip() and part.id not in step.finished and not step.closed:
                step.finished.append(part.id)
                if part.type == "reasoning":
                    self.thinking(part.text)
                elif step.compacts:
                    self.compacted(body=part.text)
                else:
                    self.reply(part.text)
        elif part.type == "step-start":
            step.streamed = True
        elif part.type == "step-finish":
            if part.id not in step.finished:
                step.finished.append(part.id)
                self._spend(step, part.tokens, part.cost)
        elif part.type not in _SILENT_PARTS:
            self.out.unknown(f"{part.type} part")


def _unquoted(text: str) -> str:
    """`opencode run` puts quotes around a prompt that has spaces."""
    quoted = len(text) > 2 and text[0] == text[-1] == '"' and " " in text
    return text[1:-1].replace('\\"', '"') if quoted else text

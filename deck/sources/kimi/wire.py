"""Reads one agent's `wire.jsonl`."""

import re
from typing import Any, ClassVar

from msgspec import field
from msgspec.json import Decoder

from deck.model import events as e
from deck.model.status import PromptKind, Status
from deck.model.text import brief
from deck.model.tokens import Tokens
from deck.sources.agent_file import AgentFile
from deck.sources.content.forks import as_copies, copied_child
from deck.sources.content.work import listed_items
from deck.sources.engine import Engine, Tool
from deck.sources.kimi import subagents
from deck.sources.kimi.engine import KIMI
from deck.sources.kimi.records import MAIN, RECORD, WIRE_PATH, LoopEvent, Message, Record, kimi_id, text_in
from deck.sources.parser import TICK
from deck.sources.recorder import Recorder, recorder_for, remember
from deck.sources.records import ANYTHING, decode, dig, string
from deck.sources.storage.replay import events_before

_ROLES = {"explore": e.Role.SCOUT, "plan": e.Role.DESIGNER}
_BY_THE_USER = ("user", "skill_activation", "plugin_command")
_WITHOUT_TURN_ENDS = ("1.0", "1.1", "1.2", "1.3", "1.4")  # protocols
_GIT_CONTEXT = re.compile(r"^<git-context>.*?</git-context>", re.DOTALL)
_NOTES = {"context.clear": "its context was cleared", "context.undo": "a turn was undone"}
_SILENT = (
    "auto_review.", "changeNotifier.", "cron.", "environment.", "file_history.", "full_compaction.", "goal.",
    "interruptionReminder.", "llm.", "mcp.", "micro_compaction.", "permission.", "plan.", "plan_mode.",
    "plugin.", "prompt.", "swarm_mode.", "tool_select.", "tools.", "tower_mode.",
)  # fmt: skip


class Wire(AgentFile):
    engine: ClassVar[Engine] = KIMI
    decoder: ClassVar["Decoder[Record]"] = RECORD

    is_copy: bool = False  # it reads the history that a fork opens with
    marks_turn_ends: bool = True
    cwd: str = ""
    profile: str = ""
    introduced: bool = False
    in_turn: bool = False
    step: str = ""
    alias: str = ""  # the user's name for the model
    models: dict[str, str] = field(default_factory=dict)  # by alias
    spent: tuple[int, float, Tokens] | None = None  # the open step's usage, with its key and time
    approvals: dict[str, tuple[PromptKind, str]] = field(default_factory=dict)  # that are unanswered

    @property
    def folder(self) -> str:
        return WIRE_PATH.sub(r"\g<folder>", self.path)

    @property
    def name(self) -> str:
        return WIRE_PATH.sub(r"\g<agent>", self.path)

    def native_id(self, first_record: Any) -> str:
        return kimi_id(self.folder, self.name).partition(":")[2]

    def tell(self, record: Record, recorder: Recorder) -> None:
        if record.type == "metadata":
            self.marks_turn_ends = record.protocol not in _WITHOUT_TURN_ENDS
            return
        recorder.time(record.time)
        if record.type == "forked":
            self._forked(recorder)
            return
        before = len(recorder.out.events)
        self._record(record, recorder)
        # Other calls of the step may go on behind a prompt.
        if self.approvals and (len(recorder.out.events) > before or record.type == "interaction.resolved"):
            kind, action = next(iter(self.approvals.values()))
            recorder.status(Status.BLOCKED, f"{kind} prompt: {action}", asks=kind)

    def _record(self, record: Record, recorder: Recorder) -> None:
        kind = record.type
        if record.event and kind == "context.append_loop_event":
            self._loop_event(record.event, recorder)
        elif kind == "usage.record":
            self._usage(record, recorder)
        elif kind == "context.append_message":
            self._message(record.message, recorder)
        elif kind in ("turn.prompt", "turn.steer"):
            self._prompt(record, recorder)
        elif kind in ("turn.ended", "turn.cancel"):
            self._turn_ended(record, recorder)
        elif kind in ("profile.bind", "config.update"):
            self._configure(record, recorder)
        elif kind == "llm.request" and record.model:
            remember(self.models, brief(string(record.model_alias)), brief(string(record.model)))
        elif kind.startswith("interaction."):
            self._interaction(record, recorder)
        elif kind.startswith("subagent."):
            subagents.record_subagent(recorder, self.folder, record)
        elif kind.startswith("task."):
            _background_task(record, recorder)
        elif kind == "tools.update_store" and record.key == "todo":
            recorder.plan(listed_items(record.value, "title"))
        elif kind == "context.apply_compaction":
            recorder.compacted(record.tokens_after, body=string(record.summary))
        elif kind in _NOTES:
            recorder.note(_NOTES[kind])
        elif not kind.startswith(_SILENT):
            recorder.out.unknown(kind)

    def _configure(self, record: Record, recorder: Recorder) -> None:
        self.alias = brief(string(record.model_alias)) or self.alias
        self.profile = brief(string(record.profile_name)) or self.profile
        cwd = string(record.cwd or dig(record.environment_disclosure, "cwd"))
        if self.introduced and cwd != self.cwd:
            recorder.located(cwd)
        self.cwd = cwd or self.cwd

    def _introduce(self, recorder: Recorder) -> None:
        """It waits for a turn, as a session that was never prompted is no agent."""
        self.introduced = True
        if self.name == MAIN:
            recorder.profile(role=e.Role.MAIN, cwd=self.cwd)
        else:
            recorder.profile(role=_ROLES.get(self.profile, e.Role.TASK), type=self.profile, cwd=self.cwd)
            recorder.link(kimi_id(self.folder), e.Rank.GUESSED)

    def _forked(self, recorder: Recorder) -> None:
        """All before this line is the original's, and counts here only once that is gone."""
        if self.is_copy:
            return
        out, self.in_turn, self.approvals, self.spent = recorder.out, False, {}, None
        history = events_before(Wire(self.path, is_copy=True), recorder.at)
        out.start_over()
        out.events += as_copies(history, recorder.agent)
        self.recorder = Recorder(recorder.agent, recorder.clock)
        self.recorder.bind(self.engine, out, recorder.at)
        if self.name == MAIN:
            self._introduce(self.recorder)
            self.recorder.status(Status.DONE, "it was forked, and has not been prompted since")
        else:
            self._introduce(recorder_for(recorder.agent, out))
            out.emit(copied_child(recorder.agent))

    def _prompt(self, record: Record, recorder: Recorder) -> None:
        if not self.introduced:
            self._introduce(recorder)
        if record.type == "turn.prompt":
            if self.in_turn and self.marks_turn_ends:  # only a killed process leaves a turn open
                recorder.restarted()
            self.in_turn, self.approvals = True, {}
        text, origin = text_in(record.input), dig(record.origin, "kind")
        if origin in _BY_THE_USER:
            recorder.queued(text)
            recorder.prompt(text)
        elif dig(record.origin, "name") == "subagent":  # only the parent's log says who sent it
            verb = e.Verb.MESSAGE if recorder.prompted else e.Verb.SPAWN
            recorder.prompt(_GIT_CONTEXT.sub("", text).strip(), sender="", verb=verb, body=text)
        elif origin == "task":  # its text follows as a message
            recorder.status(Status.RUNNING, "a background task woke it")
        else:
            recorder.deliver(text)

    def _message(self, message: Message | str | None, recorder: Recorder) -> None:
        """All other messages are reminders, or repeat a prompt."""
        origin = dig(message.origin, "kind") if isinstance(message, Message) else None
        if isinstance(message, Message) and origin in ("task", "shell_command"):
            text = text_in(decode(message.content, ANYTHING))
            if origin == "task":
                subagents.record_notice(recorder, self.folder, text, recorder.key(str(recorder.at)))
            else:
                recorder.note("the user ran a command", body=text)

    def _turn_ended(self, record: Record, recorder: Recorder) -> None:
        is_cancel = record.type == "turn.cancel"
        if is_cancel and (record.target == "queued" or not self.in_turn or self.marks_turn_ends):
            return
        self.in_turn, self.approvals = False, {}
        why = string(dig(record.error, "message"))
        if is_cancel or record.reason == "cancelled":
            recorder.status(Status.STOPPED, "it was interrupted")
        elif record.reason == "blocked":
            recorder.refuse(e.Refuser.HOOK, "its prompt", why or "Blocked by a hook.")
            recorder.status(Status.STOPPED, "a hook blocked its turn")
        elif record.reason == "failed":
            if dig(record.error, "code") == "provider.filtered":
                recorder.refuse(e.Refuser.MODEL, "its response", why)
            limited = " (HTTP 429)" if dig(record.error, "details", "statusCode") == 429 else ""
            recorder.status(Status.FAILED, f"{why or 'its turn failed'}{limited}")
        else:
            recorder.end_turn(certain=record.reason == "completed")

    def _interaction(self, record: Record, recorder: Recorder) -> None:
        """A call that awaits approval is not written yet. A question's call is, and speaks for itself."""
        if record.type == "interaction.resolved":
            if self.approvals.pop(string(record.id), None) and not self.approvals:
                recorder.status(Status.RUNNING, "its prompt was answered")
        elif record.kind == "approval":
            is_plan = dig(record.request, "display", "kind") == "plan_review"
            action = brief(string(dig(record.request, "action")))
            remember(
                self.approvals,
                string(record.id),
                (PromptKind.PLAN if is_plan else PromptKind.PERMISSION, action),
            )
            recorder.note(f"asked for approval: {action}")

    def _usage(self, record: Record, recorder: Recorder) -> None:
        if record.usage is None:
            return
        self.alias, tokens = brief(string(record.model)) or self.alias, record.usage.tokens()
        key, aside = e.key_of(f"{self.step} {record.time} {tokens.total}"), record.usage_scope == "session"
        if not aside:
            recorder.answered()
        recorder.spend(key, self.models.get(self.alias, self.alias), tokens, aside=aside)
        self.spent = self.spent if aside else (key, recorder.clock.t, tokens)

    def _loop_event(self, event: LoopEvent, recorder: Recorder) -> None:
        if event.type == "step.begin":
            self.step, self.spent, self.approvals = brief(event.uuid), None, {}
            recorder.request(self.models.get(self.alias, self.alias))
        elif event.type == "content.part":
            recorder.answered()
            recorder.thinking(string(dig(event.part, "think")))
            recorder.reply(string(dig(event.part, "text")))
        elif event.type == "tool.call":
            recorder.answered()
            self._call(event, recorder)
        elif event.type == "tool.result":
            self._result(event, recorder)
        elif event.type == "step.end":
            self._step_ended(event, recorder)
        else:
            recorder.out.unknown(event.type)

    def _call(self, event: LoopEvent, recorder: Recorder) -> None:
        in_background = event.name == "AskUserQuestion" and dig(event.args, "background") is True
        tool = Tool(e.ToolKind.QUESTION) if in_background else None
        key = e.key_of(f"{self.step} {event.tool_call_id}")  # calls' ids repeat, and steps' do not
        call = recorder.call(event.tool_call_id, event.name, event.args, key=key, tool=tool)
        if event.name == "Agent":
            subagents.note_task(call, event.args)

    def _result(self, event: LoopEvent, recorder: Recorder) -> None:
        output, failed = text_in(dig(event.result, "output")), dig(event.result, "isError") is True
        call = recorder.result(event.tool_call_id, output, failed=failed, error=output if failed else "")
        if call and call.outgoing:
            subagents.record_return(recorder, self.folder, call, output)
        elif call and call.waits is e.Waits.HUMAN and "User dismissed the question" in output:
            what = f"{call.name} {call.summary}"
            recorder.refuse(e.Refuser.HUMAN, what, "Dismissed without an answer.", key=call.key)

    def _step_ended(self, event: LoopEvent, recorder: Recorder) -> None:
        """Usage is written before the tools run, under an alias. Only this record names the model."""
        if (model := brief(event.model or "")) and model != self.models.get(self.alias, self.alias):
            remember(self.models, self.alias, model)
            recorder.profile(model=model)
            if self.spent:
                key, t, tokens = self.spent
                # Of two claims to one response, the earlier counts.
                recorder.out.emit(e.Response(t - TICK / 2, recorder.agent, key, model, tokens))
        if not self.marks_turn_ends and event.finish_reason != "tool_use":
            self.in_turn = False
            recorder.end_turn(certain=event.finish_reason == "end_turn")


def _background_task(record: Record, recorder: Recorder) -> None:
    if dig(record.info, "kind") != "process" or dig(record.info, "detached") is False:
        return
    task = string(dig(record.info, "taskId"))
    if record.type == "task.started":
        call = recorder.calls.get(string(dig(record.info, "parentToolCallId")))
        recorder.shell_started(task, string(dig(record.info, "command")), call=call)
    else:
        status = string(dig(record.info, "status"))
        recorder.shell_ended(task, status, failed=status == "failed")

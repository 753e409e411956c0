"""A conversation's log: a line for each step, not always in the order of the steps."""

import re
from functools import partial
from typing import Any, ClassVar

from msgspec import Struct, field
from msgspec.json import Decoder

from deck.model.events import Profile, Role, Verb, key_of
from deck.model.status import Status
from deck.model.tokens import Count
from deck.sources.agent_file import AgentFile
from deck.sources.antigravity.engine import ANTIGRAVITY
from deck.sources.antigravity.names import LOG, antigravity_id, conversation_of_log, model_named
from deck.sources.content.patches import unrecorded
from deck.sources.content.work import is_failure
from deck.sources.engine import OTHER_TOOL, Engine
from deck.sources.recorder import MOST_REMEMBERED, OpenCall, Recorder
from deck.sources.recorder.identity import cwd_fields
from deck.sources.records import ANYTHING, decode, dig, string

_NOISE = ("EPHEMERAL_MESSAGE", "CONVERSATION_HISTORY")
_UNFINISHED = ("PENDING", "WAITING")
_SUMMARY_ARGUMENTS = (
    "CommandLine",
    "TargetFile",
    "AbsolutePath",
    "Query",
    "DirectoryPath",
    "Url",
    "toolAction",
)
_SHORTENED = "shortened"

_MODEL = re.compile(r"setting `Model Selection` from .{1,80}? to (.{1,80}?)\. ")
_OBJECTIVE = re.compile(r"^# USER Objective:[\s#]*(.+)", re.MULTILINE)
_MESSAGE = re.compile(r"^\[Message\] \S+ sender=(\S+) \S+ content=", re.MULTILINE)
_CONVERSATION = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CHILD = re.compile(rf'"conversationId":\s*"({_CONVERSATION.pattern})"')
_TIMES = re.compile(r"\A(?:(?:Created|Completed) At: (\S+)\n)+")
_EXIT_CODE = re.compile(r"\s*The command (?:failed with exit code:?|exited with code) (-?\d{1,10})")
_TASK_STARTED = re.compile(r"\s*Tool is running as a background task with task id: (\S+)")
_TASK_ENDED = re.compile(r'Task id "([^"]+)" (finished|was canceled) with result:')


class Call(Struct):
    name: str
    args: dict[str, Any] | None = None


class Step(Struct):
    type: str
    step_index: Count = 0
    source: str = ""
    status: str = ""
    created_at: Any = None
    content: str = ""
    error: Any = None
    thinking: str = ""
    tool_calls: list[Call] = field(default_factory=list)
    truncated_fields: list[str] = field(default_factory=list)


class StepLog(AgentFile):
    """A call has no id, so it takes the index of the step that will hold its result."""

    engine: ClassVar[Engine] = ANTIGRAVITY
    decoder: ClassVar["Decoder[Step]"] = Decoder(Step, strict=False)

    prompt_step: int = -1
    has_folder: bool = False
    early_results: dict[str, bool] = field(default_factory=dict)  # whether each failed
    tasks: list[tuple[str, str, str]] = field(default_factory=list)  # of the last spawn: role, type, prompt
    children: list[str] = field(default_factory=list)

    def native_id(self, first_record: Any) -> str:
        return conversation_of_log(self.path)

    def tell(self, record: Step, recorder: Recorder) -> None:
        if not recorder.started:  # with no time, so that the role in a parent's record wins
            recorder.out.emit(Profile(0.0, recorder.agent, Role.MAIN))
        recorder.time(record.created_at)
        if record.type == "USER_INPUT":
            self._prompt(record, recorder)
        elif record.type == "PLANNER_RESPONSE":
            self._respond(record, recorder)
        elif record.type == "CHECKPOINT":  # one follows even a short first turn, so it proves no compaction
            if objective := _OBJECTIVE.search(record.content):
                recorder.label(objective[1])
        elif record.type == "SYSTEM_MESSAGE":
            self._message(record, recorder)
        elif record.type == "ERROR_MESSAGE" and str(record.step_index) not in recorder.calls:
            _fail(record.content or string(record.error), recorder)
        elif record.source == "MODEL" or record.type == "ERROR_MESSAGE":
            self._result(record, recorder)
        elif record.type not in _NOISE:
            recorder.out.unknown(record.type)

    def _prompt(self, step: Step, recorder: Recorder) -> None:
        request, _, additions = step.content.partition("</USER_REQUEST>")
        if model := _MODEL.search(additions):
            recorder.profile(model=model_named(model[1]))
        self.prompt_step = step.step_index
        recorder.prompt(request.removeprefix("<USER_REQUEST>").strip(), position=step.step_index)

    def _respond(self, step: Step, recorder: Recorder) -> None:
        recorder.close_lost_calls()
        recorder.calls.clear()
        recorder.answered(through=step.step_index)
        recorder.thinking(step.thinking)
        recorder.reply(step.content)
        for index, call in enumerate(step.tool_calls, step.step_index + 1):
            self._call(str(index), call, step, recorder)
        self.early_results.clear()
        if step.status == "CANCELED":
            recorder.status(Status.STOPPED, "its response was cancelled")
        elif not step.tool_calls and step.step_index > self.prompt_step:
            recorder.end_turn(certain=False)

    def _call(self, id: str, call: Call, step: Step, recorder: Recorder) -> None:
        arguments = self._decoded(call.args or {})
        summary = next(filter(None, (string(arguments.get(name)) for name in _SUMMARY_ARGUMENTS)), None)
        key, command = key_of(f"{recorder.agent} {id} {step.created_at}"), arguments.get("CommandLine")
        opened = recorder.call(id, call.name, arguments, key=key, summary=summary, command=string(command))
        if self.engine.tools.get(call.name, OTHER_TOOL).patch and "tool_calls" in step.truncated_fields:
            opened.memo = _SHORTENED
        if isinstance(tasks := arguments.get("Subagents"), list):
            self.tasks = [
                (string(dig(task, "Role")), string(dig(task, "TypeName")), string(dig(task, "Prompt")))
                for task in tasks[:MOST_REMEMBERED]
            ]
        folder = string(arguments.get("Cwd"))
        if not self.has_folder and folder.startswith("/") and "/.gemini/antigravity" not in folder:
            self.has_folder = True  # a guess, which bears no time so that the history's workspace wins
            recorder.out.emit(Profile(0.0, recorder.agent, **cwd_fields(folder)))
        if id in self.early_results:
            recorder.result(id, failed=self.early_results[id])

    def _decoded(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Each is JSON in a string, which may be cut short. A full log may hold them as they are."""
        values = {name: decode(string(value).encode(), ANYTHING) for name, value in arguments.items()}
        if None in values.values() and not self.path.endswith(LOG):
            return arguments
        return {name: arguments[name] if value is None else value for name, value in values.items()}

    def _result(self, step: Step, recorder: Recorder) -> None:
        if step.status in _UNFINISHED:
            return
        id, output = str(step.step_index), step.content or string(step.error)
        if times := _TIMES.match(output):
            recorder.advance(times[1])
            output = output[times.end() :]
        if id not in recorder.calls:  # another step came between them
            id = next((one for one in recorder.calls if int(one) < step.step_index), id)
        is_error = step.status == "ERROR" or step.type == "ERROR_MESSAGE"
        failed = is_error or step.status == "CANCELED" or _exit_code(output) != 0
        call = recorder.calls.get(id)
        patches = partial(unrecorded, call.path, None) if call and call.memo == _SHORTENED else tuple
        recorder.result(id, output, failed=failed, error=output if is_error else "", patches=patches)
        if call and call.name == "run_command" and (task := _TASK_STARTED.match(output)):
            recorder.shell_started(task[1], call.summary, call=call)
        if call is None and len(self.early_results) < MOST_REMEMBERED:
            self.early_results[id] = failed
        if step.type == "INVOKE_SUBAGENT" or (call and call.name == "invoke_subagent"):
            self._spawn(call, output, recorder)

    def _spawn(self, call: OpenCall | None, output: str, recorder: Recorder) -> None:
        for conversation in _CHILD.findall(output):
            child = antigravity_id(conversation)
            role, kind, prompt = self.tasks.pop(0) if self.tasks else ("", "", "")
            recorder.spawned(call, child, label=role, role=Role.TASK, type=kind)
            recorder.send(child, prompt, verb=Verb.SPAWN, call=call)
            self.children = [*self.children[-MOST_REMEMBERED:], child]

    def _message(self, step: Step, recorder: Recorder) -> None:
        header = _MESSAGE.search(step.content)
        text = step.content[header.end() if header else 0 :].removesuffix("</SYSTEM_MESSAGE>").strip()
        if header and _CONVERSATION.fullmatch(header[1]):
            sender, key = antigravity_id(header[1]), key_of(f"{recorder.agent} {header[0]} {step.step_index}")
            if is_child := sender in self.children:
                recorder.child_reported(sender, text, key=key, to=recorder.agent)
            verb = Verb.RESULT if is_child else Verb.MESSAGE
            recorder.deliver(text, sender=sender, verb=verb, key=key, position=step.step_index)
            return
        if header and header[1] == "system" and "stopped due to server restart" in text:
            recorder.restarted()
        elif (ended := _TASK_ENDED.match(text)) and ended[1] in recorder.shells:
            code = _exit_code(text[ended.end() :])
            recorder.shell_ended(ended[1], f"exit code {code}" if code else ended[2], failed=is_failure(code))
        recorder.note(text, body=text)


def _exit_code(output: str) -> int:
    return int(found[1]) if (found := _EXIT_CODE.match(output)) else 0


def _fail(error: str, recorder: Recorder) -> None:
    """The log does not say whether Antigravity will go on, except where it tells the model to."""
    recorder.note(error, body=error)
    if "try again" in error and error.startswith("Error: model output"):
        recorder.request()
    else:
        recorder.status(Status.FAILED, error, certain=False)

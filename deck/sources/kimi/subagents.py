"""What a parent's log says of its children."""

import re

from deck.model import events as e
from deck.model.status import Status
from deck.sources.kimi.records import Record, kimi_id
from deck.sources.recorder import OpenCall, Outgoing, Recorder, text_key
from deck.sources.records import dig, string

_ENDINGS = {
    "subagent.completed": (Status.DONE, "it returned its result"),
    "subagent.failed": (Status.FAILED, "its task failed"),
    "subagent.cancelled": (Status.STOPPED, "its task was cancelled"),
}
_RESULT_CHILD = re.compile(r"^agent_id: (\S+)", re.MULTILINE)
_NOTICE_CHILD = re.compile(r'<notification [^>]*agent_id="([^"]+)"')


def note_task(call: OpenCall, arguments: object) -> None:
    """Keeps an `Agent` call's task until a record says which child has it."""
    task = string(dig(arguments, "prompt")).strip()
    call.outgoing = Outgoing(string(dig(arguments, "resume")), task, text_key(task))
    call.memo = string(dig(arguments, "description"))


def record_subagent(parent: Recorder, folder: str, record: Record) -> None:
    child = kimi_id(folder, string(record.subagent_id))
    if record.type == "subagent.spawned":
        call = parent.calls.get(string(record.parent_tool_call_id))
        _assign(parent, call, child, string(record.description))
    elif record.type in _ENDINGS:
        status, why = _ENDINGS[record.type]
        parent.child_ended(child, status, string(record.error) or why)


def record_return(parent: Recorder, folder: str, call: OpenCall, output: str) -> None:
    header, _, rest = output.partition("\n\n")
    if not (named := _RESULT_CHILD.search(header)):
        return
    child = kimi_id(folder, named[1])
    if not call.child:  # protocol 1.4 names it only here
        _assign(parent, call, child, call.memo)
    if "status: running" not in header:
        parent.child_returned(child, rest.removeprefix("[summary]").strip(), key=call.key, body=output)


def record_notice(parent: Recorder, folder: str, text: str, key: int) -> None:
    """A background task has ended, which may have been a child."""
    if named := _NOTICE_CHILD.search(text):
        words = text.partition(">")[2].split("Complete task output:", 1)[-1]
        words = words.removesuffix("</notification>").strip().removesuffix("</output-preview>")
        parent.child_returned(kimi_id(folder, named[1]), words, key=key, body=text)
    else:
        parent.note("a background task ended", body=text)


def _assign(parent: Recorder, call: OpenCall | None, child: str, label: str) -> None:
    task = call and call.outgoing
    resumes = bool(task and task.to)
    parent.spawned(call, child, label="" if resumes else label)
    if task:
        parent.send(
            child, task.text, verb=e.Verb.MESSAGE if resumes else e.Verb.SPAWN, key=task.key, call=call
        )

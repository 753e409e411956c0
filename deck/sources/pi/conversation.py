"""A transcript's agent: its calls, and omp's signals, which are Hub messages, results and advice."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import field

from deck.model import events as e
from deck.model.bodies import Patch
from deck.model.status import Status
from deck.model.text import brief
from deck.sources.engine import Tool
from deck.sources.pi import work
from deck.sources.pi.paths import OMP, AgentPath
from deck.sources.pi.records import Advice, Block, Details, Entry, HubMessage, Message, details_of, text_of
from deck.sources.pi.usage import Meter, entry_key
from deck.sources.recorder import MOST_REMEMBERED, OpenCall, Outgoing, Recorder
from deck.sources.records import ANYTHING, decode, describe_input

_AGENT_SCHEME, _PROCESS_SCHEME = "agent://", "proc://"
_EVERYONE = "all"
_COORDINATING = ("task", "hub", "irc", "job", "wait")
_COORDINATES = "coordinates"  # the memo of a call whose result may hold messages, or news of subagents
_RESULT = re.compile(r'<task-result id="([^"]{1,300})"[^>]{0,300}? status="([^"]{0,100})"[^>]{0,300}>')
_RESULT_MARKUP = re.compile(r"</?(?:meta|output|preview|abort-reason|merge-summary)\b[^>]{0,300}>")


class Incoming(NamedTuple):
    verb: e.Verb
    sender: str  # its name among peers
    text: str


class Conversation(Recorder):
    place: AgentPath = field(default=AgentPath("", "", 0.0))
    spawner: str = ""  # the parent of a pi session, which has none of omp's ways to talk to it
    made: float = 0.0  # when the engine made the message being read, which may be before it was written
    model: str = ""
    meter: Meter = field(default_factory=Meter)
    awaiting: bool = False  # its turn is over, and it will be woken by its subagents' results
    yielded: bool = False
    ending: tuple[Status, str] | None = None  # by a yield, while other calls of that response are open
    last_words: str = ""
    background: list[str] = field(default_factory=list)  # subagents whose results are yet to come
    reported: list[str] = field(default_factory=list)
    memory: work.Memory = field(default_factory=work.Memory)

    def status(self, status: Status, why: str, **how: Any) -> None:
        if self.in_turn and self.place.is_advisor:
            self.advising(self.place.address(self.place.parent), begins=False, text=self.last_words)
        self.awaiting, self.ending = status is Status.WAITING, None
        super().status(status, why, **how)

    # Calls

    def tool_used(self, entry: Entry, block: Block) -> None:
        arguments, name, key = decode(block.arguments, ANYTHING), block.name, entry_key(self, entry, block.id)
        if self.engine.name != OMP or not isinstance(arguments, dict):
            self.call(block.id, name, arguments, raw=block.arguments, key=key)
            return
        path, outgoing = str(arguments.get("path", "")), self._message_in(name, arguments)
        coordinates = name in _COORDINATING or path.startswith((_AGENT_SCHEME, _PROCESS_SCHEME))
        summary, tool = None, Tool() if coordinates and name != "task" else None
        if name == "write" and coordinates:  # named for what it does, since it edits no file
            name = "send" if outgoing else "kill" if path.endswith("/kill") else "proc"
        if outgoing:
            summary = f"to {outgoing.to}: {outgoing.text}"
            tool = Tool(waits=e.Waits.PEERS) if arguments.get("await") is True else tool
        elif name == "advise" and self.place.is_advisor:
            text = _advice(Advice(str(arguments.get("note", "")), str(arguments.get("severity") or "")))
            outgoing = Outgoing(self.place.parent, text, self.place.key(e.Verb.ADVICE, text))
        elif name == "yield":
            summary = describe_input(arguments.get("data") or arguments.get("error") or "")
        elif tool and "wait" in (name, arguments.get("op")) and not arguments.get("name"):  # an OS process's
            tool = Tool(waits=e.Waits.PEERS)
        call = self.call(block.id, name, arguments, raw=block.arguments, key=key, summary=summary, tool=tool)
        call.outgoing, call.memo = outgoing, _COORDINATES if coordinates else ""

    def tool_started(self, call_id: str) -> None:
        """A send that awaits its reply has no result until then, and is on its way meanwhile."""
        call = self.calls.get(call_id)
        message = call.outgoing if call and call.waits is e.Waits.PEERS else None
        if message and message.to != _EVERYONE and not message.sent:
            message.sent = True
            self.send(self.place.address(message.to), message.text, key=message.key, call=call)

    def tool_returned(self, message: Message) -> None:
        call = self.calls.get(message.tool_call_id)
        if call is None:
            return
        error = (text_of(message.content) or "failed") if message.is_error else ""
        self.result(
            message.tool_call_id,
            lambda: text_of(message.content),
            raw=message.content,
            error=error,
            patches=lambda: work.patches_in(self.memory, call, message),
        )
        if not error:
            work.call_succeeded(self, self.memory, call, message)
        if call.memo == _COORDINATES:
            self._coordinated(call, message, error)
        elif advice := call.outgoing:
            host = self.place.address(advice.to)
            self.send(host, advice.text, verb=e.Verb.ADVICE, key=advice.key, error=error, call=call)
        elif call.name == "yield" and self.place.parent and not error:
            self._yielded(call, details_of(message.details))
        if self.ending and not self.calls:
            self.status(*self.ending)

    def changed(self, patches: Iterable[Patch], *, key: int, call: OpenCall | None = None) -> None:
        super().changed(filter(work.is_file, patches), key=key, call=call)

    def _coordinated(self, call: OpenCall, message: Message, error: str) -> None:
        details = details_of(message.details)
        if call.outgoing:
            self._handed_off(call, call.outgoing, details, error)
        if call.name == "task":
            spawned = [job.id for job in details.progress if job.status in ("", "pending", "running")]
            self.background = [*self.background, *spawned][-MOST_REMEMBERED * 4 :]
        for job in (*details.jobs, *details.cancelled):
            if job.status != "running":
                self._settle(job.id, job.status)
        if call.name == "kill" and not error:
            self._settle(call.summary.removeprefix(_PROCESS_SCHEME).removesuffix("/kill"))
        for hub_message in filter(None, (details.waited, *details.inbox)):
            self.receive(_incoming(hub_message), wakes=False)
        # Later snapshots of the jobs repeat their results.
        results = _results_of_jobs(text_of(message.content), details)
        for result in [result for result in results if result.sender not in self.reported]:
            self.receive(result, wakes=False)

    def _yielded(self, call: OpenCall, details: Details) -> None:
        if details.status == "aborted":
            text = details.error or "It gave no reason."
            self.refuse(e.Refuser.AGENT, "its task", text, key=call.key)
            self.ending = Status.FAILED, f"it gave up: {brief(text, 400)}"
        elif isinstance(details.type, list) and details.type and not details.complete:
            return  # one section of its result, with more to come
        else:
            text = self.last_words if details.data is None else describe_input(details.data)
            self.ending = Status.DONE, "it yielded its result"
        # The first result goes to the parent. A later one goes to whoever woke the agent.
        to, self.yielded = "" if self.yielded else self.place.address(self.place.parent), True
        self.send(to, text, verb=e.Verb.RESULT, key=self.place.key(e.Verb.RESULT, self.place.name))

    # Signals

    def _message_in(self, tool: str, arguments: dict[str, Any]) -> Outgoing | None:
        path = str(arguments.get("path", ""))
        if tool == "write" and path.startswith(_AGENT_SCHEME):
            to, text = path.removeprefix(_AGENT_SCHEME).strip("/"), str(arguments.get("content", ""))
        elif tool in ("hub", "irc") and arguments.get("op") == "send" and arguments.get("to"):
            to, text = str(arguments["to"]), str(arguments.get("message", ""))
        else:
            return None
        return Outgoing(brief(to.strip()), text, self.place.key(e.Verb.MESSAGE, text))

    def _handed_off(self, call: OpenCall, message: Outgoing, details: Details, error: str) -> None:
        """One signal for each recipient. That the hub took it proves no delivery."""
        handoffs = (details.message if isinstance(details.message, Details) else details).receipts
        legs = [(leg.to, (leg.error or "failed") if leg.outcome == "failed" else "") for leg in handoffs]
        for to, failure in legs or [
            (message.to, error or ("nobody was there" if message.to == _EVERYONE else ""))
        ]:
            if not message.sent:
                self.send(self.place.address(to), message.text, key=message.key, error=failure, call=call)
            elif failure:
                self.note(f"its message to {to} failed: {failure}")

    def notified(self, kind: str, text: str, details: Details) -> None:
        if self.shells:
            work.jobs_reported(self, text, details.jobs)
        brought = _brought_by_notice(kind, text, details)
        for incoming in brought:
            # Advice may be held until after the turn, and then starts no other.
            self.receive(incoming, wakes=incoming.verb is not e.Verb.ADVICE)
        if not brought:
            self.note(f"{kind}: {text[:400]}", body=text)

    def receive(self, mail: Incoming, *, wakes: bool = True, body: str = "") -> None:
        if mail.verb is e.Verb.RESULT:
            self._settle(mail.sender)
            self.reported = [*self.reported[-MOST_REMEMBERED:], mail.sender]
        key = self.place.key(mail.verb, mail.sender if mail.verb is e.Verb.RESULT else mail.text)
        sender = self.place.address(mail.sender) if mail.sender else ""
        self.deliver(
            mail.text, sender=sender, verb=mail.verb, key=key, wakes=wakes, body=body, position=self.made
        )

    def _settle(self, name: str, status: str = "") -> None:
        self.background = [other for other in self.background if other != name]
        if name in self.shells:
            self.shell_ended(name, status, failed=status == "failed")


def _brought_by_notice(kind: str, text: str, details: Details) -> list[Incoming]:
    if kind == "irc:incoming":
        body = details.message if isinstance(details.message, str) else text
        return [_incoming(HubMessage(details.sender or "", body, details.wake_relay))]
    if kind == "advisor":
        return [Incoming(e.Verb.ADVICE, "", _advice(note)) for note in details.notes or [Advice(text)]]
    if kind != "async-result":
        return []
    results = _results_in(text)
    jobs = [(job.job_id or job.id, job.type) for job in details.jobs] or [(name, "task") for name in results]
    return [
        Incoming(e.Verb.RESULT, name, results.get(name, text))
        if job_type == "task"
        else Incoming(e.Verb.WAKE, "", f"background job {name} ended")
        for name, job_type in jobs
    ] or [Incoming(e.Verb.WAKE, "", text)]


def _results_of_jobs(text: str, details: Details) -> Iterator[Incoming]:
    said = _results_in(text)
    yield from (Incoming(e.Verb.RESULT, job.id, said.get(job.id, text)) for job in details.results if job.id)
    for job in details.jobs:
        if job.type == "task" and job.status != "running" and (outcome := job.result_text or job.error_text):
            yield Incoming(e.Verb.RESULT, job.id, _results_in(outcome).get(job.id, outcome))


def _incoming(hub_message: HubMessage) -> Incoming:
    """omp relays a woken subagent's yield as a message, with no send behind it."""
    if hub_message.relayed and (result := _results_in(hub_message.body).get(hub_message.sender)):
        return Incoming(e.Verb.RESULT, hub_message.sender, result)
    return Incoming(e.Verb.MESSAGE, hub_message.sender, hub_message.body)


def _results_in(text: str) -> dict[str, str]:
    """By subagent. The outcome is only in the markup: the sentence before it calls every job completed."""
    results = {}
    for part in text.split("</task-result>"):
        if opening := _RESULT.search(part):
            name, status = opening.groups()
            output = _RESULT_MARKUP.sub("", part[opening.end() :]).strip()
            results[name] = output if output and status == "completed" else f"{status}: {output}".rstrip(": ")
    return results


def _advice(advice: Advice) -> str:
    return f"{advice.severity}: {advice.note}" if advice.severity else advice.note

"""One agent's events in Copilot's log. What Copilot calls a turn is one model request with its tools."""

from msgspec import field

from deck.model.bodies import Patch
from deck.model.events import Refuser, Verb, key_of
from deck.model.hunks import hunks_in
from deck.model.status import PromptKind, Status
from deck.sources.copilot.records import Data, Record, copilot_id
from deck.sources.engine import Refused
from deck.sources.recorder import Recorder, remember
from deck.sources.records import dig, string


class Conversation(Recorder):
    parent: str = ""
    prompts: dict[str, str] = field(default_factory=dict)  # open permission requests, each with its call
    is_last_request: bool = False  # its reply called no tool
    notified: bool = False  # by the engine, with no request since

    def end(self, status: Status, why: str, *, certain: bool = True) -> None:
        self.prompts.clear()
        self.is_last_request = False
        self.status(status, why, certain=certain)

    def show_prompt(self) -> None:
        """A request may overtake its agent's earlier events, so it is stated again after each."""
        if self.prompts:
            self.status(Status.BLOCKED, "permission prompt", asks=PromptKind.PERMISSION)
            self.in_turn = True

    def user_message(self, data: Data) -> None:
        text, source = string(data.content), string(data.source)
        if self.parent and not self.prompted:
            self.prompted = True
            self.assigned(self.parent, text)
        elif source.startswith("agent-"):
            self.deliver(text, sender=copilot_id(source.removeprefix("agent-")))
        elif source.startswith(("skill-", "system", "autopilot")):
            self.deliver(text, verb=Verb.WAKE, wakes=False)
        else:
            self.prompt(text)

    def notification(self, data: Data) -> None:
        child, self.notified = string(dig(data.kind, "agentId")), True
        if child:
            self.deliver(string(data.content), sender=copilot_id(child), verb=Verb.RESULT, wakes=False)
        else:
            self.deliver(string(data.content), verb=Verb.WAKE, wakes=False)

    def turn_start(self, data: Data) -> None:
        self.is_last_request = self.notified = False
        self.calls.clear()
        self.request()

    def turn_end(self, data: Data) -> None:
        if self.is_last_request:
            self.is_last_request = False
            self.end_turn()

    def assistant_message(self, record: Record) -> None:
        data, requests = record.data, record.data.tool_requests or []
        if not data.model and [request.name for request in requests] == ["read_agent"] and self.notified:
            return  # the engine made the call up, to fetch a background result
        self.answered()
        self.thinking(data.reasoning_text or "")
        self.reply(string(data.content))
        self.in_turn, self.is_last_request = True, not requests
        for request in requests:
            key = key_of(f"{record.id} {request.tool_call_id}") if record.id else 0
            self.call(request.tool_call_id, request.name, request.arguments, key=key)

    def tool_returned(self, data: Data) -> None:
        if (id := data.tool_call_id or "") not in self.calls:
            return
        call, error = self.calls[id], string(dig(data.error, "message")) or string(data.error)
        text = error or string(dig(data.result, "content"))
        failed = data.success is False or bool(dig(data.shell_execution, "exitCode"))
        refused = Refused(Refuser(call.memo), error) if call.memo else None
        self.prompts = {request: asked for request, asked in self.prompts.items() if asked != id}
        self.result(id, text, failed=failed, error=error, refused=refused, patches=lambda: _patches_in(data))
        if call.child and not failed:
            self.child_returned(call.child, text, key=call.key)

    def permission_requested(self, data: Data) -> None:
        if not data.resolved_by_hook:
            remember(self.prompts, data.request_id or "", string(dig(data.permission_request, "toolCallId")))

    def permission_completed(self, data: Data) -> None:
        asked, kind = self.prompts.pop(data.request_id or "", None), string(dig(data.result, "kind"))
        id = asked or data.tool_call_id or ""
        if asked is not None and not self.prompts:
            self.status(Status.RUNNING, "its prompt was answered")
        if kind == "cancelled" and id in self.calls:  # no result follows
            self.result(id, failed=True, refused=Refused(Refuser.HUMAN, "Declined at the prompt."))
        elif kind.startswith("denied") and id in self.calls:
            otherwise = Refuser.HOOK if "hook" in kind else Refuser.RULE
            self.calls[id].memo = (Refuser.HUMAN if kind.endswith("by-user") else otherwise).value


def _patches_in(data: Data) -> list[Patch]:
    """Only `fileEdits` shows an edit, as `view` has a diff too. Several files are read from the input."""
    edits, diff = data.file_edits or [], string(dig(data.result, "detailedContent"))
    if len(edits) != 1 or dig(edits[0], "kind") not in ("edit", "create") or not (hunks := hunks_in(diff)):
        return []
    return [Patch(string(dig(edits[0], "path")), hunks, "add" if edits[0]["kind"] == "create" else "update")]

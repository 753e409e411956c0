"""Answers OpenCode over HTTP, where each answer names its request, and a late one is refused."""

import os
import re
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any, NamedTuple, cast
from urllib.parse import quote

from msgspec.structs import replace

from deck.config.sections.opencode import ServerSettings
from deck.model.bodies import Patch
from deck.model.events import key_of
from deck.model.hunks import hunks_in
from deck.model.prompts import ALLOW, ALWAYS, DENY, Answer, Prompt
from deck.sources.live.answers import GONE, Answerer, questions_in, read_text
from deck.sources.live.processes import option_in
from deck.sources.live.terminal import Unproven
from deck.sources.opencode.live.server import Client, Server
from deck.sources.opencode.live.service import Service, published_services
from deck.sources.opencode.store_source import StoreSource
from deck.sources.records import describe_input, dig, string
from deck.sources.source import SourceError

_DECISIONS = {ALLOW: "once", ALWAYS: "always", DENY: "reject"}
_PLAN_FILE = re.compile(r"Plan at (.+\.md) is complete")
_NO_SERVER = "it has no server that deck can reach. Start OpenCode 1 with --port"


class Request(NamedTuple):
    """A permission request, or a question, as its server lists it."""

    client: Client
    path: str  # of the request itself
    fields: dict[str, Any]
    is_question: bool
    call: Any  # the tool call that raised it
    queued: int  # other permission requests of its session

    @property
    def is_version_2(self) -> bool:
        return isinstance(self.client, Service)


class OpenCodeAnswerer(Answerer):
    _request: Request | None = None
    _failure = _NO_SERVER

    def describe(self) -> Prompt:
        request = self._request = self._find()
        if request is None:
            return super().describe()
        ref, fields = self.ref, request.fields
        tool = string(dig(request.call, "tool") or dig(request.call, "name"))
        prompt = Prompt(id=ref.id, kind=ref.kind, tool=tool, folder=ref.cwd)
        if request.is_question:
            questions = questions_in(fields.get("questions") or _as_questions(fields))
            named = _PLAN_FILE.match(questions[0].text) if questions and tool == "plan_exit" else None
            plan = read_text(os.path.join(ref.cwd, named[1])) if named else None
            return replace(prompt, questions=questions, plan=plan or "")
        arguments = dict(dig(request.call, "state", "input") or {})
        action = string(fields.get("permission") or fields.get("action"))
        details = {"needs": " ".join([action, *(fields.get("patterns") or fields.get("resources") or ())])}
        if patches := tuple(_patches_in(fields.get("metadata"))):
            prompt, details = replace(prompt, patches=patches), {}
        elif tool in ("bash", "shell"):
            folder = os.path.join(ref.cwd, string(arguments.pop("workdir", ""))).rstrip("/")
            prompt = replace(prompt, command=string(arguments.pop("command", "")), folder=folder)
            details = arguments if action == tool else details | arguments
        else:
            details |= arguments
        return replace(prompt, details=describe_input(details))

    def offer(self, prompt: Prompt) -> Prompt:
        if (request := self._request) is None:
            raise Unproven(self._failure)
        if request.is_question:
            if not prompt.questions:
                raise Unproven("it shows a form that deck does not know")
            return prompt
        fields = request.fields
        # A lasting yes would also allow the session's other requests that match, which nobody has seen.
        patterns = () if request.queued else fields.get("always") or fields.get("save") or ()
        action = fields.get("permission") or fields.get("action")
        rule = ", ".join(f"{action} {pattern}" for pattern in patterns)
        return replace(
            prompt, choices=(ALLOW, ALWAYS, DENY) if rule else (ALLOW, DENY), rule=rule, takes_reason=True
        )

    def send(self, prompt: Prompt, answer: Answer) -> None:
        request = self._request
        assert request
        body: dict[str, Any]
        if not request.is_question:
            body = {"decision" if request.is_version_2 else "reply": _DECISIONS[answer.choice]}
            body |= {"message": answer.reason} if answer.reason else {}
        elif request.is_version_2:
            body = {"answer": dict(_form_values(request.fields["fields"], answer))}
        else:
            body = {"answers": [list(pick.labels or [pick.text]) for pick in answer.picks]}
        self.channel.claim()
        try:
            request.client.exchange(f"{request.path}/reply", body)
        except (SourceError, HTTPException) as error:
            raise Unproven(f"its server {error}") from None

    def proof(self, prompt: Prompt, answer: Answer) -> str:
        """`send` has raised otherwise, since a server refuses an answer to a request that has gone."""
        return "its server took the answer to that request"

    def _find(self) -> Request | None:
        for client in self._clients():
            try:
                if request := next(self._requests(client), None):
                    return request
                self._failure = GONE
            except (OSError, HTTPException, SourceError) as error:
                self._failure = f"its server cannot be used: {error}"
        return None

    def _requests(self, client: Client) -> Iterator[Request]:
        """Those that are the prompt that the user's deck named."""
        ref, session, is_v2 = (
            self.ref,
            f"/session/{quote(self.ref.native_id, safe='')}",
            isinstance(client, Service),
        )
        if is_v2:
            session = f"/api{session}"
        for kind in ("permission", "form" if is_v2 else "question"):
            path = f"{session}/{kind}" if is_v2 else f"/{kind}"
            listed = [
                one for one in _data(client.exchange(path)) or () if dig(one, "sessionID") == ref.native_id
            ]
            for fields in listed:
                if ref.engines_id in ("", fields["id"]):
                    call = _call_of(client, session, fields)
                    if ref.engines_id or (ref.call and ref.call.key == key_of(string(dig(call, "id")))):
                        own_path = f"{path}/{quote(fields['id'], safe='')}"
                        yield Request(client, own_path, fields, kind != "permission", call, len(listed) - 1)

    def _clients(self) -> Iterator[Client]:
        source, processes = cast(StoreSource, self.source), self.processes
        if own := self._own_server():
            yield own
        yield from (Server(settings, source.environment) for settings in source.settings().servers)
        yield from published_services(source, processes)

    def _own_server(self) -> Server | None:
        """That of the session's own process, if it was started with `--port` and listens there itself."""
        import psutil

        terminal = self.ref.terminal
        if terminal is None or not self.processes.terminal(terminal.pid):
            return None
        port = option_in(self.processes.arguments(terminal.pid), "--port")
        try:
            sockets = psutil.Process(terminal.pid).net_connections("tcp4") if port else []
        except psutil.Error:
            return None
        listening = {one.laddr for one in sockets if one.status == psutil.CONN_LISTEN}
        if not any(ip in ("127.0.0.1", "0.0.0.0") and str(number) == port for ip, number in listening):
            return None
        names = [f"{self.source.engine.upper()}_SERVER_{part}" for part in ("USERNAME", "PASSWORD")]
        given = self.processes.variables(terminal.pid, names)
        settings = ServerSettings(
            f"http://127.0.0.1:{port}",
            directory=self.ref.cwd,
            username=given.get(names[0]) or self.source.engine,
            password_env=names[1] if given.get(names[1]) else "",
        )
        return Server(settings, given)


def _data(answer: Any) -> Any:
    """Version 2 wraps what it returns."""
    return dig(answer, "data") if dig(answer, "data") is not None else answer


def _call_of(client: Client, session: str, fields: dict[str, Any]) -> Any:
    named = fields.get("tool") or fields.get("source") or dig(fields, "metadata", "tool")
    if not (message_id := string(dig(named, "messageID"))):
        return None
    message = _data(client.exchange(f"{session}/message/{quote(message_id, safe='')}"))
    parts = dig(message, "parts") or dig(message, "content") or ()
    wanted = dig(named, "callID") or dig(named, "id")
    return next((part for part in parts if wanted == (dig(part, "callID") or dig(part, "id"))), None)


def _patches_in(metadata: Any) -> Iterator[Patch]:
    for file in dig(metadata, "files") or ([metadata] if dig(metadata, "diff") else ()):
        path = string(dig(file, "file") or dig(file, "filePath") or dig(file, "filepath"))
        hunks = hunks_in(string(dig(file, "patch") or dig(file, "diff")))
        deletes = (dig(file, "type") or dig(file, "status")) in ("delete", "deleted")
        yield Patch(path, hunks, "delete" if deletes else "update", moved_to=string(dig(file, "movePath")))


def _as_questions(form: dict[str, Any]) -> list[dict[str, Any]]:
    fields = form.get("fields") or []
    if any(dig(one, "type") not in ("string", "multiselect") or dig(one, "when") for one in fields):
        return []
    return [
        {
            "question": one.get("description") or one.get("title"),
            "header": one.get("title"),
            "options": one.get("options"),
            "multiple": one["type"] == "multiselect",
            "custom": bool(one.get("custom") or not one.get("options")),
        }
        for one in fields
    ]


def _form_values(fields: list[dict[str, Any]], answer: Answer) -> Iterator[tuple[str, Any]]:
    for field, pick in zip(fields, answer.picks, strict=True):
        by_label = {option["label"]: option["value"] for option in field.get("options") or ()}
        values = [by_label[label] for label in pick.labels] or [pick.text]
        yield field["key"], values if field["type"] == "multiselect" else values[0]

"""Answers Codex: through its daemon, which takes an answer by its request's id, and otherwise with keys."""

import json
import os
import re
import shlex
from functools import partial
from typing import Any

from msgspec.structs import replace

from deck.model.prompts import ALLOW, ALWAYS, DENY, Answer, Prompt
from deck.model.status import PromptKind
from deck.sources.codex.live import prompt_screens as screens
from deck.sources.codex.live import proofs
from deck.sources.codex.live.asked import AskedCall, asked_at
from deck.sources.codex.live.daemon import Daemon, name_of
from deck.sources.codex.live.liveness import SOCKET
from deck.sources.codex.live.terminal import CodexTerminal, conversation_in
from deck.sources.codex.live.trust import trust_level
from deck.sources.live.answers import (
    GONE,
    OTHER_PROMPT,
    UNKNOWN_SCREEN,
    Answerer,
    questions_in,
    without_spaces,
)
from deck.sources.live.terminal import ENTER, OTHER_CONVERSATION, Screen, Unproven
from deck.sources.records import describe_input, dig, string

_COMMAND, _PATCH = "item/commandExecution/requestApproval", "item/fileChange/requestApproval"
_QUESTIONS, _ASYNC_QUESTION = "item/tool/requestUserInput", "request_user_input_async"
_ALWAYS = "acceptWithExecpolicyAmendment"
# Any other field of a request may widen what is allowed, so it is shown.
_ROUTINE = frozenset({
    "kind", "threadId", "turnId", "itemId", "approvalId", "startedAtMs", "environmentId", "command", "cwd",
    "commandActions", "proposedExecpolicyAmendment", "availableDecisions",
})  # fmt: skip
_REPLY = "send_user_message_question_reply"


class CodexAnswerer(Answerer):
    _asked: AskedCall | None = None
    _request: Any = None  # the daemon's
    _daemon: Daemon
    _name = ""  # of the conversation, in the terminal's title
    _size = 0  # of the rollout, before anything was sent

    def describe(self) -> Prompt:
        ref = self.ref
        prompt = Prompt(id=ref.id, kind=ref.kind, folder=ref.cwd, tool=ref.call.name if ref.call else "")
        self._size = os.path.getsize(ref.origin) if ref.origin else 0
        asked = self._asked = asked_at(ref.origin, ref.call.at) if ref.call else None
        if ref.engines_id:
            return self._describe_request(prompt)
        if ref.kind is PromptKind.PLAN and ref.reply:
            return replace(prompt, plan=self.body_of(ref.reply).text.strip())
        if asked is None:
            return prompt
        if asked.tool == _ASYNC_QUESTION:
            return replace(prompt, questions=questions_in(dig(asked.arguments, "questions"), text="title"))
        if questions := questions_in(dig(asked.arguments, "questions")):
            return replace(prompt, questions=tuple(replace(one, own_words=False) for one in questions))
        if asked.command:
            folder = os.path.join(ref.cwd, string(dig(asked.arguments, "workdir"))).rstrip("/")
            reason = string(dig(asked.arguments, "justification"))
            return replace(prompt, command=asked.command, folder=folder, details=reason)
        return replace(prompt, patches=asked.patches) if asked.patches else super().describe()

    def _describe_request(self, prompt: Prompt) -> Prompt:
        request = self._request = self._connect().pending(self.ref.native_id, self.ref.engines_id)
        if request is None or name_of(request) != self.ref.engines_id:
            raise Unproven(GONE)
        method, params, asked = request["method"], request["params"], self._asked
        if method == _QUESTIONS:
            return replace(prompt, questions=questions_in(params.get("questions")))
        details = describe_input({name: one for name, one in params.items() if one and name not in _ROUTINE})
        if method == _COMMAND:
            command, folder = _without_shell(string(params.get("command"))), string(params.get("cwd"))
            return replace(prompt, command=command, folder=folder or prompt.folder, details=details)
        # A request has no diff, so it must be shown to come from the one call that holds a patch.
        alone = not any(rival.origin == self.ref.origin for rival in self.ref.rivals)
        if method == _PATCH and asked and asked.patches:
            follows = (params.get("startedAtMs") or 0) / 1000 > asked.t - 0.1
            if params.get("itemId") == asked.id or (alone and follows):
                return replace(prompt, patches=asked.patches, details=details)
        return replace(prompt, details="\n".join(filter(None, [details, asked and asked.text])))

    def _connect(self) -> Daemon:
        """To the daemon of the home that holds the rollout, if that has the thread loaded."""
        homes = [root for root in self.source.real_roots() if self.ref.origin.startswith(f"{root}/")]
        if not homes:
            raise Unproven("its daemon cannot be found")
        self._daemon = self.cleanup.enter_context(Daemon(os.path.realpath(os.path.join(homes[0], SOCKET))))
        if self.ref.native_id not in (dig(self._daemon.call("thread/loaded/list"), "data") or ()):
            raise Unproven("its daemon does not run it")
        return self._daemon

    def offer(self, prompt: Prompt) -> Prompt:
        if self._request:
            if prompt.questions:
                return prompt
            if not (prompt.command or prompt.patches):
                raise Unproven("deck cannot tell all that it asks for")
            words = dig(self._always_decision(), _ALWAYS, "execpolicy_amendment")
            rule = f"commands that start with `{shlex.join(words)}`" if words else ""
            choices = (ALLOW, ALWAYS, DENY) if rule else (ALLOW, DENY)
            # The daemon takes no text for a subagent.
            return replace(prompt, choices=choices, rule=rule, takes_reason=not self.ref.is_subagent)
        if self._asked and self._asked.tool == _ASYNC_QUESTION:
            self._connect()
            self._open_turn()
            return prompt
        menu = self._dialog(prompt, self.channel.look()).menu
        if prompt.questions:
            return prompt
        if prompt.kind is PromptKind.TRUST:
            return replace(prompt, choices=(ALLOW,))
        for label in (screens.IMPLEMENT, screens.KEEP_PLANNING) if prompt.plan else (screens.YES, screens.NO):
            menu.item(label)
        rule = menu.rule(screens.ALWAYS)
        choices = (ALLOW, ALWAYS, DENY) if rule else (ALLOW, DENY)
        return replace(prompt, choices=choices, rule=rule, takes_reason=bool(prompt.plan))

    def _always_decision(self) -> Any:
        offered = dig(self._request, "params", "availableDecisions") or ()
        return next((one for one in offered if dig(one, _ALWAYS)), None)

    def _open_turn(self) -> str:
        """Of a question that was asked as it works, while that has no answer."""
        assert self.ref.call and self._asked
        for payload in proofs.payloads_from(self.ref.origin, self.ref.call.at):
            has_ended = dig(payload, "type") in ("task_complete", "turn_aborted")
            if has_ended or _REPLY in proofs.user_message(payload):
                raise Unproven(GONE)
        turns = self._daemon.call("thread/turns/list", threadId=self.ref.native_id, limit=1)
        return string(dig((dig(turns, "data") or [None])[0], "id"))

    def _dialog(self, prompt: Prompt, screen: Screen) -> screens.Dialog:
        ref = self.ref
        if prompt.kind is PromptKind.TRUST:
            return screens.trust_on(ref.cwd, screen)
        if not (prompt.plan or prompt.questions or prompt.command or prompt.patches):
            raise Unproven("deck cannot tell all that it asks for")
        self._check_conversation(screen)
        if self._has_moved_on():
            raise Unproven(GONE)
        if prompt.plan:
            return screens.plan_on(prompt.plan, screen)
        if prompt.questions:
            return screens.question_on(prompt.questions, 0, screen)
        for rival in ref.rivals:
            other = asked_at(rival.origin, rival.call.at)
            if not other or other.arguments is None:
                raise Unproven(OTHER_PROMPT)
            if (other.command, bool(other.patches)) == (prompt.command, bool(prompt.patches)):
                raise Unproven(OTHER_PROMPT)
        return screens.permission_on(prompt, screen, of_subagent=ref.is_subagent)

    def _check_conversation(self, screen: Screen) -> None:
        if not self._name:
            self._name = CodexTerminal(self.source, self.processes).name_of(self.ref.target)
        if conversation_in(screen.title) != self._name:
            raise Unproven(OTHER_CONVERSATION)

    def _has_moved_on(self) -> bool:
        event = self.ref.call or self.ref.reply
        return any(
            dig(payload, "type") in ("task_started", "turn_aborted")
            or (self._asked is not None and proofs.is_output_of(self._asked.id, payload))
            for payload in proofs.payloads_from(self.ref.origin, event.at if event else self._size)
        )

    def send(self, prompt: Prompt, answer: Answer) -> None:
        channel = self.channel
        if self._request:
            self._send_to_daemon(answer)
        elif self._asked and self._asked.tool == _ASYNC_QUESTION:
            replies = [
                {
                    "answer": str(pick),
                    "question": one.text,
                    "questionItemId": _compact([_ASYNC_QUESTION, self._asked.id, number]),
                }
                for number, (one, pick) in enumerate(zip(prompt.questions, answer.picks, strict=True))
            ]
            self._steer(self._open_turn(), f"<{_REPLY}>\n{_compact(replies)}\n</{_REPLY}>")
        elif prompt.questions:
            for number, (question, pick) in enumerate(zip(prompt.questions, answer.picks, strict=True)):
                dialog = channel.wait_for(partial(screens.question_on, prompt.questions, number))
                labels = [option.label for option in question.options]
                channel.press(dialog.menu.items[labels.index(pick.labels[0])].key, dialog.rows)
        else:
            dialog = channel.wait_for(partial(self._dialog, prompt))
            labels_by_choice = {ALLOW: screens.YES, ALWAYS: screens.ALWAYS, DENY: screens.NO}
            if prompt.plan:
                labels_by_choice = {ALLOW: screens.IMPLEMENT, DENY: screens.KEEP_PLANNING}
            is_trust = prompt.kind is PromptKind.TRUST  # where a digit only selects
            channel.press(
                ENTER if is_trust else dialog.menu.item(labels_by_choice[answer.choice]).key, dialog.rows
            )
            if answer.reason:
                self._type_message(proofs.plan_message(answer))

    def _type_message(self, text: str) -> None:
        self.channel.wait_for(partial(self._box_holding, ""))
        self.channel.paste(f"{text} ", ())  # the space closes any menu of completions
        self.channel.wait_for(partial(self._box_holding, text))
        self.channel.press(ENTER, ())

    def _box_holding(self, text: str, screen: Screen) -> None:
        box = CodexTerminal(self.source, self.processes).input_box(screen)
        if box.conversation != self._name or without_spaces(box.text) != without_spaces(text):
            raise Unproven(UNKNOWN_SCREEN)

    def _send_to_daemon(self, answer: Answer) -> None:
        params = self._request["params"]
        if answer.picks:
            pairs = zip(params["questions"], answer.picks, strict=True)
            result = {"answers": {one["id"]: {"answers": [str(pick)]} for one, pick in pairs}}
        else:
            decisions = {ALLOW: "accept", ALWAYS: self._always_decision(), DENY: "decline"}
            result = {"decision": decisions[answer.choice]}
        self.channel.claim()
        if answer.reason:  # first, so that the model's next request holds it
            self._steer(params["turnId"], answer.reason)
        self._daemon.send(id=self._request["id"], result=result)

    def _steer(self, turn: str, text: str) -> None:
        self.channel.claim()
        said = [{"type": "text", "text": text}]
        if not self._daemon.call("turn/steer", threadId=self.ref.native_id, expectedTurnId=turn, input=said):
            raise Unproven("its daemon refused the text")

    def proof(self, prompt: Prompt, answer: Answer) -> str:
        if prompt.kind is PromptKind.TRUST:
            trusted = any(trust_level(root, self.ref.cwd) == "trusted" for root in self.source.roots)
            return "its config now trusts the folder" if trusted else ""
        if self._asked and self._asked.tool == _ASYNC_QUESTION and not self._request:
            return "its daemon has queued the answer"  # the rollout gets it when the running tool returns
        payloads = proofs.payloads_from(self.ref.origin, self._size)
        item_id = dig(self._request, "params", "itemId")
        if prompt.questions:
            return proofs.of_picks(answer, item_id or (self._asked.id if self._asked else ""), payloads)
        if prompt.plan:
            evidence = proofs.of_plan(answer, payloads)
            return evidence if evidence or proofs.plan_message(answer) else self._proof_of_staying()
        # The daemon runs the command, and the terminal is only its client.
        daemons = self.processes.named(*self.source.description.programs) if self._request else ()
        return proofs.of_decision(answer, item_id, payloads) or self.proof_by_process(
            prompt, answer, *daemons
        )

    def _proof_of_staying(self) -> str:
        """A bare no to a plan writes nothing. A yes would have left Plan mode."""
        try:
            CodexTerminal(self.source, self.processes).input_box(screen := self.channel.look())
        except Unproven:
            return ""
        footer = screen.rows[screen.cursor_y + 1 :]
        return "its prompt has closed, and it is still in Plan mode" if "Plan mode" in "".join(footer) else ""


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _without_shell(line: str) -> str:
    """Codex wraps each command in the user's shell. Any other wrapping stays in view."""
    try:
        match shlex.split(line):
            case [shell, "-c" | "-lc", command] if re.fullmatch(r"(?:/usr)?/bin/(?:ba|z|da)?sh", shell):
                return command
    except ValueError:
        pass
    return line

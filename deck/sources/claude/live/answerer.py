"""Answers Claude Code: through deck's hook if one is waiting, and otherwise with keys."""

import re
import time
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from deck.model.prompts import ALLOW, ALWAYS, DENY, Answer, Prompt
from deck.model.status import PromptKind
from deck.sources.claude.live import waiting_hooks
from deck.sources.claude.live.calls import Call, calls_from, recent_calls
from deck.sources.claude.live.edits import rewrite_of
from deck.sources.claude.live.permission_dialog import Dialog, dialog_on, is_about, menu_on, scrolled_through
from deck.sources.claude.live.question_dialog import answer_questions, asking
from deck.sources.claude.live.sessions import session_of
from deck.sources.claude.records import SHELLS, subagent_transcripts
from deck.sources.live.answers import (
    ANSWERED_OTHERWISE,
    GONE,
    OTHER_PROMPT,
    UNKNOWN_SCREEN,
    Answerer,
    questions_in,
    read_text,
    shows_markdown,
    without_spaces,
)
from deck.sources.live.menus import Menu
from deck.sources.live.terminal import DOWN, END, ENTER, ESCAPE, OTHER_CONVERSATION, TAB, Screen, Unproven
from deck.sources.records import describe_input, modified_ns, string

JUST_WRITTEN = 30.0  # seconds. Such a transcript may hold a call that the user's deck had not heard of

# No label that changes the mode is here. "Always allow access" to a folder also accepts every edit.
_YES, _NO = "Yes", "No|No, and tell Claude what to do differently"
_ALWAYS = r"Yes, and don.t ask again for:? (?P<rule>[^…]+)"
_APPROVE_PLAN, _CHANGE_PLAN = "Yes, manually approve edits", "Tell Claude what to change.*"
_PLAN_HINT = "shift+tab to approve with this feedback"
_TRUST = {ALLOW: "Yes, I trust this folder", DENY: "No, exit"}
_IN_WORKTREE = re.compile(r"(?<=rust this )repository")  # there the dialog names the repository too


class ClaudeAnswerer(Answerer):
    _call: Call | None = None
    _hook: waiting_hooks.WaitingHook | None = None
    _dialog: Dialog

    def describe(self) -> Prompt:
        ref = self.ref
        if ref.call is None:
            return super().describe()
        call = self._call = self._read_call()
        arguments = call.arguments
        prompt = Prompt(id=ref.id, kind=ref.kind, tool=call.name, folder=call.cwd or ref.cwd)
        if call.name in SHELLS:
            others = describe_input({name: value for name, value in arguments.items() if name != "command"})
            return replace(prompt, command=string(arguments.get("command")), details=others)
        if call.name == "AskUserQuestion":
            return replace(prompt, questions=questions_in(arguments.get("questions"), multiple="multiSelect"))
        if call.name == "ExitPlanMode":  # the user may have edited the file since
            plan = read_text(string(arguments.get("planFilePath"))) or string(arguments.get("plan"))
            return replace(prompt, plan=plan)
        if rewrite := rewrite_of(call):
            return replace(prompt, patches=(rewrite.patch,))
        return super().describe()

    def offer(self, prompt: Prompt) -> Prompt:
        if prompt.kind is PromptKind.TRUST:
            self._trust_rows(self.channel.look())
            return replace(prompt, choices=(ALLOW, DENY))
        if self._call is None:
            raise Unproven(UNKNOWN_SCREEN)
        if not self._call.may_ask:
            raise Unproven(GONE)
        if hook := waiting_hooks.waiting_for(self._call.key):
            self._hook = hook
            choices = (DENY,) if prompt.questions else (ALLOW, ALWAYS, DENY) if hook.rule else (ALLOW, DENY)
            return replace(prompt, choices=choices, takes_reason=True, rule=hook.rule)
        screen = self.channel.look()
        self._check_session()
        if not self._read_call().may_ask:  # keys that were typed earlier have had their effect by now
            raise Unproven(GONE)
        if prompt.questions:
            asking(prompt.questions[0], screen)
            return replace(prompt, choices=(DENY,))
        if prompt.plan and self.ref.is_subagent:
            raise Unproven("approving a subagent's plan in its terminal would change the session's mode")
        if prompt.plan:
            _plan_menu(prompt.plan, screen)[0].item(_APPROVE_PLAN)
            return replace(prompt, choices=(ALLOW, DENY), takes_reason=True)
        dialog = self._dialog = self._checked(dialog_on(screen), self._call)
        for label in (_YES, _NO):
            dialog.menu.item(label)
        rule = dialog.menu.rule(_ALWAYS)
        choices = (ALLOW, ALWAYS, DENY) if rule else (ALLOW, DENY)
        return replace(prompt, choices=choices, rule=rule, takes_reason="tab to amend" in dialog.footer)

    def send(self, prompt: Prompt, answer: Answer) -> None:
        channel = self.channel
        if self._hook:
            self._hook.answer(prompt, answer, channel.claim)
        elif self._call is None:
            self._answer_trust(_TRUST[answer.choice])
        elif answer.picks:
            answer_questions(channel, prompt.questions, answer.picks)
        elif prompt.questions:
            channel.press(ESCAPE, channel.wait_for(partial(asking, prompt.questions[0])).rows)
        elif prompt.plan:
            self._answer_plan(prompt.plan, answer)
        elif answer.reason:
            self._deny_with(answer.reason)
        else:
            dialog = self._dialog
            if dialog.heading is None and answer.choice != DENY:
                dialog = self._checked(scrolled_through(channel, dialog), self._call)
            label = {ALLOW: _YES, ALWAYS: _ALWAYS, DENY: _NO}[answer.choice]
            channel.press(dialog.menu.item(label).key, dialog.rows)

    def proof(self, prompt: Prompt, answer: Answer) -> str:
        if self._call is None:
            return self._proof_of_trust(answer)
        call, denied = self._read_call(), answer.choice == DENY
        if call.may_ask:  # a subagent's command leaves no record until it ends
            return self.proof_by_process(prompt, answer)
        if call.refused != denied or without_spaces(answer.reason) not in without_spaces(call.output):
            raise Unproven(ANSWERED_OTHERWISE)
        if not answer.picks:
            return f"its transcript shows that the call was {'refused' if denied else 'allowed'}"
        if not call.ended:
            return ""
        for question, pick in zip(prompt.questions, answer.picks, strict=True):
            recorded = string(call.answers.get(question.text))
            if sorted(recorded.split(", ")) != sorted(str(pick).split(", ")):
                raise Unproven(ANSWERED_OTHERWISE)
        return "its transcript has the answer"

    def _read_call(self) -> Call:
        assert self.ref.call
        wanted = self.ref.call
        calls = [call for call in calls_from(self.ref.origin, wanted.at) if call.digest == wanted.digest]
        if not calls:
            raise Unproven(GONE)
        return next((call for call in calls if call.key == wanted.key), calls[0])

    def _check_session(self) -> None:
        """A teammate in a pane of its own has no pid file, and shows no other conversation."""
        session = session_of(self.source.roots, self.ref.target.terminal.pid)
        if session and (session.parked_job_id or session.session_id != self.ref.target.native_id):
            raise Unproven(OTHER_CONVERSATION)

    def _checked(self, dialog: Dialog, call: Call) -> Dialog:
        if not is_about(dialog, call, of_subagent=self.ref.is_subagent):
            raise Unproven(OTHER_PROMPT)
        for rival, of_subagent in self._rivals(call):
            if is_about(dialog, rival, of_subagent=of_subagent):
                raise Unproven(
                    "another call looks the same on its screen, so deck cannot tell which one asks"
                )
        return dialog

    def _rivals(self, call: Call) -> Iterator[tuple[Call, bool]]:
        """The other calls that could be asking, each with whether it is a subagent's."""
        ref = self.ref
        session = ref.origin.partition("/subagents/")[0].removesuffix(".jsonl")
        paths = [f"{session}.jsonl", *subagent_transcripts(session)]
        recent = [path for path in paths if modified_ns(path) / 1e9 > time.time() - JUST_WRITTEN]
        for path in {*recent, *(rival.origin for rival in ref.rivals)}:
            for other in recent_calls(path, [rival.call.at for rival in ref.rivals if rival.origin == path]):
                # One agent's calls ask in order, so its own repeat of this call waits behind it.
                is_repeat = path == ref.origin and (other.name, other.digest) == (call.name, call.digest)
                if other.may_ask and not is_repeat:
                    yield other, "/subagents/" in path

    def _deny_with(self, reason: str) -> None:
        channel, first = self.channel, self._dialog

        def at_no(label: str, screen: Screen) -> Dialog:
            dialog = dialog_on(screen, typing=True)
            same = dialog.body and dialog.body == first.body[-len(dialog.body) :]
            if not same or without_spaces(dialog.menu.selected.label) != without_spaces(label):
                raise Unproven(OTHER_PROMPT)
            return dialog

        channel.press(END, first.rows)
        channel.press(TAB, channel.wait_for(partial(at_no, "No")).rows)
        channel.paste(reason, channel.wait_for(partial(at_no, _NO.removeprefix("No|"))).rows)
        channel.press(ENTER, channel.wait_for(partial(at_no, f"No, {reason}")).rows)

    def _answer_plan(self, plan: str, answer: Answer) -> None:
        channel = self.channel

        def holding(text: str) -> Callable[[Screen], list[str]]:
            def read(screen: Screen) -> list[str]:
                menu, rows = _plan_menu(plan, screen, typing=True)
                if without_spaces(menu.selected.label.removesuffix(_PLAN_HINT)) != without_spaces(text):
                    raise Unproven(OTHER_PROMPT)
                return rows

            return read

        menu, rows = channel.wait_for(partial(_plan_menu, plan))
        if not answer.reason:
            channel.press(menu.item(_APPROVE_PLAN).key if answer.choice == ALLOW else ESCAPE, rows)
            return
        channel.press(menu.item(_CHANGE_PLAN).key, rows)
        channel.paste(answer.reason, channel.wait_for(holding(_CHANGE_PLAN.removesuffix(".*"))))
        channel.press(ENTER, channel.wait_for(holding(answer.reason)))

    def _trust_rows(self, screen: Screen, selected: str = "") -> list[str]:
        shown = [row for row in screen.rows if row]
        rows = [_IN_WORKTREE.sub("folder", row) for row in shown]
        texts = [row.strip().removeprefix("❯ ") for row in rows]
        if not {"Trust this folder?", *_TRUST.values()} <= set(texts) or "esc to cancel" not in rows[-1]:
            raise Unproven(UNKNOWN_SCREEN)
        before = "folder?" if rows == shown else "Opened from"
        if without_spaces(f"{before}{self.ref.cwd}Files") not in without_spaces("".join(texts)):
            raise Unproven(OTHER_PROMPT)
        if selected and f"❯ {selected}" not in map(str.strip, rows):
            raise Unproven(UNKNOWN_SCREEN)
        return shown[texts.index("Trust this folder?") :]

    def _answer_trust(self, label: str) -> None:
        rows = self.channel.wait_for(self._trust_rows)
        if f"❯ {label}" not in (_IN_WORKTREE.sub("folder", row.strip()) for row in rows):
            self.channel.press(DOWN, rows, answers=False)
        self.channel.press(ENTER, self.channel.wait_for(partial(self._trust_rows, selected=label)))

    def _proof_of_trust(self, answer: Answer) -> str:
        pid = self.ref.target.terminal.pid
        if answer.choice == DENY:
            return "" if self.processes.terminal(pid) else "its process has ended"
        return "it has started a session" if session_of(self.source.roots, pid) else ""


def _plan_menu(plan: str, screen: Screen, *, typing: bool = False) -> tuple[Menu, list[str]]:
    """The plan is rendered and may be cut short, but only one plan can wait in a session."""
    menu, _ = menu_on(screen, typing=typing)
    texts = [row.strip() for row in screen.rows[: menu.top]]
    if "Ready to code?" not in texts or "Would you like to proceed?" not in texts:
        raise Unproven(UNKNOWN_SCREEN)
    top = texts.index("Ready to code?")
    end = max(number for number, text in enumerate(texts) if text.startswith("─") or number == top)
    if not shows_markdown([text for text in texts[top + 1 : end] if text != "Here is Claude's plan:"], plan):
        raise Unproven(OTHER_PROMPT)
    return menu, screen.rows[top : menu.end]

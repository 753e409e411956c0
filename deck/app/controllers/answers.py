"""The keys that answer the prompt in the preview, and the checks that each key was meant for that prompt."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from textual import work

from deck.app.controller import Controller
from deck.app.controllers.inbox import InboxKeys
from deck.app.controllers.prompts import PromptReader, answerer_of
from deck.model.agent import Agent
from deck.model.problems import UserError
from deck.model.prompts import ALLOW, ALWAYS, DENY, Answer, Pick, Prompt, Unconfirmed
from deck.model.status import Status
from deck.model.text import brief
from deck.widgets.actions import bindings
from deck.widgets.input_times import REPEAT_INTERVAL
from deck.widgets.open_prompt import OPTIONS, OpenPrompt
from deck.widgets.state import DeckState

ANSWERING = ("allow", "always", "deny", "explain", "open", "more_options", *OPTIONS)


class Target(NamedTuple):
    """What was on the screen when the key was pressed."""

    agent: Agent
    opened: OpenPrompt
    prompt: Prompt


class Answers(Controller):
    BINDINGS = bindings(*ANSWERING, "back")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._drafts: dict[str, str] = {}  # by prompt: text that could not be sent
        self._answering_key = ""

    @property
    def _target(self) -> Target | None:
        state, main = self.state, self.main
        item = state.inbox.item_of(state.selected)
        opened = state.prompts.get(item.id) if item else None
        if item and opened and state.can_act and main.shows_preview:
            return Target(item.agent, opened, opened.prompt)
        return None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        target, times = self._target, self.state.input
        if action == "back":
            return target is not None and target.opened.form.is_begun
        is_repeat = times.is_held and times.key == self._answering_key
        is_stray = times.is_handling and (is_repeat or (times.is_too_soon and self.state.view == "inbox"))
        if action == "deny" and is_stray:
            return True  # to ignore it, or its key would ask to interrupt an agent
        if target is None or (action == "deny" and target.agent.status is not Status.BLOCKED):
            return False
        return (f"option_{parameters[0]}" if action == "option" else action) in target.opened.offers()

    def footer_label(self, action: str) -> str | None:
        return ""  # the preview shows them

    # Keys

    def action_allow(self) -> None:
        self._if_meant("allow", lambda target: self._send(target, Answer(ALLOW)))

    def action_deny(self) -> None:
        self._if_meant("deny", lambda target: self._send(target, Answer(DENY)))

    def action_always(self) -> None:
        self._if_meant("always", self._confirm_rule)

    def action_explain(self) -> None:
        self._if_meant("explain", self._ask_for_text)

    def action_option(self, number: int) -> None:
        def choose(target: Target) -> None:
            form = target.opened.form
            self._send(target, form.choose(form.keyed[number - 1]))

        self._if_meant(f"option_{number}", choose)

    def action_open(self) -> None:
        self._if_meant("open", lambda target: self._send(target, target.opened.form.submit()))

    def action_more_options(self) -> None:
        if target := self._target:
            target.opened.form.turn_keys()
            self.main.preview.invalidate()

    def action_back(self) -> None:
        if target := self._target:
            target.opened.form.go_back()
            self.main.preview.invalidate()

    # Was the key meant for this prompt?

    def _if_meant(self, action: str, act: Callable[[Target], None]) -> None:
        state, times, target = self.state, self.state.input, self._target
        if times.is_held:
            state.say("Ignored: a held key answers once. Wait a moment, and press it again.")
        elif target is None or times.is_too_soon or times.arrived < target.opened.shown_at:
            state.say("The prompt has just changed, so that key was ignored.")
        elif target.opened.needs_reading(action):
            state.say(f"Read the whole prompt first: {state.key_for('next_part')} scrolls it.")
        else:
            self._answering_key = times.key
            if times.may_be_held:
                self._unless_repeated(target, act)
            else:
                act(target)

    @work
    async def _unless_repeated(self, target: Target, act: Callable[[Target], None]) -> None:
        times, arrived = self.state.input, self.state.input.arrived
        await asyncio.sleep(REPEAT_INTERVAL)
        now = self._target
        if times.arrived == arrived and not times.is_too_soon and now and now[1:] == target[1:]:
            with times.handling(arrived):  # so that the move to the next item counts as the user's
                act(target)
        elif not times.is_held:
            self.state.say("That key was ignored, as it may have been held. Press it again.")

    # Answers that take a second step

    def _confirm_rule(self, target: Target) -> None:
        question = f"Allow this, and from now on whatever this rule covers? {target.prompt.rule}"
        self.confirm_then(question, partial(self._send, target, Answer(ALWAYS)), yes="save the rule")

    def _ask_for_text(self, target: Target) -> None:
        own_words = target.opened.takes_own_words
        self.main.ask(
            "Answer" if own_words else "Deny, and say",
            partial(self._take_text, target),
            text=self._drafts.get(target.prompt.id, ""),
            placeholder=f"to {brief(target.agent.label, 40)}",
        )

    def _take_text(self, target: Target, typed: str | None) -> None:
        if text := (typed or "").strip():
            opened = target.opened
            answer = (
                opened.form.give(Pick(text=text)) if opened.takes_own_words else Answer(DENY, reason=text)
            )
            self._drafts = {target.prompt.id: text} if answer else {}
            self._send(target, answer)

    # Sending

    def _send(self, target: Target, answer: Answer | None) -> None:
        """Without an answer, there are more questions to come."""
        state = self.state
        self.main.preview.invalidate()
        if answer is None or target.opened.sent:
            return
        agent = state.fleet.live(state.now()).get(target.agent.id)
        if agent is None or state.prompts.get(target.prompt.id) is not target.opened:
            state.say(f"Nothing was sent to {brief(target.agent.label, 40)}: that prompt has gone.", "bad")
            return
        target.opened.sent = f"Sending: {brief(str(answer), 60)}…"
        self._deliver(agent, target, answer)
        if state.selected == agent.id:
            self.main.query_one(InboxKeys).move_on()
        state.changed()

    @work
    async def _deliver(self, agent: Agent, target: Target, answer: Answer) -> None:
        state, opened, name = self.state, target.opened, brief(agent.label, 40)
        offer = f"{state.key_for('attach')} opens its terminal."
        try:
            await answerer_of(state).answer(agent, target.prompt, answer)
        except Unconfirmed as error:
            opened.sent = f"Not confirmed: {error}. {offer}"
            state.say(f"{name} may have got the answer, and deck will not send it again: {error}.", "bad")
        except UserError as error:
            opened.sent = ""
            self.main.query_one(PromptReader).read_again(target.prompt.id)
            state.say(f"Nothing was sent to {name}: {error}.", "bad")
        else:
            opened.sent = f"Answered: {brief(str(answer), 60)}"
            self._drafts.pop(target.prompt.id, None)
            # A failure, or a key that was ignored meanwhile, matters more.
            if state.message.look not in ("bad", "warning") or state.now() >= state.message.until:
                state.say(
                    f"{'Mock answer' if state.mock else 'Answered'} ✓ {name}: {brief(str(answer), 60)}",
                    "good",
                )
        state.changed()

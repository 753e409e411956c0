"""Reads the selected agent's prompt, and the next one, whole from their hosts."""

from math import inf

from textual import work

from deck.app.controller import Controller
from deck.control.drive import READ_ONLY, Driver
from deck.hosts.diffs import fetch_bodies
from deck.model.bodies import Edit, body_text
from deck.model.problems import UserError
from deck.model.prompts import Prompt, asked_call
from deck.model.status import PromptKind
from deck.present.inbox_items import InboxItem
from deck.widgets.open_prompt import Answerer, OpenPrompt
from deck.widgets.state import DeckState

FIRST_RETRY, LAST_RETRY = 0.25, 3.0  # seconds between readings of a prompt that cannot be answered just now


def answerer_of(state: DeckState) -> Answerer:
    return state.mock_answerer or Driver(state.fleet, state.hosts, read_only=state.read_only)


class PromptReader(Controller):
    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._due: dict[str, float] = {}  # by prompt: when to read it again
        self._delays: dict[str, float] = {}
        self._reading: set[str] = set()
        self._inbox_revision = -1

    def on_mount(self) -> None:
        self.watch(self.state, "selected", self._selected, init=False)

    def _selected(self) -> None:
        for opened in self.state.prompts.values():
            opened.shown_at = inf
        if item := self.state.inbox.item_of(self.state.selected):
            self.read_again(item.id)  # what it offers may have changed since it was read ahead

    def read_again(self, prompt_id: str) -> None:
        self._due.pop(prompt_id, None)
        self._delays.pop(prompt_id, None)
        self.before_frame()

    def before_frame(self) -> None:
        state = self.state
        if self._inbox_revision != state.inbox.revision:
            self._inbox_revision = state.inbox.revision
            for known in (state.prompts, self._due, self._delays):
                for gone in known.keys() - state.inbox.prompt_ids:
                    del known[gone]
        if not state.is_present:
            return
        selected = state.inbox.item_of(state.selected)
        if selected and selected.is_prompt:
            due = self._due.get(selected.id, 0.0)
            if state.now() >= due:
                self._start_reading(selected)
            elif self.main.preview.display:
                state.schedule.wake_by(due)
        following = state.inbox.next_prompt(state.selected)
        if following and following.id not in state.prompts:
            self._start_reading(following)

    def _start_reading(self, item: InboxItem) -> None:
        opened = self.state.prompts.get(item.id)
        if item.id not in self._reading and not (opened and opened.sent):
            self._reading.add(item.id)
            self._read(item)

    @work
    async def _read(self, item: InboxItem) -> None:
        state = self.state
        try:
            with state.faults.contained(type(self).__name__):
                self._due[item.id] = inf
                try:
                    prompt = await answerer_of(state).read_prompt(item.agent)
                    prompt = prompt.withheld(READ_ONLY) if state.read_only else prompt
                except UserError as error:
                    known = state.prompts.get(item.id)
                    prompt = (known.prompt if known else await self._from_record(item)).withheld(str(error))
                self._take(item, prompt)
        finally:
            self._reading.discard(item.id)

    async def _from_record(self, item: InboxItem) -> Prompt:
        """What its call asked for, where its host cannot say."""
        agent, call = item.agent, asked_call(item.agent)
        try:
            body = (
                (await fetch_bodies(self.state.fleet, self.state.fetch, [call])).get(call, "") if call else ""
            )
        except UserError:
            body = ""
        patches = body.patches if isinstance(body, Edit) else ()
        return Prompt(
            id=item.id,
            kind=agent.asks or PromptKind.OTHER,
            tool=call.name if call else "",
            patches=patches,
            details="" if patches else body_text(body) or (call.summary if call else item.text),
        )

    def _take(self, item: InboxItem, prompt: Prompt) -> None:
        state, known = self.state, self.state.prompts.get(item.id)
        if known and known.sent:
            return
        if known and known.prompt != prompt and item.agent.id == state.selected and known.shown_at < inf:
            state.input.target_changed()
        if known and known.digest == prompt.digest:
            known.prompt = prompt
        else:
            state.prompts[item.id] = OpenPrompt(prompt)
        if prompt.unanswerable and not state.read_only:
            delay = self._delays[item.id] = min(self._delays.get(item.id, FIRST_RETRY / 2) * 2, LAST_RETRY)
            self._due[item.id] = state.now() + delay
        state.changed()

"""Walks the inbox from any view, and marks its items as seen."""

from collections.abc import Callable

from deck.app.controller import Controller
from deck.present.inbox import SeenMark, marks_for
from deck.present.inbox_items import InboxItem
from deck.widgets.actions import bindings
from deck.widgets.panel import Panel
from deck.widgets.state import DeckState


class InboxKeys(Controller):
    BINDINGS = bindings("next", "previous", "seen")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self.moved: Callable[[], None] = lambda: None  # the split follows
        self.marked: Callable[[dict[str, SeenMark]], None] = lambda marks: None
        self._reached = ""  # the agent that the walk last came to
        self._target: tuple[str | None, str] = (None, "")  # the selected agent, and its item

    def on_mount(self) -> None:
        self.watch(self.state, "selected", self.before_frame, init=False)
        self.watch(self.main, "overlay", self._overlay_opened, init=False)
        self.watch(self.state, "view", self._view_chosen, init=False)

    def _view_chosen(self, view: str) -> None:
        """The Inbox opens on its most urgent item."""
        state = self.state
        if view == "inbox":
            kept = (one for one in state.inbox.items if state.kept is None or one.agent.id in state.kept)
            state.selected = next((one.agent.id for one in kept), state.selected)

    def before_frame(self) -> None:
        state = self.state
        item = state.inbox.item_of(state.selected)
        (agent, _), target = self._target, (state.selected, item.id if item else "")
        if target != self._target:
            self._target = target
            if agent == state.selected or not state.input.is_handling:
                state.input.target_changed()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action != "seen":
            return bool(self.state.inbox.items)
        item = self.state.inbox.item_of(self.state.selected)
        return item is not None and item.can_be_seen and self.state.can_act

    def footer_label(self, action: str) -> str | None:
        item = self.state.inbox.item_of(self.state.selected)
        if action == "seen" and item and self.state.inbox.marks.is_seen(item):
            return "unseen" if self.state.view == "inbox" else ""
        return None

    # Walking

    def action_next(self) -> None:
        self._walk(1)

    def action_previous(self) -> None:
        self._walk(-1)

    def _walk(self, step: int) -> None:
        state, items = self.state, self.state.inbox.items
        ids = [item.agent.id for item in items]
        place = (ids.index(state.selected or "") + step) % len(ids) if self._is_walking(ids) else min(step, 0)
        state.reveal(items[place].agent)
        if overlay := self.main.overlay:
            hides_prompt = items[place].is_prompt and overlay.MARKS_SEEN
            if hides_prompt or not overlay.FOLLOWS_SELECTION:
                self.main.overlay = None
        self._go_to(items[place])
        self._overlay_opened(self.main.overlay)

    def _is_walking(self, ids: list[str]) -> bool:
        """From a result that the cursor only happens to rest on, the walk begins with whoever needs you."""
        state, prompts = self.state, len(self.state.inbox.needs_you)
        if state.selected not in ids:
            return False
        is_on_the_way = state.view == "inbox" or state.selected == self._reached
        return is_on_the_way or not prompts or ids.index(state.selected) < prompts

    def move_on(self) -> None:
        """The selected item has been dealt with. Outside the Inbox view, only a prompt draws the cursor."""
        state = self.state
        items = state.inbox.items if state.view == "inbox" else state.inbox.needs_you
        ids = [item.agent.id for item in items]
        after = ids.index(state.selected) + 1 if state.selected in ids else 0
        others = [item for item in items[after:] + items[:after] if self._is_waiting(item)]
        if after <= len(state.inbox.needs_you):
            others.sort(key=lambda item: not item.is_prompt)  # prompts that were passed over come first
        if others:
            self._go_to(others[0])

    def _is_waiting(self, item: InboxItem) -> bool:
        state, opened = self.state, self.state.prompts.get(item.id)
        is_shown = state.kept is None or item.agent.id in state.kept
        return is_shown and item.agent.id != state.selected and not (opened and opened.sent)

    def _go_to(self, item: InboxItem) -> None:
        if item.agent.root not in self.state.present.roots:
            self.state.widen_to(item.since)
        self.state.selected = self._reached = item.agent.id
        self.main.in_ledger = False
        self.moved()

    # Marks

    def action_seen(self) -> None:
        state, item = self.state, self.state.inbox.item_of(self.state.selected)
        if item is None or state.input.is_too_soon:
            state.say("The item has just changed, so that key was ignored.")
        elif state.inbox.marks.is_seen(item):
            self.mark([item], seen=False)
        else:
            self.move_on()
            self.mark([item], seen=True)

    def opened(self, agent_id: str | None) -> None:
        """The user has opened this agent's transcript, review or terminal."""
        item = self.state.inbox.item_of(agent_id)
        if item and not item.is_prompt and self.state.can_act and not self.state.inbox.marks.is_seen(item):
            self.mark([item], seen=True)

    def _overlay_opened(self, overlay: Panel | None) -> None:
        if overlay and overlay.MARKS_SEEN:
            self.opened(self.state.selected)

    def mark(self, items: list[InboxItem], *, seen: bool) -> None:
        marks = marks_for(items, seen=seen)
        self.state.inbox.marks.update(marks)
        self.marked(marks)
        self.state.update_frames()
        self.state.changed()

"""The part of the preview that holds a prompt: who asks, their last words, the prompt, and its keys."""

import time
from functools import partial

from deck.model.agent import Agent
from deck.model.prompts import prompt_id
from deck.present.inbox_items import final_reply
from deck.present.outline import place_of
from deck.widgets.kit.line import (
    Line,
    Span,
    clipped,
    first_that_fits,
    flowed,
    paragraph,
    sentence,
    spread,
    width_of,
    wrap,
)
from deck.widgets.open_prompt import OPTIONS, OpenPrompt
from deck.widgets.panels.bodies import Bodies, Layouts
from deck.widgets.panels.prompt_lines import question_lines, request_lines
from deck.widgets.state import DeckState

FEWEST_WORDS, MOST_WORDS = 2, 12  # rows of last words that are asked room for, and shown at most


class PromptCard:
    def __init__(self, state: DeckState, bodies: Bodies, layouts: Layouts[list[Line]]) -> None:
        self._state, self._bodies, self._layouts = state, bodies, layouts
        self.wanted_rows = 0  # to show it whole; 0 while it shows no prompt
        self.page = 0  # the lines of the prompt in view, if it has to scroll
        self._top = 0
        self._showing: tuple[OpenPrompt, int] | None = None  # with the number of its question

    def scroll(self, lines: int) -> None:
        """By at most a page, so that no line is jumped over."""
        self._top += max(min(lines, self.page), -self.page)

    def draw(self, width: int, height: int) -> list[Line] | None:
        """None unless the selected agent asks something now."""
        state, agent = self._state, self._state.agent
        if agent is None or not agent.asks or not state.is_present:
            self._showing, self.page = None, 0
            self._want(0)
            return None
        opened, heading = state.prompts.get(prompt_id(agent)), self._heading(agent, width)
        request = self._request(agent, opened, width) if opened else None
        self._prepare_next(agent, width)
        if opened is None or request is None:
            self.page = 0
            return [*heading, *paragraph("Reading the prompt…", width, "muted")]
        if self._showing != (showing := (opened, len(opened.form.picks))):
            self._showing, self._top = showing, 0
        keys = [state.key_for(action) for action in OPTIONS] if opened.offers() else []
        body = request + question_lines(opened.form, keys, width)
        return self._fit(agent, opened, heading, body, width, height)

    def _fit(
        self, agent: Agent, opened: OpenPrompt, heading: list[Line], body: list[Line], width: int, height: int
    ) -> list[Line]:
        """The prompt has first call on the room. Then come the last words, and then the gaps."""
        keys, words = self._keys(opened, width, is_read=True), self._last_words(agent, width)
        needed = len(heading) + len(body) + len(keys)
        self._want(needed + (min(len(words), FEWEST_WORDS) + 2))
        shown = partial(opened.note_shown, of=len(body), width=width, now=time.monotonic())
        if (spare := height - needed) >= 0:
            self.page = 0
            shown(range(len(body)))
            gap: list[Line] = [[]] if spare >= min(len(words), FEWEST_WORDS) + 2 else []
            words = _tail(words, min(spare - 2 * len(gap), MOST_WORDS))
            return [*heading, *words, *gap, *body, *gap, *keys]
        key_rows = max(len(keys), len(self._keys(opened, width, is_read=False)))
        self.page = max(height - len(heading) - key_rows - 1, 0)
        self._top = max(min(self._top, len(body) - self.page), 0)
        in_view = range(self._top, min(self._top + self.page, len(body)))
        if in_view:
            shown(in_view)
        position = spread(
            [], [Span(f"lines {in_view.start + 1}–{in_view.stop} of {len(body)} ", "muted")], width
        )
        keys = self._keys(opened, width, is_read=opened.is_read)
        return [*heading, *body[in_view.start : in_view.stop], position, *keys]

    def _want(self, rows: int) -> None:
        if rows != self.wanted_rows:
            self.wanted_rows = rows
            self._state.changed()  # which shares out the room again

    def _request(self, agent: Agent, opened: OpenPrompt, width: int) -> list[Line] | None:
        make = partial(request_lines, opened.prompt, agent.cwd, agent.why, width)
        return self._layouts.get((opened.digest, width), make)

    def _prepare_next(self, agent: Agent, width: int) -> None:
        following = self._state.inbox.next_prompt(agent.id)
        if following and (opened := self._state.prompts.get(following.id)):
            self._request(following.agent, opened, width)

    def _heading(self, agent: Agent, width: int) -> list[Line]:
        name = [Span(agent.label, "title"), Span("" if agent.certain else " ~", "warning")]
        lineage = [Span(f"{agent.root.label} › ", "muted"), *name] if agent.parent else name
        place = [Span(f"{place_of(agent)} ", "muted")]
        return [
            spread([Span(" "), *first_that_fits((lineage, name), width - width_of(place) - 2)], place, width)
        ]

    def _last_words(self, agent: Agent, width: int) -> list[Line]:
        reply = final_reply(agent)
        if reply is None or (agent.asks == "plan" and agent.tool is None):  # then the reply is the plan
            return []
        lines = self._bodies.text_lines(reply, width - 2, self._layouts)
        lines = lines or [[Span(row)] for row in wrap(reply.text, width - 2)]
        return [[Span(" "), *line] for line in lines]

    def _keys(self, opened: OpenPrompt, width: int, *, is_read: bool) -> list[Line]:
        state, offers = self._state, opened.offers()
        if opened.sent:
            return clipped(opened.sent, width, 3, "accent")
        why = opened.prompt.unanswerable or ("" if opened.is_whole else "the change cannot be shown whole")
        notes = clipped(sentence(why), width, 3, "warning") if why else []
        if not is_read:
            refusals = {action: label for action, label in offers.items() if action == "deny"}
            offers = {"next_part": "read on", **refusals}
        if opened.form.is_begun:
            offers["back"] = "back"
        if why or width >= 60:
            offers["attach"] = "its terminal"
        hints = [
            [Span(key, "key", action), Span(f" {label}", "", action)]
            for action, label in offers.items()
            if label and (key := state.key_for(action))
        ]
        return notes + flowed(hints, width)


def _tail(lines: list[Line], rows: int) -> list[Line]:
    if len(lines) <= rows:
        return lines
    return [[Span("…", "muted"), *lines[-rows][1:]], *lines[len(lines) - rows + 1 :]] if rows > 0 else []

"""The selected agent's transcript. Only what is in view, or a page from it, is fetched and laid out."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from math import inf, nextafter

from textual.events import Hide

from deck.model import events as e
from deck.widgets.actions import bindings
from deck.widgets.cells import status_mark
from deck.widgets.kit.line import Line, Span, fit, spread, tinted
from deck.widgets.messages import Ask
from deck.widgets.panel import ScrollPanel
from deck.widgets.reader.entry_lines import EntryLines
from deck.widgets.reader.pages import Pages, Position
from deck.widgets.reader.search import Search
from deck.widgets.reader.transcript import Transcript, has_text, is_failure
from deck.widgets.reader.viewport import START, Viewport
from deck.widgets.state import SAME_MOMENT, DeckState

SEARCHED_AT_ONCE = 200


class Reader(ScrollPanel):
    BINDINGS = bindings(
        *("open", "left", "right", "next", "previous", "filter", "back", "words_only"),
        *("next_part", "previous_part", "next_turn", "previous_turn", "trouble", "trouble_back"),
    )
    FOLLOWS_SELECTION = True
    MARKS_SEEN = True

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._search = Search()
        self._entries = EntryLines(self)
        self._pages = Pages(Transcript(state, ""), self._entries)
        self._viewport = Viewport(self._pages, rows=lambda: max(self.size.height - 1, 0))  # under the heading
        self._hit: tuple[float, str] | None = None  # a time and a needle, until its event has arrived

    @property
    def _transcript(self) -> Transcript:
        return self._pages.transcript

    # Moving and folding

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("next", "previous"):
            return bool(self._search.matches)
        # At a hit, `back` returns to the hits at once.
        return action != "back" or (
            bool(self._search.needle) and self.active and not self._viewport.is_at_hit
        )

    def footer_label(self, action: str) -> str | None:
        unfolded = (
            self._pages.is_unfolded(self._viewport.chosen)
            if self._viewport.chosen
            else self._pages.all_unfolded
        )
        labels = {
            "next": "next match",
            "filter": "search",
            "open": "fold" if unfolded else "unfold",
            "next_part": "call",
            "next_turn": "turn",
            "trouble": "failure",
            "words_only": "show all" if self._transcript.words_only else "words only",
        }
        return labels.get(action)

    def move(self, lines: int) -> None:
        if abs(lines) == self.FAR:
            self._viewport.go_to(None if lines > 0 else START)
        else:
            self._viewport.scroll(lines)
            # Most of what lies above has yet to be loaded, so the few entries there must not set the place.
            track, top = self.state.fleet.tracks.get(self._transcript.agent_id), self._viewport.top
            if lines < 0 and track and top and top[0] < track.known_from:
                self._viewport.go_to((track.known_from, 0))

    def action_open(self) -> None:
        if self._viewport.chosen:
            self.action_toggle_entry(self._viewport.chosen)
        else:
            self._fold_all(unfolded=not self._pages.all_unfolded)

    def action_right(self) -> None:
        self._fold_all(unfolded=True)

    def action_left(self) -> None:
        self._fold_all(unfolded=False)

    def _fold_all(self, *, unfolded: bool) -> None:
        self._pages.all_unfolded, self._pages.toggled = unfolded, set()
        self._viewport.to_start_of_entry()

    def action_toggle_entry(self, entry: e.Event) -> None:
        self._viewport.go_to(min(self._viewport.first_line(), (entry.t, 0)), chosen=entry)
        self._pages.toggled ^= {entry}

    def action_words_only(self) -> None:
        self._transcript.words_only = not self._transcript.words_only
        self._viewport.to_start_of_entry()
        self._viewport.chosen = None

    # Jumping

    def action_next_part(self) -> None:
        self._jump(_is_foldable, 1, "call")

    def action_previous_part(self) -> None:
        self._jump(_is_foldable, -1, "call")

    def action_trouble(self) -> None:
        self._jump(self._has_failed, 1, "failure")

    def action_trouble_back(self) -> None:
        self._jump(self._has_failed, -1, "failure")

    def _has_failed(self, entry: e.Event) -> bool:
        return any(map(is_failure, [entry, *self._transcript.outcomes(entry)]))

    def action_next_turn(self) -> None:
        here = self._viewport.chosen.t if self._viewport.chosen else self._viewport.first_line()[0]
        self._to_turn([prompt for prompt in self._prompts if prompt.t > here][:1], "later")

    def action_previous_turn(self) -> None:
        self._to_turn([prompt for prompt in self._prompts if prompt.t < self._viewport.here][-1:], "earlier")

    @property
    def _prompts(self) -> list[e.Delivery]:
        return list(self.state.agent.state.work.prompts) if self.state.agent else []

    def _to_turn(self, found: list[e.Delivery], direction: str) -> None:
        if found:
            self._viewport.go_to((found[0].t, 0), chosen=found[0])
        else:
            self.state.say(f"There is no {direction} turn.", "muted")

    def _jump(self, wanted: Callable[[e.Event], bool], step: int, noun: str) -> None:
        """The nearest events are searched at once, so that keys act in order, and the rest in a worker."""
        self._transcript.words_only = False
        self.workers.cancel_group(self, "jump")
        in_view = [position[0] for position, _ in self._viewport.page()] or [inf]
        edge = nextafter(in_view[0], -inf) if step > 0 else nextafter(in_view[-1], inf)
        steps = self._look_for(wanted, self._viewport.chosen.t if self._viewport.chosen else edge, step, noun)

        async def go_on() -> None:
            await self._wait_for_events()
            for _ in steps:
                await asyncio.sleep(0)
            self.invalidate()

        if not self.state.fleet.has_events(self._transcript.agent_id) or next(steps, False):
            self.start_worker(go_on, group="jump")

    def _look_for(self, wanted: Callable[[e.Event], bool], t: float, step: int, noun: str) -> Iterator[bool]:
        """Chooses the next such entry. It yields after each stretch of events that has none."""
        transcript = self._transcript
        while True:
            events = transcript.events_from(nextafter(t, inf)) if step > 0 else transcript.events_before(t)
            if not (some := list(islice(events, SEARCHED_AT_ONCE))):
                self.state.say(f"There is no {'later' if step > 0 else 'earlier'} {noun}.", "muted")
                return
            if found := next((one for one in some if wanted(one) and transcript.is_entry(one)), None):
                self._viewport.choose(found)
                return
            t = some[-1].t
            yield True

    # Searching

    def action_next(self) -> None:
        self._viewport.show_match(self._search.after(self._viewport.here))

    def action_previous(self) -> None:
        self._viewport.show_match(self._search.before(self._viewport.here))

    def action_filter(self) -> None:
        self.post_message(Ask("search", lambda text: self.search(text or "")))

    def action_back(self) -> None:
        self.search("")

    def open_at(self, t: float, needle: str) -> None:
        """Shows a hit of a search of all history."""
        self._hit, self._transcript.words_only = (t, needle), False
        self.invalidate()

    def _show_hit(self, t: float, needle: str) -> None:
        transcript, fleet = self._transcript, self.state.fleet
        events = list(islice(transcript.events_from(t - SAME_MOMENT), SEARCHED_AT_ONCE))
        if events and fleet.has_events(transcript.agent_id):
            self.search(needle)
            self._hit, self._viewport.is_at_hit, self._viewport.top = None, True, START
            if nearest := min(filter(has_text, events), key=lambda one: abs(one.t - t), default=None):
                entry = transcript.entry_of(nearest)
                self._add_matches({entry})
                self._viewport.show_match(entry)

    def on_hide(self, event: Hide) -> None:
        if not self.display:
            self._hit = None
            if self._viewport.is_at_hit:
                self.search("")

    def search(self, needle: str) -> None:
        self._search, self._pages.matching = Search(needle), set()
        self._viewport.is_at_hit, self._viewport.seeking = False, None
        self.invalidate()
        self.workers.cancel_group(self, "search")
        if needle:
            self.start_worker(partial(self._find, needle), group="search")

    async def _find(self, needle: str) -> None:
        transcript = self._transcript
        await self._wait_for_events()
        events = self.state.fleet.events_of(transcript.agent_id, end=self.state.frame.t)
        texts = filter(transcript.is_entry if transcript.words_only else has_text, events)
        while some := list(islice(texts, SEARCHED_AT_ONCE)):
            found = set(map(transcript.entry_of, await self._entries.bodies.search(some, needle)))
            is_first = not self._search.matches
            self._add_matches(found)
            if found and is_first:
                self._viewport.show_match(self._search.matches[0])
            self.invalidate()
        if not self._search.matches:
            self.state.say(f"This transcript has no {needle!r}.")

    def _add_matches(self, entries: set[e.Event]) -> None:
        self._search.add(entries)
        self._pages.matching |= entries

    async def _wait_for_events(self) -> None:
        while not self.state.fleet.has_events(agent := self._transcript.agent_id):
            self.state.want_events("reader", [agent])
            await asyncio.sleep(0.1)

    @property
    def _needs_all_events(self) -> bool:
        """Of a long transcript the fleet holds only the tail, which is enough until the user leaves it."""
        agent = self._transcript.agent_id
        if self._transcript.words_only or agent in self.state.events_wanted.get("reader", ()):
            return True
        track = self.state.fleet.tracks.get(agent)
        return bool(track and track.head and self._viewport.first_line()[0] <= track.head.until)

    # Drawing

    def prepare(self) -> None:
        self._entries.width = self.size.width
        if self._transcript.agent_id != (selected := self.state.selected or ""):
            self._pages.transcript = Transcript(self.state, selected, words_only=self._transcript.words_only)
            self._viewport.go_to(None)
            self._pages.toggled = set()
            self.workers.cancel_group(self, "jump")
            self.search("")
        if self._hit:
            self._show_hit(*self._hit)
        self._viewport.find_line_of_match(self._search.places_in)
        if not (self._search.matches or self._viewport.chosen) and self._viewport.is_at_end:
            self._viewport.top = None
        self.state.want_events("reader", [selected] if selected and self._needs_all_events else [])

    def draw(self, width: int, height: int) -> list[Line]:
        entries = self._entries
        entries.width, entries.failure = width, ""
        entries.layouts.new_drawing()
        page = self._viewport.page(top := self._viewport.first_line())
        lines = [self._decorated(position, line, width) for position, line in page]
        heading = self._heading(width, page[0][0][0] if self._viewport.top and page else inf)
        # What is about to scroll in must have its final height by then, or the text would jump.
        self._pages.before(top, height)
        if self._viewport.top and page:
            self._viewport.page(page[-1][0])
        fleet, selected = self.state.fleet, self.state.selected or ""
        if fleet.is_summarised(selected) or (self._needs_all_events and not fleet.has_events(selected)):
            return [heading, [Span(" Waiting for its events…", "muted")]]
        nothing = " It has no transcript." if self.state.agent else " It had not started yet."
        nothing = " Loading…" if self._hit else nothing
        return [heading, *(lines or [[Span(nothing, "muted")]])]

    def _decorated(self, position: Position, line: Line, width: int) -> Line:
        line = self._search.highlighted(line)
        if (
            self._viewport.chosen
            and position == (self._viewport.chosen.t, int(isinstance(self._viewport.chosen, e.Delivery)))
            and line
        ):
            return tinted(fit([Span(">", "key"), *_without_first_cell(line)], width), "selected")
        return line

    def _heading(self, width: int, t: float) -> Line:
        state, agent, prompts = self.state, self.state.agent, self._prompts
        title = [Span(" "), status_mark(agent), Span(agent.label, "title")] if agent else []
        if self._entries.failure:
            title = [Span(f" Only labels can be shown: {self._entries.failure}", "warning")]
        turn = max(sum(prompt.t <= t for prompt in prompts), 1)
        facts = (
            (self._search.needle and f"/{self._search.needle}: {len(self._search.matches)} found", "warning"),
            (self._transcript.words_only and "words only", "accent"),
            (len(prompts) > 1 and width >= 50 and f"turn {turn}/{len(prompts)}", "muted"),
            (
                self._viewport.top is None and state.live and agent and agent.subtree.alive and "following",
                "good",
            ),
        )
        return tinted(spread(title, [Span(f" {text} ", look) for text, look in facts if text], width), "band")


def _is_foldable(event: e.Event) -> bool:
    return isinstance(event, e.ToolCall | e.Thinking) or (type(event) is e.Note and event.at != e.NOWHERE)


def _without_first_cell(line: Line) -> Line:
    first, *rest = line
    return [Span(first.text[1:], first.look, first.target), *rest]

"""The top of the screen: the fleet's health, and the tabs."""

from collections.abc import Iterator
from math import inf

from deck.present import units
from deck.present.inbox_items import TO_REVIEW
from deck.widgets.cells import need_you
from deck.widgets.kit.line import Line, Span, cut, first_that_fits, joined, rule, spread, tinted, width_of
from deck.widgets.panel import FLEET, Panel
from deck.widgets.panels.limits import gauge
from deck.widgets.state import DeckState
from deck.widgets.view_table import VIEWS


class Header(Panel):
    WATCHES = FLEET

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._problems = (-1, 0)  # a fleet revision, and how many it had

    def draw(self, width: int, height: int) -> list[Line]:
        return [tinted(first_that_fits(self._choices(width), width), "band")]

    def _choices(self, width: int) -> Iterator[Line]:
        """Words leave first, then the figures that matter least."""
        for detail, worded in ((0, 5), (1, 5), (2, 2), (2, 1), (2, 0), (3, 0), (4, 0)):
            gap = "   " if detail == 0 else "  "
            left = [Span(" "), *joined([*self._mode(detail), *self._counts(detail, worded)], gap)]
            right = [*joined(self._figures(detail), gap), Span(" ")]
            fits = width_of(left) + width_of(right) < width
            yield spread(left, right, width) if fits else [*left, Span(" "), *right]

    def _mode(self, detail: int) -> Iterator[Line]:
        state = self.state
        if detail < 2 or (state.live and not state.mock and detail < 4):
            yield [Span("deck", "title")]
        if state.mock:
            yield [Span(" MOCK DATA " if detail < 3 else "MOCK", "mock")]
        if state.span:
            yield [Span(" REPLAY " if detail < 3 else "REPLAY", "past")]
        elif not state.live:
            written = units.moment if state.end - state.clock > 86_400 else units.clock_time
            when = f" {written(state.clock)}" if detail < 2 else ""
            yield [Span(f" PAST{when} " if detail < 3 else "PAST", "past", "live")]
        elif detail < 2:
            yield [Span(" LIVE ", "live")]

    def _counts(self, detail: int, worded: int) -> Iterator[Line]:
        """The first `worded` of them keep their words."""
        state, totals = self.state, self.state.frame.totals
        # Whoever needs you needs you now, wherever the playhead is.
        needs = len(state.inbox.needs_you)
        now = "" if state.live or state.span else " now"
        refusals = "refusal" if totals.refusals == 1 else "refusals"
        failed = "failed" if detail else "failed agent" if totals.failed == 1 else "failed agents"
        counts = (
            ("▲", needs, need_you(needs) + now, "blocked", "next"),
            (TO_REVIEW, len(state.inbox.to_review), "to review", "accent", "view_inbox"),
            ("●", totals.running, "running", "running", ""),
            ("✗", totals.failed, failed, "failed", ""),
            ("⊘", totals.refusals, refusals, "refusal", "view_signals"),
        )
        for place, (glyph, number, words, look, target) in enumerate(counts[: 5 if detail < 3 else 4]):
            if number or (detail == 0 and glyph in "▲●"):
                text = f"{glyph} {number} {words}" if place < worded else f"{glyph} {number}"
                yield [Span(text, look if number else "faint", target)]
        for choices in state.badges.values():
            yield choices[min(detail, len(choices) - 1)] if choices else []

    def _figures(self, detail: int) -> Iterator[Line]:
        state, totals = self.state, self.state.frame.totals
        connections = list(state.hosts.connections.values()) if state.hosts else []
        loading = [one.progress for one in connections if not one.progress.complete and not one.down_since]
        if loading:
            done, total = sum(one.done for one in loading), sum(one.total for one in loading)
            share = f" {min(done * 100 // total, 99)}%" if total else "…"
            yield [Span(("reading history" if detail < 2 else "") + share, "accent")]
        if (problems := self._problem_count()) and detail < 4:
            text = units.plural(problems, "problem") if detail < 1 else problems
            yield [Span(f"! {text}", "warning", "problems")]
        yield gauge(state, detail)
        if totals.tokens and detail < 3:
            yield [Span(f"{units.count(totals.tokens)} tok", "muted")]
        if state.spend and detail < 4:
            yield state.spend[min(detail, len(state.spend) - 1)]
        up = sum(one.hello is not None and not one.down_since for one in connections)
        if len(connections) > 1 and (detail < 3 or up < len(connections)):
            look = "muted" if up == len(connections) else "bad"
            share = f"{up}/{len(connections)}"
            yield [Span(f"hosts {share}" if detail < 3 else share, look)]

    def _problem_count(self) -> int:
        fleet = self.state.fleet
        if self._problems[0] != fleet.revision:
            self._problems = fleet.revision, fleet.count_problems()
        return self._problems[1]


class Tabs(Panel):
    """The views, and what narrows them."""

    WATCHES = ("colours", "view", "filter", "sort", "window")

    def draw(self, width: int, height: int) -> list[Line]:
        here, narrowing = [Span(" "), *self._tab(self.state.view, True)], self._narrowing()
        right = [*joined([*narrowing, self._range(width)], "  "), Span(" ")]
        for gap in ("  ", " "):
            named = [Span(" "), *joined((self._tab(view, True) for view in VIEWS), gap)]
            if width_of(named) + min(width_of(right), width // 3) < width:
                return [spread(named, cut(right, width - width_of(named) - 1), width)]
        bare = [Span(" "), *joined((self._tab(view, False) for view in VIEWS), "  ")]
        if width_of(bare) + width_of(right) < width:
            return [spread(bare, right, width)]
        return [first_that_fits((joined([left, *narrowing], "  ") for left in (bare, here)), width)]

    def _tab(self, view: str, named: bool) -> Line:
        key, target = self.state.key_for(f"view_{view}"), f"view_{view}"
        if view == self.state.view:
            return [Span(f"{key} ", "key", target), Span(view.title(), "title underline", target)]
        return [Span(key, "faint", target), Span(f" {view.title()}" if named else "", "muted", target)]

    def _narrowing(self) -> list[Line]:
        state = self.state
        return [
            [Span(f"/{state.filter.text}", "match", "filter")] if state.filter else [],
            [Span(f"by {state.sort}", "accent", "sort")] if state.sort != "start" else [],
        ]

    def _range(self, width: int) -> Line:
        state = self.state
        if state.title:
            return [Span(state.title, "muted")]
        if state.window == inf or state.view == "spend":
            return [Span("all history" if width > 80 else "all time", "faint", "window")]
        last = units.age(state.window) if state.window >= 2 * 86_400 else units.duration(state.window)
        return [Span(f"last {'24h' if last == '1d' else last}", "faint", "window")]


class Rule(Panel):
    WATCHES = ("colours",)

    def draw(self, width: int, height: int) -> list[Line]:
        return [rule(width)]

"""How each entry of a transcript is drawn. What is folded away is not fetched."""

import re
from collections.abc import Sequence
from functools import partial

from deck.model import events as e
from deck.model.bodies import Body, Edit, Patch, body_text
from deck.model.status import ALIVE
from deck.model.text import clean_block
from deck.model.work import shown_path
from deck.present import units
from deck.present.review.diff import patch_of
from deck.widgets.cells import refusal_lines
from deck.widgets.describe import describe
from deck.widgets.kit.code import folded, visible
from deck.widgets.kit.diff import counts, diff_lines, path_spans
from deck.widgets.kit.line import Line, Span, clickable, spread, tinted, wrap
from deck.widgets.panel import Panel
from deck.widgets.panels.bodies import WIDEST_TEXT, Bodies, Layouts, label_of, render_markdown
from deck.widgets.times import time_or_date

FOLDED_DIFF, FOLDED_ERROR, FOLDED_MESSAGE = 12, 3, 20  # lines that show until the entry is unfolded

_WRAPPED = re.compile(r"\s*<[a-z]+(?:[-_][a-z]+)+>")
_TAG_AT_EDGE = re.compile(r"^[ \t]*</?[a-z][\w-]*>|</[a-z][\w-]*>$", re.MULTILINE)


def without_wrappers(text: str, label: str) -> str:
    """Engines put tags around what they add to a conversation. A command's label is what was typed."""
    if not _WRAPPED.match(text):
        return text
    return label if text.lstrip().startswith("<command-") else _TAG_AT_EDGE.sub("", text).strip()


def _plain_lines(text: str, width: int, look: str) -> list[Line]:
    lines = clean_block(text).strip("\n").split("\n")
    return [row for line in lines for row in folded([Span(visible(line), look)], width)]


def _patch_lines(patches: Sequence[Patch], width: int, most: int | None = None) -> list[Line]:
    return [line for patch in patches for line in diff_lines([patch], width, most=most)]


def _indented(lines: list[Line], indent: str, look: str = "rule") -> list[Line]:
    return [[Span(indent, look), *line] for line in lines]


class EntryLines:
    def __init__(self, panel: Panel) -> None:
        self._state = panel.state
        self.bodies, self.layouts = Bodies(panel), Layouts[list[Line]](panel)
        self.width = 0
        self.failure = ""  # why a body that is in view could not be fetched

    def lines(self, event: e.Event, outcomes: Sequence[e.Event], *, unfolded: bool) -> list[Line]:
        match event:
            case e.Reply():
                return [[], *_indented(self._prose(event), "   ")]
            case e.Delivery():
                return self._message(event, unfolded)
            case e.ToolCall():
                return self._call(event, outcomes, unfolded)
            case e.Thinking():
                head = self._head(
                    event, [Span("thinking  ", "muted"), Span(event.text, "muted italic")], unfolded
                )
                thoughts = [tinted(line, "muted italic") for line in self._prose(event)] if unfolded else []
                return [head, *_indented(thoughts, "   │ ")]
            case e.Note() if event.at != e.NOWHERE:
                head = self._head(event, [Span(event.text, "muted")], unfolded)
                return [head, *(self._output(event, "muted") if unfolded else [])]
            case e.ToolResult():
                name = Span("✗ a failed result", "bad") if event.failed else Span("a result", "muted")
                return [self._head(event, [name], unfolded), *self._outcome(event, unfolded)]
            case e.FileChange() | e.Refusal():
                return self._outcome(event, unfolded)
        return [[Span(" "), *describe(event, self._state)]]

    def _body(self, event: e.Event) -> Body | None:
        self.failure = self.failure or self.bodies.failure_of(event)
        return self.bodies.get(event)

    def _prose(self, event: e.Event) -> list[Line]:
        label, width = label_of(event), min(self.width - 6, WIDEST_TEXT)
        lines = None
        if text := body_text(self._body(event) or ""):
            source = without_wrappers(text, label) if type(event) is e.Delivery else text
            lines = self.layouts.get((event, width), partial(render_markdown, source, width))
        return lines or [[Span(row)] for row in wrap(label, width)]

    def _message(self, event: e.Delivery, unfolded: bool) -> list[Line]:
        look = "accent" if event.sender == e.HUMAN else "signal"
        who = [Span("» you", look)] if event.sender == e.HUMAN else describe(event, self._state)[:1]
        head = spread(
            [Span(" "), *tinted(who, "bold")],
            [Span(f"{time_or_date(event.t, self._state)} ", "muted")],
            self.width,
        )
        text = self._prose(event) if not event.encrypted else [[Span("(encrypted)", "muted")]]
        shown = _indented(text if unfolded else text[:FOLDED_MESSAGE], " ┃ ", look)
        return [[], tinted(head, "band"), *shown, *self._more(event, len(text) > len(shown))]

    def _head(self, event: e.Event, left: Line, unfolded: bool, right: Line | None = None) -> Line:
        line = spread([Span(" ▾ " if unfolded else " ▸ ", "muted"), *left], right or [], self.width)
        return clickable(line, ("toggle_entry", event))

    def _more(self, entry: e.Event, is_cut: bool) -> list[Line]:
        hint = f"     … {self._state.key_for('open')} shows all"
        return [[Span(hint, "muted", ("toggle_entry", entry))]] if is_cut else []

    def _call(self, call: e.ToolCall, outcomes: Sequence[e.Event], unfolded: bool) -> list[Line]:
        result = next((one for one in reversed(outcomes) if type(one) is e.ToolResult), None)
        changes = [one for one in outcomes if type(one) is e.FileChange]
        name = Span(f"{call.name}  ", "bad bold" if result and result.failed else "bold")
        is_edit = bool(changes) and call.kind is e.ToolKind.EDIT  # its diff says all that its input does
        summary = self._file(changes[0]) if is_edit else [Span(call.summary, "muted")]
        lines = [self._head(call, [name, *summary], unfolded, self._progress(call, result))]
        if unfolded and not is_edit:
            lines += self._input(call)
        refused = any(type(one) is e.Refusal for one in outcomes)
        for outcome in outcomes:
            if is_edit and outcome is changes[0]:
                lines += self._diff(changes[0], unfolded, call)
            elif unfolded or not (refused and outcome is result):  # the refusal has the same words
                lines += self._outcome(outcome, unfolded, call)
        return lines

    def _progress(self, call: e.ToolCall, result: e.ToolResult | None) -> Line:
        if result is None:
            agent = self._state.agent
            is_open = agent and agent.status in ALIVE and call in agent.state.calls
            return [Span("● open ", "running") if is_open else Span("no result ", "muted")]
        took = units.duration(result.t - call.t) if result.t - call.t >= 1 and self.width >= 60 else ""
        return [Span(f"{took} ", "muted"), Span("✗ ", "bad bold") if result.failed else Span("✓ ", "good")]

    def _input(self, call: e.ToolCall) -> list[Line]:
        body, width = self._body(call), self.width - 4
        if isinstance(body, Edit) and body.patches:
            asked = self.layouts.get((call, width), partial(_patch_lines, body.patches, width)) or []
            return _indented([[Span("It asked for:", "muted")], *asked], "   ")
        return self._output(call, "", rail="   ┆ ")

    def _output(self, event: e.Event, look: str, rail: str = "   │ ") -> list[Line]:
        body, width, label = self._body(event), self.width - 6, label_of(event)
        lines = None
        if text := body_text(body or ""):
            source = without_wrappers(text, label) if type(event) is e.Note else text
            lines = self.layouts.get((event, width), partial(_plain_lines, source, width, look))
        waiting = "…" if body is None or text else "(nothing)"
        return _indented(lines or _plain_lines(label or waiting, width, look), rail)

    def _outcome(self, event: e.Event, unfolded: bool, call: e.ToolCall | None = None) -> list[Line]:
        match event:
            case e.Refusal():
                return _indented(refusal_lines(event, self.width - 2), "  ")
            case e.FileChange():
                return [[Span("   "), *self._file(event)], *self._diff(event, unfolded, call or event)]
            case e.ToolResult(failed=failed) if unfolded or failed:
                lines = self._output(event, "bad" if failed else "muted")
                shown = lines if unfolded else lines[:FOLDED_ERROR]
                return [*shown, *self._more(call or event, len(lines) > len(shown))]
        return []

    def _file(self, change: e.FileChange) -> Line:
        cwd = self._state.agent.cwd if self._state.agent else ""
        path = path_spans(shown_path(change.moved_to or change.path, cwd, cwd), self.width - 26)
        return [*path, Span("  "), *counts(change.added, change.removed)]

    def _diff(self, change: e.FileChange, unfolded: bool, entry: e.Event) -> list[Line]:
        width = self.width - 4
        diff: list[Line] = []
        if (body := self._body(change)) is not None:
            most = None if unfolded else FOLDED_DIFF + 1

            def lay_out() -> list[Line]:
                return _patch_lines([patch_of(change, body)], width, most)

            diff = self.layouts.get((change, width, unfolded), lay_out) or []
        shown = diff if unfolded else diff[:FOLDED_DIFF]
        return [*_indented(shown, "   "), *self._more(entry, len(diff) > len(shown))]

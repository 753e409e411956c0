"""How the parts of a review are drawn."""

from collections.abc import Sequence
from math import inf

from deck.model.agent import Agent
from deck.present import units
from deck.present.review.remarks import Remark
from deck.widgets.cells import status_mark
from deck.widgets.kit.diff import counts, path_spans, total_counts
from deck.widgets.kit.line import (
    Line,
    Span,
    clickable,
    clipped,
    first_that_fits,
    fit,
    joined,
    spread,
    tinted,
    width_of,
    wrap,
)
from deck.widgets.review.document import Section
from deck.widgets.review.notebook import Notes
from deck.widgets.review.scope import Scope
from deck.widgets.state import DeckState

NOTHING = {
    "run": "Its record has no edits. Git's diff also shows those that shell commands made.",
    "unseen": "Nothing has changed since you last looked.",
    "turn": "Nothing was changed in this turn.",
    "checkout": "The checkout has no uncommitted changes.",
}


def title(agent: Agent, files: Sequence[Section], width: int) -> Line:
    totals = total_counts([file.added for file in files], [file.removed for file in files])
    right = [Span(f"{units.plural(len(files), 'file')} " if width >= 50 else "", "muted"), *totals, Span(" ")]
    left = [Span(" "), status_mark(agent), Span(agent.label, "title")]
    return tinted(spread(left, right if files else [], width), "band")


def scope_tabs(state: DeckState, agent: Agent, scope: Scope, width: int) -> Line:
    turn = f" {scope.turn_number}/{len(agent.state.work.prompts)}" if scope.kind == "turn" else ""
    tabs = [
        ("run", "", "Whole run", "Run"),
        ("unseen", "review_unseen", "Since you last looked", "New"),
        ("turn", "previous_turn", f"Turn{turn}", f"Turn{turn}"),
        ("checkout", "review_checkout", "Git's diff", "Git"),
    ]

    def line(*, short: bool, keys: bool) -> Line:
        parts = []
        for kind, action, name, short_name in tabs:
            key = state.key_for(action) + (state.key_for("next_turn") if kind == "turn" else "")
            look = "bold reverse accent" if kind == scope.kind else "muted"
            label = short_name if short else name
            spans = [Span(key if keys else "", "key"), Span(f" {label} " if keys else label, look)]
            parts.append(clickable(spans, action or ("whole_run",)))
        return [Span(" "), *joined(parts, " " if short and keys else "  ")]

    choices = [line(short=False, keys=True), line(short=True, keys=True), line(short=True, keys=False)]
    if agent.children and scope.kind != "checkout":
        whose = " with subagents" if scope.subtree else " its own only"
        extra = clickable([Span("   " + state.key_for("subtree"), "key"), Span(whose, "muted")], "subtree")
        choices = [choices[0] + extra, choices[1] + extra, *choices[1:]]
    return first_that_fits(choices, width)


def scope_note(agent: Agent, scope: Scope, checkout: str, width: int) -> list[Line]:
    if turn := scope.turn(agent):
        return clipped(f"» {turn.prompt.text}", width, 2, "muted")
    return clipped(checkout, width, 4, "warning") if scope.kind == "checkout" and checkout else []


def section_heading(section: Section, place: str, width: int) -> Line:
    if not section.path:
        return tinted(fit([Span(" Remarks, not yet sent", "signal bold")], width), "band")
    right = [*counts(section.added, section.removed), Span(f"  {place} ", "muted")]
    name = path_spans(section.path, width - width_of(right) - 2, "bold")
    return tinted(spread([Span(" "), *name], right, width), "band")


def file_list(sections: Sequence[Section], current: int, notes: Notes, width: int, height: int) -> list[Line]:
    first = max(min(current - height // 2, len(sections) - height), 0)
    remarked, lines = {path for path, _ in notes.remarks}, []
    for number, section in enumerate(sections[first : first + height], first):
        pointer = Span("▸" if number == current else " ", "accent")
        if section.path:
            seen = section.file and section.file.changes[-1].t <= notes.seen.get(section.path, -inf)
            mark = Span("» ", "signal") if section.path in remarked else Span("✓ " if seen else "  ", "good")
            right = [*counts(section.added, section.removed), Span(" ")]
            line = spread(
                [pointer, mark, *path_spans(section.path, width - width_of(right) - 4)], right, width
            )
        else:
            line = fit([pointer, Span(f"» {units.plural(len(section.rows) - 1, 'remark')}", "signal")], width)
        lines.append(clickable(tinted(line, "selected") if number == current else line, ("go", number, 0)))
    return lines


def remark_lines(remark: Remark, width: int, *, with_place: bool) -> list[Line]:
    place = [[Span(f" {remark.place}  ", "bold"), Span(remark.quoted, "muted")]] if with_place else []
    rows = wrap(remark.text, width - 6)
    return place + [
        tinted(fit([Span("     " if number else "   » "), Span(row)], width), "signal band")
        for number, row in enumerate(rows)
    ]

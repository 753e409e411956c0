"""Pages about deck itself: its keys, and the input that it could not use."""

from deck.model.origin import LOCAL
from deck.model.status import GLYPHS, MEANINGS
from deck.present.inbox_items import TO_REVIEW
from deck.widgets.actions import GROUPS, LOOP
from deck.widgets.kit.line import Line, Span, fit, flowed, paragraph, wrap
from deck.widgets.panel import TextPanel

COLUMN = 60
STEP_WIDTH = 8
MOST_PROBLEMS = 200
MARKS = {
    TO_REVIEW: "a result that you have not seen",
    "~": "inferred, not proven: the details say from what",
    "?": "a figure that deck does not know",
    "⊘": "a call that was refused",
    "⚑": "a guard's alert",
    "↑": "pinned",
}


class Help(TextPanel):
    def _groups(self) -> dict[str, list[tuple[str, str]]]:
        """Keys or glyphs, and what they mean, by heading."""
        keys_for = self.state.keymap.keys_for
        groups = {
            title: [(" ".join(keys_for(action.name)), action.help) for action in actions]
            for title, actions in GROUPS.items()
        }
        statuses = [(f"{GLYPHS[status]} {status}", meaning) for status, meaning in MEANINGS.items()]
        return {**groups, "Statuses": statuses, "Marks": list(MARKS.items())}

    def content(self, width: int) -> list[Line]:
        return [*self._loop(width), [], *self._all_keys(width)]

    def _loop(self, width: int) -> list[Line]:
        lines: list[Line] = [[Span(" "), Span("The loop", "title underline")]]
        for step, actions in LOOP.items():
            hints = [
                [Span(key, "key"), Span(f" {label}")]
                for action, label in actions
                if (key := self.state.key_for(action))
            ]
            for number, row in enumerate(flowed(hints, width - STEP_WIDTH)):
                lines.append([*fit([Span("" if number else f" {step}", "title")], STEP_WIDTH), *row])
        return lines

    def _all_keys(self, width: int) -> list[Line]:
        count = max(width // COLUMN, 1)
        each, keys = width // count, 16 if width >= 48 else 11
        columns: list[list[Line]] = [[] for _ in range(count)]
        for title, entries in self._groups().items():
            column = min(columns, key=len)
            column.append([Span(" "), Span(title, "title underline")])
            for key, meaning in entries:
                for number, row in enumerate(wrap(meaning, each - keys - 2)):
                    column.append([*fit([Span("" if number else f" {key}", "key")], keys), Span(f" {row}")])
            column.append([])
        rows = range(max(map(len, columns)))
        return [
            [s for column in columns for s in fit(column[y] if y < len(column) else [], each)] for y in rows
        ]


class Problems(TextPanel):
    def content(self, width: int) -> list[Line]:
        problems = sorted(self.state.fleet.problems(), key=lambda found: found[1].minor)
        lines: list[Line] = [
            [Span(" Problems" if problems else " No problems: all input was read.", "title")],
            [],
        ]
        for host, problem in problems[:MOST_PROBLEMS]:
            lines += paragraph(
                f"{'·' if problem.minor else '!'} {problem.message}",
                width,
                "" if problem.minor else "warning",
            )
            lines += paragraph(
                problem.path if host == LOCAL else f"{host}:{problem.path}", width, "faint", "   "
            )
        if len(problems) > MOST_PROBLEMS:
            lines += paragraph(f"and {len(problems) - MOST_PROBLEMS} more: see `deck doctor`", width, "muted")
        return lines

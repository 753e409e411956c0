"""Input that deck could not use."""

from deck.model.fleet import LOCAL
from deck.widgets.line import Line, Span, paragraph
from deck.widgets.sheet import Sheet

MOST_SHOWN = 200


class Problems(Sheet):
    def content(self, width: int) -> list[Line]:
        problems = sorted(self.state.fleet.problems(), key=lambda found: found[1].minor)
        lines: list[Line] = [
            [Span(" Problems" if problems else " No problems: all input was read.", "title")],
            [],
        ]
        for host, problem in problems[:MOST_SHOWN]:
            lines += paragraph(
                f"{'·' if problem.minor else '!'} {problem.message}",
                width,
                "" if problem.minor else "warning",
            )
            lines += paragraph(
                problem.path if host == LOCAL else f"{host}:{problem.path}", width, "faint", "   "
            )
        if len(problems) > MOST_SHOWN:
            lines += paragraph(f"and {len(problems) - MOST_SHOWN} more: see `deck doctor`", width, "muted")
        return lines

"""A prompt as lines, with nothing left out: its command, diff, plan or question."""

import sys
from collections.abc import Iterator, Sequence

from deck.model.bodies import Patch
from deck.model.prompts import Prompt
from deck.model.status import PromptKind
from deck.model.work import shown_path
from deck.present.answer_form import AnswerForm
from deck.widgets.kit.code import folded, highlight, lexer_for_language, visible
from deck.widgets.kit.diff import counts, diff_lines
from deck.widgets.kit.line import Line, Span, clickable, paragraph, width_of, wrap
from deck.widgets.open_prompt import OPTIONS
from deck.widgets.panels.bodies import render_markdown

_PATCH_VERBS = {"update": "edit", "add": "create", "delete": "delete", "write": "write"}


def request_lines(prompt: Prompt, cwd: str, why: str, width: int) -> list[Line]:
    """All but its questions. `why` is for one of which nothing else is known. Call it off the UI loop."""
    lines: list[Line] = []
    if prompt.command:
        lines += _titled("wants to run", f"in {prompt.folder}" if prompt.folder else "", width)
        lines += _command_lines(prompt.command, width)
    for patch in prompt.patches:
        lines += _patch_lines(patch, cwd, width)
    if prompt.plan:
        lines += _titled("proposes a plan", "", width)
        lines += [[Span(" "), *line] for line in render_markdown(prompt.plan, width - 2)]
    if prompt.kind is PromptKind.TRUST:
        lines += _titled("asks to trust", prompt.folder or cwd, width)
    if not lines and not prompt.questions:
        uses_tool = prompt.tool and prompt.kind is PromptKind.PERMISSION
        verb, subject = (
            ("wants to use", prompt.tool) if uses_tool else ("asks", "" if prompt.details else why)
        )
        lines += _titled(verb, subject, width)
    for line in prompt.details.split("\n") if prompt.details else ():
        lines += paragraph(visible(line), width)
    return lines


def _titled(verb: str, subject: str, width: int, after: Sequence[Span] = ()) -> list[Line]:
    head, rest = Span(f" {verb}  ", "blocked"), [Span(visible(subject), "title"), *after]
    if width_of([head, *rest]) < width:
        return [[head, *rest]]
    return [[head], *([Span(" "), *row] for row in folded(rest, width - 2))]


def _command_lines(command: str, width: int) -> Iterator[Line]:
    """Broken at the edge and not at spaces, with a mark that tells a fold from a new line."""
    code = highlight([visible(line) for line in command.split("\n")], lexer_for_language("bash"))
    for number, line in enumerate(code):
        for part, row in enumerate(folded(line, width - 3)):
            yield [Span(" ┆ " if part else "   " if number else " $ ", "muted"), *row]


def _patch_lines(patch: Patch, cwd: str, width: int) -> list[Line]:
    paths = " → ".join(shown_path(path, cwd, cwd) for path in (patch.path, patch.moved_to) if path)
    title = _titled(
        f"wants to {_PATCH_VERBS[patch.change]}", paths, width, [Span("  "), *counts(*patch.counts())]
    )
    return title + [[Span(" "), *line] for line in diff_lines([patch], width - 1, folds=sys.maxsize)]


def question_lines(form: AnswerForm, keys: Sequence[str], width: int) -> list[Line]:
    """The current question. `keys` are those of OPTIONS, or none if it cannot be answered."""
    if (question := form.question) is None:
        return []
    count = f" {len(form.picks) + 1} of {len(form.questions)}" if len(form.questions) > 1 else ""
    lines = _titled(f"asks{count}", question.header, width) + paragraph(question.text, width, "title")
    key_of = dict(zip(form.keyed, zip(keys, OPTIONS, strict=False), strict=False))
    for number, option in enumerate(question.options):
        key, action = key_of.get(number, ("·", ""))
        box = ("[x] " if number in form.ticked else "[ ] ") if question.multiple else ""
        head = [Span(f" {key} ", "key" if action else "muted"), Span(box, "accent")]
        indent = Span(" " * width_of(head))
        room = width - width_of(head) - 1
        beside = [Span(option.label), Span(f"  {option.description}", "muted")]
        rows = [beside]
        if width_of(beside) > room:
            rows = [[Span(row)] for row in wrap(option.label, room)]
            rows += [[Span(row, "muted")] for row in wrap(option.description, room) if row]
        lines += [clickable([*([indent] if n else head), *row], action) for n, row in enumerate(rows)]
    return lines

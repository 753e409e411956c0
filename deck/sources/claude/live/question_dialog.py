"""Answers Claude Code's questions with keys. Each key waits until the screen shows the effect of the last."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from deck.model.prompts import Pick, Question
from deck.sources.claude.live.permission_dialog import menu_on
from deck.sources.live.answers import BEGUN, OTHER_PROMPT, UNKNOWN_SCREEN, Channel, without_spaces
from deck.sources.live.menus import Menu
from deck.sources.live.terminal import DOWN, ENTER, TAB, Screen, Unproven

_ASK = re.compile(r" {1,2}Ask(?: · |  )")
_BOX = re.compile(r"\[([ ✔])\] ")
_OWN_WORDS = "Type something else"
_SUBMIT = "Submit answers"


class Page(NamedTuple):
    rows: list[str]
    text: str  # above the menu, without spaces
    menu: Menu
    ticked: frozenset[int]  # the options' numbers


def page_on(screen: Screen, *, typing: bool = False) -> Page:
    menu, _ = menu_on(screen, typing=typing)
    tops = [number for number, row in enumerate(screen.rows[: menu.top]) if _ASK.match(row)]
    if not tops:
        raise Unproven(UNKNOWN_SCREEN)
    text = without_spaces("".join(screen.rows[tops[-1] + 1 : menu.top]))
    ticked = frozenset(item.number for item in menu.items if item.label.startswith("[✔] "))
    return Page(screen.rows[tops[-1] : menu.end], text, menu, ticked)


def asking(
    question: Question, screen: Screen, *, ticked: Sequence[int] = (), typed: str | None = None
) -> Page:
    """The page, if it shows this question with just these ticks. `typed` is what its text field must hold."""
    page = page_on(screen, typing=typed is not None)
    *labels, own = (_BOX.sub("", item.label, count=1) for item in page.menu.items)
    expected = [option.label + option.description for option in question.options]
    if page.text != without_spaces(question.text) or [*map(without_spaces, labels)] != [
        *map(without_spaces, expected)
    ]:
        raise Unproven(OTHER_PROMPT)
    own = re.sub(r" (?:Next|Submit)$", "", own) if question.multiple else own
    in_field = page.menu.items[-1].selected and screen.cursor_x > page.menu.column
    if without_spaces(own) != without_spaces(typed or _OWN_WORDS) or in_field != (typed is not None):
        raise Unproven(BEGUN)
    if typed is None and page.ticked != set(ticked):
        raise Unproven(BEGUN)
    return page


def answer_questions(channel: Channel, questions: Sequence[Question], picks: Sequence[Pick]) -> None:
    for question, pick in zip(questions, picks, strict=True):
        page = channel.wait_for(partial(asking, question))
        labels = [option.label for option in question.options]
        ticked: list[int] = []
        for label in pick.labels:
            item = page.menu.items[labels.index(label)]  # `asking` has matched each label to its item
            channel.press(item.key, page.rows)
            if question.multiple:
                ticked.append(item.number)
                page = channel.wait_for(partial(asking, question, ticked=ticked))
        if pick.text:
            page = _write(channel, question, page, pick.text)
        if question.multiple:
            channel.press(TAB, page.rows)
            if pick.text or len(questions) == 1:  # there Tab only goes to the button
                channel.press(ENTER, channel.wait_for(_at_button))
        elif pick.text:
            channel.press(ENTER, page.rows)
    if len(questions) > 1:
        review = channel.wait_for(_review)
        channel.press(review.menu.item(_SUBMIT).key, review.rows)


def _write(channel: Channel, question: Question, page: Page, text: str) -> Page:
    field = page.menu.items[-1]
    if question.multiple:  # where a digit would only tick the field
        for number in range(page.menu.selected.number + 1, field.number + 1):
            channel.press(DOWN, page.rows)
            page = channel.wait_for(partial(_selecting, number))
    else:
        channel.press(field.key, page.rows)
    page = channel.wait_for(partial(asking, question, typed=""))
    channel.paste(text, page.rows)
    return channel.wait_for(partial(asking, question, typed=text))


def _selecting(number: int, screen: Screen) -> Page:
    page = page_on(screen, typing=True)
    if page.menu.selected.number != number:
        raise Unproven(UNKNOWN_SCREEN)
    return page


def _at_button(screen: Screen) -> list[str]:
    if rows := [row for row in screen.rows if re.fullmatch(r" +❯ +(?:Next|Submit)", row)]:
        return rows
    raise Unproven(UNKNOWN_SCREEN)


def _review(screen: Screen) -> Page:
    page = page_on(screen)
    page.menu.item(_SUBMIT)
    return page

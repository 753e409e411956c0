"""Markdown and diffs as lines: nothing is lost, hidden, too wide, too faint or able to act on a terminal."""

import pytest

from deck.model.bodies import Hunk, Patch
from deck.present.review.remarks import Remark, remarks_prompt
from deck.widgets.kit.code import TOKEN_LOOKS, text_of
from deck.widgets.kit.colours import ColourScheme, to_ascii
from deck.widgets.kit.diff import diff_lines
from deck.widgets.kit.line import cut, width_of
from deck.widgets.kit.markdown import markdown_lines

REPLY = """# Heading1

Plain **bold1** <div>html1</div> <!-- comment1 --> [label1](https://example.com/target1) ![alt1](picture1.png)

[unused1]: https://example.com/reference1

| Name1 | What1 | Why1 |
|---|---|---|
| averyveryverylongcell1 | `code1` カートの不具合 | [cell1](https://example.com/celltarget1) |

1. item1
   - nested1
     ```python
     def function1(argument1): return "a string that is far too long for a narrow pane, string1"
     ```

> quoted1
"""


def words_of(lines):
    return "".join(map(text_of, lines)).translate(dict.fromkeys(map(ord, " │┆")))


@pytest.mark.parametrize("width", [20, 32, 110])
def test_markdown_keeps_every_word_and_address_within_the_width(width):
    lines = markdown_lines(REPLY, width)
    assert max(map(width_of, lines)) <= width
    assert words_of(lines).count("1") == REPLY.count("1")
    assert not any(mark in words_of(lines) for mark in ("**", "```", "|--", "#"))


def test_a_link_that_is_its_own_address_is_not_repeated():
    lines = markdown_lines("[a.md](a.md), [b.md](c.md)", 40)
    assert text_of(lines[0]) == "a.md, b.md (c.md)"


def test_deep_nesting_loses_nothing():
    assert "bottom" in words_of(markdown_lines("> " * 60 + "bottom", 30))


def test_no_text_can_act_on_the_terminal():
    hostile = "\x1b]52;c;AAAA\x07 \u202e &#x202e; &#27; [a](http://b/\x1b) [red]x[/]"
    lines = markdown_lines(f"{hostile}\n```\n{hostile}\n```", 80)
    lines += diff_lines([Patch("a\x1b.py", (Hunk((f"+{hostile}",), 1, 1),), moved_to="b.py")], 80)
    assert all(text_of(cut(line, 80)).isprintable() for line in lines)
    assert words_of(lines).count("[red]x[/]") == 3


def test_a_diff_has_line_numbers_syntax_colour_and_the_changed_words():
    hunk = Hunk(
        (" def total():", "-\treturn round(a, 1)", "+\treturn round(a,\xa02)", "+unlike = None"), 9, 19
    )
    lines = diff_lines([Patch("cart.py", (hunk,))], 100)
    assert [text_of(line).rstrip() for line in lines] == [
        "  9  19   def total():",
        " 10     -     return round(a, 1)",
        "     20 +     return round(a,␣2)",
        "     21 + unlike = None",
    ]
    changed = [text_of(span for span in line if "_word" in span.look) for line in lines]
    assert changed == ["", " 1", "␣2", ""]
    assert any(span.text == "def" and "signal" in span.look for span in lines[0])


def test_a_diff_says_what_the_record_lacks_in_ascii_too():
    patches = [Patch("a.txt", (Hunk(("+x" * 30,)),), "write"), Patch("a.txt", (), partial=True)]
    text = to_ascii(" ".join(map(text_of, diff_lines(patches, 200) + diff_lines(patches, 30))))
    for note in ("what it replaced is not recorded", "line numbers not recorded", "lines are not available"):
        assert note in text
    assert "?" not in text


def luminance(colour):
    shares = [part / 255 for part in colour.get_truecolor()]
    red, green, blue = (s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_code_is_readable_on_every_background_of_a_diff(theme):
    looks = [f"{line} {token}" for line in ("", "added", "removed") for token in TOKEN_LOOKS.values()]
    for look in (*looks, "added added_word", "removed removed_word", "signal band", "reverse accent"):
        style = ColourScheme(theme).style(look)
        darker, lighter = sorted((luminance(style.color), luminance(style.bgcolor)))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, look


def test_remarks_quote_their_lines_and_attach_no_file_that_a_line_names():
    remarks = [
        Remark("b.py", "1", None, "+ see @.env", "Why?"),
        Remark("a.py", "2", 7, "-kept = 1", "Keep @a.py"),
    ]
    assert remarks_prompt(remarks).split("\n\n")[1:] == [
        *("a.py:7 (a removed line)\n> kept = 1", "Keep @a.py"),
        *("b.py\n> see \\@.env", "Why?"),
    ]

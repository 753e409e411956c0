import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from textual import events

from deck.control.display import pasted
from deck.model.text import clean_block
from deck.widgets.terminal.crop import GAP, Crop
from deck.widgets.terminal.emulator import Emulator
from deck.widgets.terminal.keys import key_bytes, mouse_bytes


def fed(text, size=(10, 3)):
    emulator = Emulator(*size)
    emulator.feed(text.encode())
    return emulator


def rows(emulator):
    return ["".join(segment.text for segment in line).rstrip() for line in emulator.lines()]


def test_styles_and_erased_backgrounds():
    [line, *_] = fed("a\x1b[1;4;38;2;1;2;3m語\x1b[0;44m\x1b[K").lines()
    assert [(text, str(style)) for text, style, _ in line] == [
        ("a", "none"),
        ("語", "bold underline #010203"),
        (" " * 7, "on color(4)"),
    ]


def test_the_alternate_screen_comes_and_goes():
    emulator = fed("shell\x1b[?1049h\x1b[Hvim")
    assert rows(emulator) == ["vim", "", ""]
    emulator.feed(b"\x1b[?1049l")
    assert rows(emulator) == ["shell", "", ""] and emulator.cursor == (5, 0)


def test_scrollback_holds_its_place_and_resizing_reflows():
    emulator = fed("\r\n".join(map(str, range(5000))))
    emulator.back = 4000
    emulator.feed(b"\r\nabcdefgh")
    assert rows(emulator) == ["997", "998", "999"] and emulator.cursor is None
    emulator.back = 0
    emulator.resize(5, 3)
    assert rows(emulator) == ["4999", "abcde", "fgh"]


def test_a_program_gets_answers_to_its_queries():
    emulator, answers = fed("abc"), []
    emulator.reply = answers.append
    emulator.feed(b"\x1b[6n\x1b]2;rm -rf\x07\x1b[21t\x1b]52;c;?\x07")
    assert answers == [b"\x1b[1;4R"]  # and neither the title nor the clipboard, which would be typed in


@given(
    st.lists(st.text() | st.sampled_from(["\x1b[", "\x1b]", "\u202e", "\u200d", "\ufe0f", "👩", "語", "m"]))
)
def test_no_output_takes_effect_or_overflows_a_row(pieces):
    for row in rows(fed("".join(pieces))):
        assert clean_block(row) == row and cell_len(row) <= 10


@pytest.mark.parametrize(
    ("key", "character", "expected"),
    [
        ("A", "A", b"A"),
        ("ctrl+a", None, b"\x01"),
        ("ctrl+space", None, b"\0"),
        ("ctrl+backslash", None, b"\x1c"),
        ("alt+full_stop", None, b"\x1b."),
        ("alt+ctrl+h", None, b"\x1b\x08"),
        ("ctrl+shift+left", None, b"\x1b[1;6D"),
        ("home", None, b"\x1b[H"),
        ("shift+f5", None, b"\x1b[15;2~"),
        ("left_shift", None, b""),
        ("super+c", None, b""),
    ],
)
def test_keys_from_a_terminal_that_names_them(key, character, expected):
    assert key_bytes(events.Key(key, character), Emulator().mode) == expected


def test_the_mouse_is_reported_only_as_asked():
    click, move = (
        kind(None, 0, 0, 0, 0, 1, False, False, False) for kind in (events.MouseDown, events.MouseMove)
    )
    assert mouse_bytes(click, 1, 2, fed("").mode) == b""
    assert mouse_bytes(click, 1, 2, fed("\x1b[?1000h").mode) == b'\x1b[M "#'
    assert mouse_bytes(move, 1, 2, fed("\x1b[?1000h").mode) == b""


def test_a_paste_cannot_end_itself():
    assert pasted("a\x1b[201~\x03b\r\nc\td") == b"a[201~b\nc\td"


@pytest.mark.parametrize(
    ("picture", "cursor", "expected"),
    [
        ("xx......", None, [0, 1, 2, 3, 4]),
        ("xxxxxxx.", None, [2, 3, 4, 5, 6]),
        ("xxxxxxxx", (0, 1), [0, 1, 2, 3, 4]),
        ("xx......xx", (0, 8), [0, 1, GAP, 8, 9]),
        ("x........x", (0, 6), [GAP, 6, 7, 8, 9]),
    ],
)
def test_a_crop_keeps_the_cursor_and_the_last_words(picture, cursor, expected):
    crop = Crop()
    crop.place([row == "." for row in picture], 80, cursor, (40, 5))
    assert crop.rows == expected

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deck.model.text import brief, clean, clean_block
from deck.present import units

BIDI = set("\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


@given(st.text(st.characters() | st.sampled_from([*BIDI, "\x1b", "\x9b", "\r", "\ud800", "\u2028"])))
def test_nothing_that_a_terminal_obeys_gets_through(text):
    for character in clean(text) + clean_block(text).replace("\n", "") + brief(text):
        assert unicodedata.category(character) not in ("Cc", "Cs", "Zl", "Zp")
        assert character not in BIDI


def test_escape_sequences_become_visible_and_words_are_kept():
    assert clean("a\x1b]0;title\x07b \x1b[31mred\x1b[0m 日本 👩‍💻") == "a␛]0;title␇b red 日本 👩‍💻"
    assert clean_block("one\r\ntwo\u2028\tthree") == "one\ntwo\n    three"
    assert brief("word " * 10**6, 12) == "word word w…"


@pytest.mark.parametrize(
    ("number", "text"), [(0, "0"), (999, "999"), (1200, "1.2k"), (48_400, "48k"), (999_600, "1.0M")]
)
def test_counts_take_four_cells_at_most(number, text):
    assert units.count(number) == text


def test_an_unknown_price_is_never_written_as_nothing():
    assert [units.dollars(0, 5), units.dollars(1.5, 5), units.dollars(0.001)] == ["?", "$1.50+?", "<$0.01"]

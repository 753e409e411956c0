"""Text has the contrast that WCAG asks for, on every background that it may be drawn on."""

import pytest

from deck.widgets.kit.colours import _LOOKS, ColourScheme

NOT_TEXT = {"rule"}


def luminance(colour):
    parts = colour.get_truecolor().normalized
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(style):
    darker, lighter = sorted(map(luminance, (style.color, style.bgcolor)))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize(
    "background", ["", "band", "selected", "added", "removed", "added_word", "removed_word"]
)
@pytest.mark.parametrize("theme", ["dark", "light"])
def test_every_look_is_readable(theme, background):
    scheme = ColourScheme(theme)
    styles = {look: scheme.style(f"{look} {background}") for look in _LOOKS.keys() - NOT_TEXT}
    assert {look: contrast(style) for look, style in styles.items() if contrast(style) < 4.5} == {}
    assert not [look for look, style in styles.items() if style.dim]

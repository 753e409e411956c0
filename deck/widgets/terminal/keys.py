"""Turns Textual's keys and mouse events back into the bytes that a program expects."""

import string
from collections.abc import Callable

from textual import events
from textual.keys import key_to_character

from deck.widgets.textual_private import key_name

Mode = Callable[[int], bool]

APPLICATION_CURSOR, MOUSE_CLICKS, MOUSE_DRAGS, MOUSE_MOVES, MOUSE_SGR = 1, 1000, 1002, 1003, 1006
WHEEL_UP, WHEEL_DOWN, NO_BUTTON, MOVED = 64, 65, 3, 32

_MODIFIERS = {"shift": 1, "alt": 2, "ctrl": 4}
_CURSOR = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_FUNCTIONS = {"f1": "P", "f2": "Q", "f3": "R", "f4": "S"}
_NUMBERED = {"insert": 2, "delete": 3, "pageup": 5, "pagedown": 6} | {
    f"f{key}": code
    for key, code in enumerate((15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34), 5)
}
_NUMBERED_IN_TMUX = {**_NUMBERED, "home": 1, "end": 4}
_PLAIN = {"enter": "\r", "tab": "\t", "backspace": "\x7f", "escape": "\x1b", "space": " "}
_NAMES = {key_name(character): character for character in string.punctuation}
_WITH_CONTROL = {" ": "\0", "/": "\x1f", "-": "\x1f", "?": "\x7f", "\x7f": "\b"} | dict(
    zip("2345678", "\0\x1b\x1c\x1d\x1e\x1f\x7f", strict=True)
)


def key_bytes(event: events.Key, mode: Mode, *, as_tmux: bool = False) -> bytes:
    """Empty for a key that means nothing to a terminal, such as shift alone."""
    if "as_typed" in vars(event):
        return str(vars(event)["as_typed"]).encode()
    if event.is_printable and event.character and not event.key.startswith(("alt+", "ctrl+")):
        return event.character.encode()
    *held, name = event.key.split("+")
    if not set(held) <= _MODIFIERS.keys():
        return b""
    modifier = 1 + sum(map(_MODIFIERS.__getitem__, held))
    suffix = f";{modifier}" if held else ""
    numbered = _NUMBERED_IN_TMUX if as_tmux and not held else _NUMBERED
    if name in numbered:
        return f"\x1b[{numbered[name]}{suffix}~".encode()
    if final := _CURSOR.get(name) or _FUNCTIONS.get(name):
        introducer = "O" if name in _FUNCTIONS or mode(APPLICATION_CURSOR) else "["
        return (f"\x1b[1{suffix}{final}" if held else f"\x1b{introducer}{final}").encode()
    if name == "tab" and "shift" in held:
        return b"\x1b[Z"
    text = _PLAIN.get(name) or key_to_character(name) or _NAMES.get(name, "")
    text = text.upper() if "shift" in held else text
    if "ctrl" in held:
        text = chr(ord(text) & 0x1F) if "@" <= text <= "~" else _WITH_CONTROL.get(text, text)
    # Engines take alt+enter for a new line, which is what shift+enter is meant as.
    meta = "alt" in held or (name == "enter" and "shift" in held)
    return (("\x1b" if meta else "") + text).encode() if text else b""


def wants_mouse(mode: Mode) -> bool:
    return any(map(mode, (MOUSE_CLICKS, MOUSE_DRAGS, MOUSE_MOVES)))


def mouse_bytes(event: events.MouseEvent, x: int, y: int, mode: Mode) -> bytes:
    """Empty if the program has not asked for such an event. `x` and `y` count from 0."""
    wheels = {events.MouseScrollUp: WHEEL_UP, events.MouseScrollDown: WHEEL_DOWN}
    button = next((code for kind, code in wheels.items() if isinstance(event, kind)), (event.button - 1) % 4)
    if isinstance(event, events.MouseMove):
        if not (mode(MOUSE_MOVES) or (mode(MOUSE_DRAGS) and button != NO_BUTTON)):
            return b""
        button += MOVED
    if not wants_mouse(mode):
        return b""
    held = sum(bit for bit, is_held in ((4, event.shift), (8, event.meta), (16, event.ctrl)) if is_held)
    released = isinstance(event, events.MouseUp)
    if mode(MOUSE_SGR):
        return f"\x1b[<{button + held};{x + 1};{y + 1}{'m' if released else 'M'}".encode()
    code = (NO_BUTTON if released else button) + held
    return b"\x1b[M" + bytes([32 + code, 33 + x, 33 + y]) if max(x, y) < 223 else b""

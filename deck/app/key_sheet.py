"""Writes docs/keys.md."""

from deck.app.actions import ACTIONS
from deck.app.keymap import Keymap
from deck.config.file import Config

_INTRODUCTION = """# Keys

Made from `deck/app/actions.py`. To change a key, name its action in the [config](config.md).
"""


def key_sheet() -> str:
    keymap, lines = Keymap(Config()), [_INTRODUCTION]
    for title, actions in ACTIONS.items():
        lines += [f"## {title}", "", "| Keys | Does | Action |", "|---|---|---|"]
        for action in actions:
            keys = " ".join(f"`{key}`" for key in keymap.keys_for(action.name))
            lines.append(f"| {keys} | {action.help} | `{action.name}` |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(key_sheet(), end="")

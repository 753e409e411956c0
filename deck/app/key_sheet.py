"""Writes docs/keys.md."""

from deck.config.file import Config
from deck.widgets.actions import GROUPS, LOOP
from deck.widgets.keymap import Keymap

_INTRODUCTION = """# Keys

Made from `deck/widgets/actions.py`. To change a key, name its action in the [config](config.md).
"""


def key_sheet() -> str:
    keymap, lines = Keymap(Config()), [_INTRODUCTION]
    lines += ["## The loop", "", "| Step | Keys |", "|---|---|"]
    for step, hints in LOOP.items():
        keys = ", ".join(f"`{keymap.key_for(action)}` {label}" for action, label in hints)
        lines.append(f"| {step} | {keys} |")
    lines.append("")
    for title, actions in GROUPS.items():
        lines += [f"## {title}", "", "| Keys | Does | Action |", "|---|---|---|"]
        for action in actions:
            keys = " ".join(f"`{key}`" for key in keymap.keys_for(action.name))
            lines.append(f"| {keys} | {action.help} | `{action.name}` |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(key_sheet(), end="")

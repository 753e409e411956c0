"""The actions' keys, with the user's own bindings laid over them."""

from textual.keys import Keys

from deck.app.actions import ACTIONS
from deck.config.file import Config, suggest
from deck.config.sections.keys import Section

_SHOWN = {
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "escape": "esc",
    "ctrl+right_square_bracket": "ctrl+]",
}
_NAMED = {key.value for key in Keys} | {"space"}


class Keymap:
    def __init__(self, config: Config) -> None:
        self.actions = {action.name: action for group in ACTIONS.values() for action in group}
        self._keys = {name: action.keys.split() for name, action in self.actions.items()}
        chosen: dict[str, str] = {}
        for name, keys in config.get(Section).bind.items():
            if name not in self._keys:
                raise config.error(f"keys.bind.{name}", f"no such action. {suggest(name, self._keys)}")
            self._keys[name] = keys.split() if isinstance(keys, str) else keys
            for key in self._keys[name]:
                if len(key) != 1 and key not in _NAMED and not key.startswith("alt+"):
                    raise config.error(f"keys.bind.{name}", f"no such key as {key!r}. {suggest(key, _NAMED)}")
                if chosen.setdefault(key, name) != name:
                    raise config.error(f"keys.bind.{name}", f"{key!r} is also bound to {chosen[key]}")
        self._keys = {
            name: [k for k in keys if chosen.get(k, name) == name] for name, keys in self._keys.items()
        }
        self._by_key = {key: name for name, keys in self._keys.items() for key in keys}

    def action_for(self, key: str, character: str | None) -> str | None:
        return self._by_key.get(key) or (
            None if key.startswith("alt+") else self._by_key.get(character or "")
        )

    def keys_for(self, action: str) -> list[str]:
        return [_SHOWN.get(key, key) for key in self._keys.get(action, ())]

    def key_for(self, action: str) -> str:
        return next(iter(self.keys_for(action)), "")

    def sheet(self) -> dict[str, list[tuple[str, str]]]:
        return {
            title: [(" ".join(self.keys_for(a.name)), a.help) for a in group]
            for title, group in ACTIONS.items()
        }

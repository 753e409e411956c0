"""The actions' keys, with the user's own bindings laid over them."""

from textual import events
from textual.keys import Keys

from deck.config.file import Config, suggest
from deck.config.sections.keys import Section
from deck.widgets.actions import ACTIONS, textual_keys
from deck.widgets.textual_private import key_name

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
        self._keys = {name: action.keys.split() for name, action in ACTIONS.items()}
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
        self._bound = {textual_keys([key]): name for name, keys in self._keys.items() for key in keys}

    @property
    def overrides(self) -> dict[str, str]:
        """For `App.set_keymap`, which cannot unbind: an action with no key gets one that no keyboard has."""
        return {
            name: textual_keys(keys) or f"unbound_{name}"
            for name, keys in self._keys.items()
            if keys != ACTIONS[name].keys.split()
        }

    def name_of(self, event: events.Key) -> str:
        """Some terminals name the key that was struck, such as shift+slash. Bindings name its character."""
        if event.key in self._bound or event.key.startswith(("alt+", "ctrl+")):
            return event.key
        return key_name(event.character) if event.character and event.is_printable else event.key

    def action_for(self, key: str) -> str | None:
        return self._bound.get(key)

    def bound_to(self, action: str) -> list[str]:
        """By Textual's names."""
        return [key for key, name in self._bound.items() if name == action]

    def keys_for(self, action: str) -> list[str]:
        return [_SHOWN.get(key, key) for key in self._keys.get(action, ())]

    def key_for(self, action: str) -> str:
        return next(iter(self.keys_for(action)), "")

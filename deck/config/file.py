"""Reads the config file. Each table is checked against the `Section` of its module in `sections`."""

import os
import re
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec

from deck.config.paths import config_file
from deck.model.problems import UserError

SIZE_LIMIT = 1 << 20

_TYPES = {
    "int": "a whole number", "float": "a number", "str": "text", "bool": "true or false",
    "array": "a list in [brackets]", "object": "a table",
}  # fmt: skip

_SECTIONS = "deck.config.sections"
# tomllib takes quadratic time over the parts of a dotted key.
_DEEP_KEY = r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){100}"""

S = TypeVar("S", bound=msgspec.Struct)


class ConfigError(UserError):
    """Names the file, the key and the likely fix."""


class Table(msgspec.Struct, forbid_unknown_fields=True):
    """The base of sections and of the tables within them."""


class Config:
    def __init__(self, tables: Mapping[str, Any] | None = None, path: Path | None = None) -> None:
        self.path = path or config_file()
        checked = [self._check(name, table) for name, table in (tables or {}).items()]
        self._sections = {type(section): section for section in checked}
        self._tables = set(tables or ())

    @classmethod
    def load(cls) -> "Config":
        path = config_file()
        try:
            with path.open("rb") as file:
                content = file.read(SIZE_LIMIT + 1)
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except OSError as error:
            raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
        if len(content) > SIZE_LIMIT:
            raise ConfigError(f"{path}: larger than the limit of 1 MiB")
        try:
            text = content.decode("utf-8-sig")
            if re.search(_DEEP_KEY, text):
                raise ConfigError(f"{path}: a dotted key has more parts than the limit of 100")
            return cls(msgspec.toml.decode(text), path)
        except UnicodeDecodeError:
            raise ConfigError(f"{path}: not UTF-8 text. Save it again as UTF-8") from None
        except msgspec.DecodeError as error:
            raise ConfigError(f"{path}: not valid TOML: {error}") from None
        except ValueError:
            raise ConfigError(f"{path}: a number in it has too many digits") from None
        except RecursionError:
            raise ConfigError(f"{path}: nested too deeply") from None

    def get(self, section: type[S]) -> S:
        """The section as written, or its defaults."""
        return cast(S, self._sections[section] if section in self._sections else section())

    def has_table(self, name: str) -> bool:
        return name in self._tables

    def error(self, key: str, message: str) -> ConfigError:
        return ConfigError(f"{self.path}: {key[:200]}: {message}")

    def _check(self, name: str, table: object) -> msgspec.Struct:
        if name not in (names := modules_in(import_module(_SECTIONS).__path__[0])):
            raise self.error(name, f"no such table. {suggest(name, names)}")
        section = import_module(f"{_SECTIONS}.{name}").Section
        try:
            return cast(msgspec.Struct, msgspec.convert(table, section))
        except msgspec.ValidationError as error:
            message, _, where = str(error).partition(" - at `$")
            key = name + where.rstrip("`")
            if unknown := re.search(r"unknown field `(.*)`", message):
                advice = suggest(unknown[1], _keys_at(section, where))
                raise self.error(f"{key}.{unknown[1]}", f"no such key. {advice}") from None
            if chosen := re.match(r"Invalid enum value '(.*)'", message):
                advice = suggest(chosen[1], _choices_at(section, where))
                raise self.error(key, f"{chosen[1]!r} is not a choice. {advice}") from None
            raise self.error(key, _in_words(message)) from None


def modules_in(folder: str) -> list[str]:
    return sorted(name[:-3] for name in os.listdir(folder) if name.endswith(".py") and name[0] != "_")


def suggest(word: str, choices: Iterable[str]) -> str:
    from difflib import get_close_matches

    known = sorted(choices)
    close = get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}"


def _in_words(message: str) -> str:
    """msgspec speaks of Python's types, and the user wrote TOML."""
    worded = re.sub(r"`(\w+)(?: \| null)?`", lambda found: _TYPES.get(found[1], found[0]), message)
    advice = (
        ". Write it without quotes" if re.match(r"Expected `(int|float|bool).*got `str`", message) else ""
    )
    return worded[0].lower() + worded[1:] + advice


def _choices_at(section: type[msgspec.Struct], where: str) -> list[str]:
    return [str(value) for part in _types_at(section, where) for value in getattr(part, "values", ())]


def _keys_at(section: type[msgspec.Struct], where: str) -> list[str]:
    return list(_fields_in(_types_at(section, where)))


def _types_at(section: type[msgspec.Struct], where: str) -> list[Any]:
    """What may stand at msgspec's path `where`, with lists, maps and unions opened."""
    from msgspec import inspect

    def opened(info: Any) -> list[Any]:
        inner = [getattr(info, part) for part in ("value_type", "item_type", "type") if hasattr(info, part)]
        return [info, *(part for each in [*inner, *getattr(info, "types", ())] for part in opened(each))]

    types = opened(inspect.type_info(section))
    for key in re.findall(r"\.(\w+)", where):
        types = opened(_fields_in(types).get(key))
    return types


def _fields_in(types: list[Any]) -> dict[str, Any]:
    return {field.encode_name: field.type for part in types for field in getattr(part, "fields", ())}

"""Adds hosts to the config file, and takes them out, leaving all else as the user wrote it."""

import codecs
from collections.abc import Callable
from typing import Any

import msgspec
import tomlkit

from deck.config.file import Config, ConfigError
from deck.config.paths import config_file, make_private, write_atomically


def add_host(name: str, *, system_ssh: bool, strict: bool = False) -> None:
    def add(table: Any) -> None:
        _include(table, "names", name, True)
        _include(table, "system_ssh", name, system_ssh)
        _include(table, "strict_host_keys", name, strict)

    _edit(add)


def remove_host(name: str) -> None:
    def remove(table: Any) -> None:
        for key in ("names", "system_ssh", "strict_host_keys"):
            _include(table, key, name, False)
        table.get("deck_paths", {}).pop(name, None)

    _edit(remove)


def _include(table: Any, key: str, name: str, wanted: bool) -> None:
    if wanted and key not in table:
        table[key] = [name]
    elif wanted and name not in table[key]:
        table[key].append(name)
    while not wanted and name in table.get(key, ()):
        table[key].remove(name)


def _edit(change: Callable[[Any], None]) -> None:
    Config.load()  # its errors say more than tomlkit's
    path = config_file().resolve()  # a link into the user's dotfiles stays a link
    try:
        before = path.read_bytes() if path.exists() else b""
        mark = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
        text = before.decode("utf-8-sig")
        document, expected = tomlkit.parse(text.replace("\r\n", "\n")), msgspec.toml.decode(text)
        for tables in (document, expected):
            if "hosts" not in tables:
                tables["hosts"] = {}
            change(tables["hosts"])
        edited = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n")
        if msgspec.toml.decode(edited) != expected:
            raise ConfigError(f"{path}: deck cannot edit [hosts] as it is laid out. Please do it by hand")
        if not path.parent.exists():
            make_private(path.parent)
        mode = path.stat().st_mode if path.exists() else 0o600
        write_atomically(path, mark + edited.encode(), mode=mode, sync=True)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be written: {error.strerror}") from None

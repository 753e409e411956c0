"""Saves the usage windows that Claude Code gives its status-line command, and records nowhere else.

It runs after every reply, as `python -m`, so it imports little.
"""

import json
import os
import shlex
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from deck.config.interpreter import module_command
from deck.config.paths import data_folder, machine_key, make_private, write_atomically

VERSION = 1
INPUT_LIMIT = 1 << 20
KEPT_FOR = 8 * 86_400.0  # by then every window in a file has reset

_MODULE = "deck.sources.claude.status_line"
_BEFORE_OWN = "printf '%s\\n' \"$deck_input\" | eval "


def folder() -> Path:
    return data_folder() / f"status-line-{VERSION}-{machine_key()}"


def save(told: dict[str, Any]) -> None:
    """Claude Code repeats its last figures, so they are saved again only after another request."""
    facts = {
        "folder": os.path.realpath(told["transcript_path"].rpartition("/projects/")[0]),
        "rate_limits": told["rate_limits"],
        "request_ms": told.get("cost", {}).get("total_api_duration_ms"),
    }
    path = folder() / f"{crc32(told['session_id'].encode()):08x}.json"
    with suppress(OSError, ValueError):
        if facts.items() <= json.loads(path.read_bytes()).items():
            return
    make_private(path.parent.parent)
    make_private(path.parent)
    if not path.exists():
        _remove_old_files(path.parent)
    write_atomically(path, json.dumps({"t": time.time(), **facts}).encode())


def _remove_old_files(place: Path) -> None:
    for path in place.iterdir():
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - KEPT_FOR:
                path.unlink()


def plain_line(windows: dict[str, Any]) -> str:
    """For a user who has no status line of their own."""
    named = (("5h", windows.get("five_hour")), ("week", windows.get("seven_day")))
    current = ((name, one) for name, one in named if one and one["resets_at"] > time.time())
    return "  ".join(f"{name} {int(one['used_percentage'])}%" for name, one in current)


def settings(path: str) -> dict[str, Any]:
    """The `statusLine` of this settings file, with deck put in front of the user's own command."""
    try:
        own = dict(json.loads(Path(path).read_bytes()).get("statusLine") or {})
    except FileNotFoundError:
        own = {}
    command = own.get("command", "")
    if _MODULE in command:  # it is installed already, perhaps with another Python
        command = "".join(shlex.split(command.partition(_BEFORE_OWN)[2]))
    deck = module_command(_MODULE)
    if command:
        # deck runs beside the user's command, which neither waits for it nor fails with it.
        beside = f"printf '%s\\n' \"$deck_input\" | {deck} >/dev/null 2>&1 &"
        line = f"deck_input=$(cat); {beside} {_BEFORE_OWN}{shlex.quote(command)}"
    else:
        line = deck
    return {"statusLine": {**own, "type": "command", "command": line}}


def main() -> None:
    # A status line has nowhere to report a fault, and without a subscription it is told no limits.
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        told = json.loads(sys.stdin.buffer.read(INPUT_LIMIT))
        if told["rate_limits"]:
            save(told)
            print(plain_line(told["rate_limits"]))


if __name__ == "__main__":
    main()

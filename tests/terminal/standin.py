"""Stands in for Claude Code's screen: keeps every byte typed, and draws an input box that holds the text.

Usage: standin.py KEYS_FILE. While KEYS_FILE.dialog exists, SIGUSR1 or any key draws a prompt instead.
KEYS_FILE.trap turns into that file when a paste arrives.
"""

import os
import re
import signal
import sys
import tty

path, text = sys.argv[1], b""
RULE = "─" * 60


def draw(*_):
    if os.path.exists(f"{path}.dialog"):
        screen = f"{RULE}\r\n Do you want to proceed?\r\n ❯ 1. Yes\r\n   2. No"
    else:
        typed = text.decode(errors="replace")
        breaks = typed.count("\r") + typed.count("\n")
        shown = f"[Pasted text #1 +{breaks} lines]" if breaks > 2 else typed
        screen = f"ready\r\n{RULE}\r\n\r\n{RULE}\x1b[3H❯ {shown}"
    os.write(1, f"\x1b[H\x1b[J{screen}".encode())


tty.setraw(0)
signal.signal(signal.SIGUSR1, draw)
with open(path, "ab", buffering=0) as file:
    os.write(1, b"\x1b[?2004h")
    draw()
    while keys := os.read(0, 65536):
        file.write(keys)
        if b"\x1b[200~" in keys and os.path.exists(f"{path}.trap"):
            os.rename(f"{path}.trap", f"{path}.dialog")
        text = b"" if keys.endswith(b"\r") else text + re.sub(rb"\x1b(\[20[01]~)?", b"", keys)
        draw()

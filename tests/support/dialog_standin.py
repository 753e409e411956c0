"""Stands in for Claude Code at its prompts. It asks for one command after another, and records each answer.

Usage: dialog_standin.py TRANSCRIPT LAG COMMAND... Like the engine, it gives a key to whichever prompt is
next, which it draws LAG seconds later. Each key and its time go to TRANSCRIPT.keys.
"""

import json
import os
import sys
import time
import tty
from datetime import UTC, datetime

path, lag, *commands = sys.argv[1:]
AUTO = "Yes, and switch to auto mode"


def record(kind, block, **fields):
    now = datetime.now(UTC).isoformat()
    line = {"type": kind, "sessionId": "root", "timestamp": now, "message": {"content": [block]}, **fields}
    with open(path, "a") as file:
        file.write(json.dumps(line) + "\n")


def draw(command, labels):
    menu = [f" {'❯' if number == 1 else ' '} {number}. {label}" for number, label in enumerate(labels, 1)]
    rows = ["─" * 60, " Bash command", "╌" * 60, f" {command}", "╌" * 60, " Do you want to proceed?", *menu]
    screen = "\r\n".join([*rows, "", " esc to cancel"])
    os.write(1, f"\x1b[?25l\x1b[H\x1b[J{screen}\x1b[7;2H".encode())


def chosen(labels):
    while True:
        key = os.read(0, 1).decode()
        with open(f"{path}.keys", "a") as file:
            file.write(f"{key} {time.time()}\n")
        if key.isdecimal() and 0 < int(key) <= len(labels):
            return labels[int(key) - 1]


tty.setraw(0)
for place, command in enumerate(commands):
    call = f"toolu_{place:020}"
    labels = ["Yes", AUTO, "No"] if place % 2 else ["Yes", "Yes, and don’t ask again for: make *", AUTO, "No"]
    record("assistant", {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}})
    time.sleep(float(lag))
    draw(command, labels)
    label = chosen(labels)
    decision = {"decision": "reject" if label == "No" else "accept"}
    result = {"type": "tool_result", "tool_use_id": call, "content": f"{command}: {label}"}
    record("user", result, permissionDecision=decision)
    record("api-request-blob", result)
os.write(1, b"\x1b[H\x1b[Jfinished")
time.sleep(3600)

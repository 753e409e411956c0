"""Runs the user's `on_alert` command. The alert reaches it as data, and no shell is involved."""

import json
import os
import subprocess
from collections.abc import Sequence

from deck.analysis.guards.alert_sets import AlertSet
from deck.analysis.guards.alerts import Alert
from deck.model.agent import Agent
from deck.model.problems import UserError
from deck.model.text import brief, clean
from deck.present.json_version import SCHEMA
from deck.present.redact import redact_json

TIMEOUT = 60.0
REMEMBERED = 90 * 86_400.0


def announce(command: Sequence[str], alerts: Sequence[tuple[Alert, Agent]]) -> None:
    """Once for each alert, however many decks see it. Blocks; raises UserError if a run failed."""
    announced, failures = AlertSet("announced"), list[str]()
    announced.forget_older_than(REMEMBERED)
    for alert, agent in alerts:
        if announced.add(alert.id) and (failure := _run(command, alert, agent)):
            failures.append(failure)
    if failures:
        raise UserError(f"guards.on_alert: {command[0]} {failures[0]}")


def _run(command: Sequence[str], alert: Alert, agent: Agent) -> str:
    about = {"label": agent.label, "project": agent.project, "host": agent.host}
    fields = redact_json({**alert.as_json(), **about})
    variables = {f"DECK_ALERT_{name.upper()}": clean(str(value)) for name, value in fields.items() if value}
    try:
        done = subprocess.run(
            [os.path.expanduser(command[0]), *command[1:]], env={**os.environ, **variables},
            input=json.dumps({"schema": SCHEMA, **fields}).encode() + b"\n", timeout=TIMEOUT,
            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True,
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        return f"took longer than {TIMEOUT:.0f}s"
    except (OSError, ValueError) as error:
        return f"cannot be run: {getattr(error, 'strerror', error)}"
    said = brief(done.stderr.decode(errors="replace"))
    if not done.returncode:
        return ""
    return f"exited with {done.returncode}: {said}" if said else f"exited with {done.returncode}"

"""Runs the user's `on_alert` command. The alert reaches it as data, and no shell is involved."""

import json
from collections.abc import Sequence

from deck.analysis.guards.alert_sets import AlertSet
from deck.analysis.guards.alerts import Alert
from deck.analysis.user_command import run_command
from deck.model.agent import Agent
from deck.model.problems import UserError
from deck.model.text import clean
from deck.present.json_version import SCHEMA
from deck.present.redact import redact_json

TIMEOUT = 60.0
REMEMBERED = 90 * 86_400.0


def announce(command: Sequence[str], alerts: Sequence[tuple[Alert, Agent]]) -> None:
    """Once for each alert, however many decks see it. Blocks; raises UserError if a run failed."""
    announced, failures = AlertSet("announced"), list[UserError]()
    for alert, agent in alerts:
        if announced.add(alert.id):
            try:
                _run(command, alert, agent)
            except UserError as error:
                failures.append(error)
    announced.forget_older_than(REMEMBERED, keep={alert.id for alert, _ in alerts})
    if failures:
        raise failures[0]


def _run(command: Sequence[str], alert: Alert, agent: Agent) -> None:
    about = {"label": agent.label, "project": agent.project, "host": agent.host}
    fields = redact_json({**alert.as_json(), **about})
    variables = {f"DECK_ALERT_{name.upper()}": clean(str(value)) for name, value in fields.items() if value}
    line = json.dumps({"schema": SCHEMA, **fields}).encode() + b"\n"
    run_command("guards.on_alert", command, line, timeout=TIMEOUT, variables=variables)

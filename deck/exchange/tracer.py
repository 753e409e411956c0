"""agent-tracer logs: who said what to whom, in order. They hold no times, statuses or receipts."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import Any
from unicodedata import normalize

from deck.exchange.recording import UNDATED, InvalidFile, Recording
from deck.model import events as e
from deck.model.problems import Problem
from deck.model.status import Status
from deck.model.text import SIGNAL_LIMIT, brief, reason
from deck.present.units import plural

ENGINE = "tracer"
STEP_MS = 1400
REFUSING = ("REFUSE", "BLOCKED", "DUNNO")

_SPELLINGS = {
    "from": ("from", "de", "sender"),
    "to": ("to", "vers", "recipient"),
    "verb": ("verb", "etat", "state"),
    "subject": ("subject", "sujet", "text"),
    "why": ("why", "motif", "reason"),
}
_MOST_PLACES_NAMED = 5


def _field(message: dict[str, Any], name: str) -> str:
    for spelling in _SPELLINGS[name]:
        value = message.get(spelling)
        if value is not None and value != "":
            return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).strip()
    return ""


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and bool(_field(value, "from") and _field(value, "to"))


def read(path: str, messages: Iterable[tuple[str, Any]], names: Sequence[Any] = ()) -> Recording:
    """`messages` pairs each with its place in the file."""
    events, bodies, dropped, known = list[e.Event](), list[str](), list[str](), set[str]()

    def agent_named(name: str, t: float) -> str:
        agent = e.agent_id(ENGINE, brief(normalize("NFC", name)).strip())
        if agent not in known:
            known.add(agent)
            events.append(e.Profile(t, agent, self_reported=True))
            events.append(e.Label(t, agent, brief(name)))
            events.append(e.StatusChange(t, agent, Status.UNKNOWN, "its log states no status", certain=False))
        return agent

    for position, name in enumerate(names):
        if not isinstance(name, str) or not name.strip():
            raise InvalidFile(f"agents[{position}]: expected a name")
        agent_named(name, UNDATED)
    t, sent = UNDATED, 0
    for place, message in messages:
        if not is_message(message):
            dropped.append(place)
            continue
        t, sent = UNDATED + sent * STEP_MS / 1000, sent + 1
        sender, to = agent_named(_field(message, "from"), t), agent_named(_field(message, "to"), t)
        verb = brief(_field(message, "verb"), 40).upper() or "ASK"
        subject, why = brief(_field(message, "subject"), SIGNAL_LIMIT), reason(_field(message, "why"))
        events.append(e.Sent(t, sender, e.key_of(f"{ENGINE} {sent}"), to, verb, subject))
        if verb in REFUSING:
            events.append(e.Refusal(t, sender, e.Refuser.AGENT, subject, why))
        elif why:
            events.append(e.Note(t, sender, brief(why), len(bodies)))
            bodies.append(why)
    if not events:
        raise InvalidFile("it holds no message with both `from` and `to`")
    title, summary = brief(os.path.basename(path)), "An agent-tracer log. Its times only give the order."
    problems = ([_dropped(path, dropped)] if dropped else []) + _look_alikes(path, known)
    end = t + STEP_MS / 1000
    return Recording(
        path, title, UNDATED, end, events, summary, closed=True, bodies=bodies, problems=problems
    )


def _dropped(path: str, places: list[str]) -> Problem:
    named = ", ".join(places[:_MOST_PLACES_NAMED]) + (", …" if places[_MOST_PLACES_NAMED:] else "")
    return Problem(path, f"skipped {plural(len(places), 'record')} with no readable `from` and `to`: {named}")


def _look_alikes(path: str, agents: set[str]) -> list[Problem]:
    """They may be one agent typed in two ways, or two agents: only the writer knows."""
    first: dict[str, str] = {}
    return [
        Problem(path, f"{other!r} and {name!r} are taken for two agents. Spell them alike if they are one")
        for name in sorted(agent.partition(":")[2] for agent in agents)
        if (other := first.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)) != name
    ]

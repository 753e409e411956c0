"""The Recorder: a parser tells it what happened to one agent, and it writes the events.

It owns order in time, keys, shortening, open calls, receipts and refusals. It is given whole text, and in a
run for bodies it also keeps that text.

A Struct has only one base with fields, so the Recorder is built in layers. Each module adds one job to the
one before: base, identity, turns, deliveries, responses, changes, calls and signals.
"""

from deck.sources.engine import NO_ENGINE, Engine
from deck.sources.parser import Output
from deck.sources.recorder.base import MOST_REMEMBERED, SHORTEST_UNIQUE_ID, remember
from deck.sources.recorder.deliveries import ANSWERED_REQUEST, Unread, text_key
from deck.sources.recorder.open_call import OpenCall, Outgoing
from deck.sources.recorder.signals import SignalRecorder
from deck.sources.recorder.turns import NO_REPLY

__all__ = [
    "ANSWERED_REQUEST", "MOST_REMEMBERED", "NO_REPLY", "SHORTEST_UNIQUE_ID", "OpenCall",
    "Outgoing", "Recorder", "Unread", "recorder_for", "remember", "text_key",
]  # fmt: skip


class Recorder(SignalRecorder):
    """Its fields are saved in the cursor. An engine subclasses it to remember more about an agent."""


def recorder_for(agent: str, out: Output, engine: Engine = NO_ENGINE) -> Recorder:
    """For what is recorded in one go, such as a file beside a transcript. Calls need the `engine`."""
    recorder = Recorder(agent)
    recorder.bind(engine, out)
    return recorder

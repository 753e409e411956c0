"""Search in the demo, which has no files: it looks through the events that the fleet holds."""

from collections.abc import Iterator

from deck.model import events as e
from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.search import RANKS, SAID, Condition, Findings, Hit, Kind, Match, Terms
from deck.present.agent_filter import FIELDS


def search_mock_fleet(fleet: Fleet, frame: Frame, terms: Terms) -> Findings:
    matches = []
    for agent in frame.agents():
        texts = [one for one in _texts(fleet, agent) if one.kind in terms.kinds and one.t >= terms.since]
        found = [_holding(texts, phrase) for phrase in terms.phrases] or [texts[:1]]
        is_excluded = any(_holding(texts, phrase) for phrase in terms.excluded)
        if all(found) and not is_excluded and all(_meets(agent, one) for one in terms.conditions):
            hits = sorted({hit for some in found for hit in some}, key=lambda hit: (RANKS[hit.kind], hit.t))
            matches.append(
                Match(
                    agent.id,
                    hits[: terms.most_hits],
                    label=agent.label,
                    project=agent.project,
                    parent=agent.parent.id if agent.parent else "",
                    updated=agent.state.updated,
                    in_words=hits[0].kind in SAID,
                    host=agent.host,
                )
            )
    return Findings(matches)


def _holding(texts: list[Hit], phrase: str) -> list[Hit]:
    return [text for text in texts if phrase.casefold() in text.snippet.casefold()]


def _meets(agent: Agent, condition: Condition) -> bool:
    text = FIELDS[condition.field](agent).casefold()
    return any(value in text for value in condition.values) is condition.wanted


def _texts(fleet: Fleet, agent: Agent) -> Iterator[Hit]:
    yield Hit(agent.started, Kind.TITLE, agent.label)
    for event in fleet.events_of(agent.id):
        if isinstance(event, e.Reply):
            yield Hit(event.t, Kind.REPLY, event.text)
        elif isinstance(event, e.Delivery):
            yield Hit(event.t, Kind.OUTPUT if event.verb == e.Verb.RESULT else Kind.PROMPT, event.text)
        elif isinstance(event, e.ToolCall):
            yield Hit(event.t, Kind.CALL, event.summary)

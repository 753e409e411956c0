"""A file that lies in two places."""

from hypothesis import given
from hypothesis import strategies as st

from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import Origin

AGENT = "claude:one"


def transcript(place, branch):
    """Three prompts that all places share, and then two of the branch's own."""
    texts = ["one", "two", "three", f"{branch} four", f"{branch} five"]
    events = [e.Delivery(10.0 + n, AGENT, 1, e.HUMAN, "PROMPT", text, at=n) for n, text in enumerate(texts)]
    e.set_origin(events, e.origin_digest(place))
    return events


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["more", "more", "again", "gone"]))))
def test_what_copies_share_counts_once_and_the_rest_of_each_too(steps):
    fleet, held = Fleet(), {place: [] for place in "abc"}
    for place, step in steps:
        origin = Origin("local", "claude", f"/{place}/one.jsonl")
        if step == "more":
            more = transcript(origin.name, branch=place == "c")[len(held[place]) :][:2]
            held[place] += more
            fleet.add(origin, more)
        else:
            held[place] = held[place][:3] if step == "again" else []
            fleet.add(origin, held[place], fresh=True)
        wanted = sorted({event.text for events in held.values() for event in events})
        assert sorted(event.text for event in fleet.events_of(AGENT)) == wanted
        assert sorted(signal.text for signal in fleet.signals()) == wanted

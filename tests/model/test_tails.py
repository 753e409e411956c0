"""A fleet that keeps only tails shows what one that keeps everything does."""

from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from deck.analysis.cost.prices import PriceBook
from deck.analysis.cost.spend import SpendMeter, tokens_per_minute
from deck.config.file import Config
from deck.config.key_table import KeyTable
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.status import Status
from deck.model.store import tails
from deck.model.tokens import Tokens
from deck.present.agent_json import agent_json
from tests.model.test_frame_laws import AGENTS, all_at_once, any_event, copies, origin

T = 1_780_000_000.0


@pytest.fixture(autouse=True, scope="module")
def short_tails():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tails, "TAIL", 4)
        patch.setattr(tails, "LONGEST", 6)
        yield


def trimming():
    fleet = Fleet()
    fleet.tails.keys = KeyTable()
    return fleet


def picture(fleet):
    """A head drops the user's prompts from the signals, and keeps them in its work."""
    agents = list(fleet.live(5000).agents())
    signals = [one for one in fleet.signals() if (one.sender, one.verb) != (e.HUMAN, e.Verb.PROMPT)]
    return list(map(agent_json, agents)), [list(agent.state.work.prompts) for agent in agents], signals


def steps(count, agent=AGENTS[0], start=10.0, gap=0.5):
    for number in range(count):
        t, key = start + number * gap, 1000 + number
        yield e.Request(t, agent)
        yield e.Response(t + 0.1, agent, key, "model", Tokens(number))
        yield e.Response(t + 0.1, agent, key, "model", Tokens(number, 5))
        yield e.ToolCall(t + 0.2, agent, key, "Bash")
        yield e.ToolResult(t + 0.3, agent, key)


def feed(fleet, number, events, size=7):
    for at in range(0, len(events), size):
        fleet.add(origin(number), copies(events[at : at + size]))


any_event_or_profile = any_event | st.builds(
    e.Profile, st.integers(0, 60).map(float), st.just(AGENTS[0]), cwd=st.sampled_from(["/a", "/b"])
)


@settings(max_examples=150)
@given(
    st.lists(any_event, max_size=25),
    st.lists(st.lists(any_event_or_profile, min_size=1, max_size=3), min_size=1, max_size=3),
    st.integers(0, 3),
    st.sampled_from(["", "copy", "fork", "delete other", "delete long"]),
)
def test_tails_give_the_full_fold(mixed, others, position, then):
    long = e.in_order([*steps(30, gap=1.5), *mixed])
    files, fleet = [*others[:position], long, *others[position:]], trimming()
    if then == "fork":
        files.append([replace(event, agent=AGENTS[1]) for event in long[:20]])
    assert fleet.ledger
    for number, events in enumerate(files):
        feed(fleet, number, events)
        picture(fleet)
    if then == "copy":
        fleet.add(origin(files.index(long))._replace(host="other"), copies(long))
    elif then.startswith("delete"):
        number = files.index(long if then == "delete long" else others[0])
        fleet.retract(origin(number))
        files[number] = []
    while requests := fleet.tails.take_requests():
        for asked in requests:
            fleet.add(asked, copies(files[int(asked.name[-1])]), fresh=True)
    whole = all_at_once(files)
    if then == "copy":
        whole.add(origin(files.index(long))._replace(host="other"), copies(long))
    assert picture(fleet) == picture(whole)
    assert fleet.ledger.lines.count_until(inf) == len(list(fleet.ledger.lines.on_from(-inf)))


def test_a_long_origin_keeps_only_its_tail_and_says_so():
    fleet, events = trimming(), list(steps(200))
    feed(fleet, 0, events)
    feed(fleet, 1, [e.Label(0, AGENTS[0], "Late title"), e.Link(5.0, AGENTS[0], AGENTS[1])])
    assert len(fleet.events_of(AGENTS[0])) < 60 and not fleet.tails.take_requests()
    assert not fleet.has_events(AGENTS[0]) and fleet.frame_at(50).missing == [AGENTS[1]]
    agent, whole = fleet.live(200).get(AGENTS[0]), all_at_once([events])
    assert (agent.label, agent.started, agent.state.tool_calls) == ("Late title", 5.0, 200)
    assert tokens_per_minute(fleet, AGENTS[0], 110) == tokens_per_minute(whole, AGENTS[0], 110) > 0
    fleet.tails.look_at({origin(0)})
    assert fleet.tails.take_requests() == [origin(0)]
    fleet.add(origin(0), copies(events), fresh=True)
    assert fleet.has_events(AGENTS[0]) and fleet.frame_at(50).get(AGENTS[0]).state.tool_calls == 80


def turns(count, agent=AGENTS[0]):
    for number in range(count):
        t, key = 10.0 + number, 7 if number % 2 else 100 + number  # every other prompt has the same words
        yield e.Sent(t, agent, key, agent, e.Verb.PROMPT, "Go on", e.HUMAN)
        yield e.Delivery(t + 0.1, agent, key, e.HUMAN, e.Verb.PROMPT, "Go on")
        yield e.Receipt(t + 0.2, agent, key, "it replied")
        yield e.ToolCall(t + 0.3, agent, 5000 + number, "Edit")
        yield e.FileChange(t + 0.4, agent, 5000 + number, f"file{number % 5}.py", 2, 1)
        yield e.StatusChange(t + 0.5, agent, Status.FAILED if number == 3 else Status.DONE, "its turn ended")


def test_old_turns_stay_only_as_packed_work(monkeypatch):
    monkeypatch.setattr(tails, "TAIL", 100)
    fleet, events = trimming(), list(turns(1000))
    assert fleet.ledger
    feed(fleet, 0, events, size=50)
    whole, work = all_at_once([events]), fleet.live(5000).get(AGENTS[0]).state.work
    assert picture(fleet) == picture(whole) and not fleet.tails.take_requests()
    assert (len(work.prompts), len(work.changes), work.prompts.last) == (1000, 1000, events[-5])
    assert work.prompts.length < 40 and len(fleet.events_of(AGENTS[0])) < 400
    assert fleet.signals()[-1] == whole.signals()[-1] and all(one.read_at for one in fleet.signals())
    assert [one.t for one in fleet.ledger.troubles.on_from(-inf)] == [13.5]


def test_a_late_count_of_a_dropped_change_asks_for_the_origin():
    fleet = trimming()
    feed(fleet, 0, [*turns(20), e.FileChange(90.0, AGENTS[0], 5001, "file1.py", 9, 9)])
    assert fleet.tails.take_requests() == [origin(0)]


def test_if_the_dropped_keys_are_lost_every_claim_is_taken_for_a_copy():
    fleet = trimming()
    feed(fleet, 0, list(steps(20)))
    fleet.tails.keys._db.close()
    fleet.add(origin(1), [e.Response(99.0, AGENTS[1], 1, "model", Tokens(1))])
    assert fleet.tails.take_requests() == [origin(0)]


def test_what_was_dropped_is_priced_and_counts_in_todays_spend():
    config = Config({"prices": {"models": {"model": {"input": 3, "output": 15}}}})
    fleet, events = trimming(), list(steps(200, start=T))
    feed(fleet, 0, events)
    results = []
    for one in (fleet, all_at_once([events])):
        book = PriceBook(config)
        book._find = lambda models: {}
        book.price(one)
        results.append((one.live(T + 200).totals.cost, SpendMeter(one, book).today(T + 200).cost))
    assert results[0] == pytest.approx(results[1]) and results[0][1] > 0


def test_a_head_keeps_one_sum_for_a_span_however_often_it_is_trimmed():
    fleet = trimming()
    feed(fleet, 0, list(steps(200)))
    (only,) = fleet.tracks[AGENTS[0]].head.sums
    kept = [one for one in fleet.events_of(AGENTS[0]) if type(one) is e.Response]
    assert only.responses + len(kept) == 200
    assert only.tokens.total + sum(one.tokens.total for one in kept) == sum(range(200)) + 5 * 200


@settings(max_examples=50)
@given(st.lists(any_event, max_size=25), st.integers(3, 40))
def test_an_origin_that_was_held_whole_is_trimmed_again_in_stretches(mixed, stretch):
    fleet, events = trimming(), e.in_order([*steps(30, gap=1.5), *mixed])
    fleet.tails.look_at({origin(0)})
    feed(fleet, 0, events)
    assert not fleet.trim_some() and fleet.has_events(AGENTS[0]) and not fleet.tails.take_requests()
    fleet.tails.look_at(set())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tails, "MOST_AT_ONCE", stretch)
        while fleet.trim_some():
            pass
    assert fleet.tails.dropped(origin(0)) and not fleet.tails.take_requests()
    assert picture(fleet) == picture(all_at_once([events]))

"""frame_at equals a naive fold over the sorted prefix, whatever the order in which events arrived."""

from math import inf

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.observations import Asker, Observation, Presence
from deck.model.origin import Origin
from deck.model.state import State, unpriced
from deck.model.status import Status
from deck.model.tokens import Tokens
from deck.present.agent_json import agent_json

AGENTS = [f"x:{name}" for name in "abcde"]
times = st.integers(10, 60).map(float)
agents, keys = st.sampled_from(AGENTS), st.integers(1, 12)
names = st.sampled_from([*AGENTS, "x:alias", "x:absent"])
words = st.sampled_from(["one", "two"])
tokens = st.builds(Tokens, st.integers(0, 9), st.integers(0, 9))
any_event = st.one_of(
    st.builds(e.Response, times, agents, keys, words, tokens),
    st.builds(e.ToolCall, times, agents, keys, words, waits=st.sampled_from(e.Waits)),
    st.builds(e.ToolResult, times, agents, keys),
    st.builds(e.Request, times, agents),
    st.builds(e.Reply, times, agents, words, maybe_last=st.booleans()),
    st.builds(e.StatusChange, times, agents, st.sampled_from(Status), words, hearsay=st.booleans()),
    st.builds(e.Link, times, agents, names, st.sampled_from(e.Rank)),
    st.builds(e.Label, times, agents, words, st.sampled_from(e.Rank)),
    st.builds(e.Alias, times, agents, st.just("x:alias")),
    st.builds(e.Restart, times, agents),
    st.builds(e.Sent, times, agents, keys, names, words, words),
    st.builds(e.Delivery, times, agents, keys, names, words, words),
    st.builds(e.Receipt, times, agents, keys, words),
    st.builds(e.Refusal, times, agents, st.sampled_from(e.Refuser), words, words, st.integers(0, 3)),
)
files = st.lists(st.lists(any_event, max_size=8) | st.lists(any_event, min_size=90), min_size=1, max_size=4)
observations = st.lists(
    st.builds(
        Observation, st.sampled_from([*AGENTS, "x:*"]), st.sampled_from(Presence), words,
        asker=st.sampled_from(Asker), t=times, host=st.just("local"),
    ),
    max_size=4,
).map(lambda seen: sorted(seen, key=e.time_of))  # fmt: skip


def origin(number):
    return Origin("local", "x", f"file{number}")


def copies(events):
    return e.unpack(e.pack(events))


def all_at_once(origins, seen=()):
    fleet = Fleet()
    for number, events in enumerate(origins):
        fleet.add(origin(number), copies(events))
    for observation in seen:
        fleet.recall(observation)
    return fleet


def picture(fleet, t):
    frame = fleet.frame_at(t, min(t, 5000))
    return [agent_json(agent) for agent in frame.agents()], frame.totals, fleet.signals()


def counted(origins):
    """Written apart from the reducer: the earliest claim owns a key, and the largest usage counts."""
    events = [event for events in origins for event in events]
    claims = [one for one in events if isinstance(one, e.Response | e.ToolCall | e.Refusal) and one.key]
    kept = [one for one in events if not any(one is claim for claim in claims)]
    for kind, key in {(type(claim), claim.key) for claim in claims}:
        rivals = [claim for claim in claims if (type(claim), claim.key) == (kind, key)]
        first = min(rivals, key=lambda claim: (claim.t, claim.agent, e.pack(claim)))
        if kind is e.Response:
            most = max(claim.tokens.total for claim in rivals)
            largest = e.in_order(claim for claim in rivals if claim.tokens.total == most)
            own = [claim for claim in largest if claim.agent == first.agent]
            first = own[0] if own else replace(largest[0], agent=first.agent, t=first.t)
        kept.append(first)
    return sorted(kept, key=lambda event: (event.t, e.pack(event)[1:]))


@settings(max_examples=80)
@given(files, observations, st.randoms(use_true_random=True), st.lists(times, min_size=1, max_size=4))
def test_any_arrival_order_gives_the_naive_fold(origins, seen, random, moments):
    arrivals = [(number, event) for number, events in enumerate(origins) for event in copies(events)]
    random.shuffle(arrivals)
    fleet = all_at_once([], seen)
    for number, event in arrivals:
        fleet.add(origin(number), [event])
        if random.random() < 0.2:  # so that there are caches to go stale
            picture(fleet, random.choice([*moments, inf]))
            for track in fleet.tracks.values():
                track.tokens_until(random.choice(moments))
    ordered = counted(origins)
    for t in [*moments, inf]:
        assert picture(fleet, t) == picture(all_at_once(origins, seen), t)
        frame = fleet.frame_at(t, 5000)
        for name in AGENTS:
            naive = State()
            for event in ordered:
                if event.agent == name and event.t <= t:
                    naive.step(event, unpriced)
            agent, track = frame.get(name), fleet.tracks.get(name)
            assert (track.tokens_until(t) if track else 0) == naive.tokens.total
            assert len(fleet.refusals_of(name, t)) == naive.refusals
            assert (agent.state if agent else State()) == naive or (agent is None and not naive.started)


@settings(max_examples=40)
@given(files, st.lists(any_event, max_size=30), times)
def test_a_retracted_origin_leaves_no_trace(origins, rewritten, t):
    fleet = all_at_once(origins)
    picture(fleet, t)
    fleet.add(origin(0), copies(rewritten), fresh=True)
    assert picture(fleet, t) == picture(all_at_once([rewritten, *origins[1:]]), t)
    fleet.retract(origin(0))
    without = all_at_once(origins[1:])
    assert picture(fleet, t) == picture(without, t)
    assert fleet.ledger.lines.count_until(t) == without.ledger.lines.count_until(t)


@settings(max_examples=30)
@given(files, times)
def test_the_ledger_counts_and_walks_as_a_sorted_list_would(origins, t):
    lines = all_at_once(origins).ledger.lines
    before, after = list(lines.back_from(t)), list(lines.on_from(t))
    assert lines.count_until(t) == len(before)
    assert all(event.t <= t for event in before)
    assert all(event.t > t for event in after)
    assert [*reversed(before), *after] == list(lines.on_from(-inf))
    part = (fleet := all_at_once(origins)).ledger.of(some := frozenset(AGENTS[:2]))
    fleet.listeners.append(part.change)
    fleet.retract(origin(0))
    fleet.add(origin(0), copies(origins[0]))
    assert list(part.lines.on_from(t)) == [event for event in after if event.agent in some]
    assert part.refusals.count_until(t) == sum(len(fleet.refusals_of(agent, t)) for agent in some)
    assert [event.t for event in lines.on_from(-inf)] == sorted(event.t for event in before + after)


@settings(max_examples=30)
@given(
    files, observations, st.lists(st.integers(16, 124).map(lambda half: half / 2), min_size=6, max_size=12)
)
def test_a_frame_does_not_depend_on_where_the_playhead_has_been(origins, seen, path):
    fleet = all_at_once(origins, seen)
    for t in [*path, *sorted(path)]:
        assert picture(fleet, t) == picture(all_at_once(origins, seen), t)


def test_a_step_judges_only_the_family_that_it_changes():
    fleet = all_at_once(
        [[e.Request(t + number, agent) for t in (10.0, 20.0)] for number, agent in enumerate(AGENTS)]
    )
    before, after = fleet.frame_at(20), fleet.frame_at(21)
    assert [agent for agent in AGENTS if before.get(agent) is not after.get(agent)] == [AGENTS[1]]


MANY = [f"x:{number}" for number in range(14)]
writes = st.builds(lambda event, agent: replace(event, agent=agent), any_event, st.sampled_from(MANY)).filter(
    lambda event: type(event) not in (e.Link, e.Alias)
)


@settings(max_examples=60)
@given(
    st.lists(st.integers(0, 3), min_size=len(MANY), max_size=len(MANY)),
    st.lists(
        st.tuples(writes, st.just(inf) | times, st.sampled_from([60, 80, 700])), min_size=15, max_size=25
    ),
    st.lists(
        st.builds(
            Observation, st.sampled_from([*MANY[:3], "x:*"]), st.sampled_from(Presence), words, t=times
        ),
        max_size=1,
    ),
)
def test_revising_a_large_family_gives_what_judging_it_afresh_does(parents, steps, seen):
    events = [e.Link(10.0 + n, MANY[n], MANY[min(parents[n], n - 1)]) for n in range(1, len(MANY))]
    events += [e.Request(12.0 + 3 * n, agent) for n, agent in enumerate(MANY)]
    fleet, paused = all_at_once([events], seen), []

    def view(frame):
        assert all(child.parent is agent for agent in frame.agents() for child in agent.children)
        return [(agent_json(agent), agent.subtree) for agent in frame.agents()], frame.valid_until

    for event, t, clock in steps:
        fleet.add(origin(0), [event])
        events.append(event)
        for moment in (t, t + 2, inf):
            frame = fleet.frame_at(moment, clock)
            assert view(frame) == view(all_at_once([events], seen).frame_at(moment, clock))
        paused.append((frame := fleet.frame_at(min(t, 30), clock), view(frame)))
    assert all(view(frame) == then for frame, then in paused)


def test_a_write_in_a_large_family_judges_only_its_line():
    fleet = all_at_once([[e.Link(10.0, agent, MANY[0]) for agent in MANY[1:]]])
    before = {agent.id: agent for agent in fleet.live(20).agents()}
    fleet.add(origin(0), [e.Request(11.0, MANY[5])])
    assert {a.id for a in fleet.live(20).agents() if a is not before[a.id]} == {MANY[0], MANY[5]}

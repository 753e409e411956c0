"""The containers that hold events and keys."""

from collections import Counter
from math import inf

from hypothesis import given
from hypothesis import strategies as st

from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import Origin
from deck.model.store.sorted_events import SortedEvents
from deck.model.store.sorted_multimap import SortedMultimap
from deck.model.tokens import Tokens

moments = st.integers(0, 40).map(float)


def notes(times):
    return [e.Note(t, "x:a", f"note {number}") for number, t in enumerate(sorted(times))]


@given(st.lists(moments, max_size=25), moments, moments)
def test_sorted_events_are_found_by_time(times, start, end):
    events = SortedEvents(plain := notes(times))
    within = [event for event in plain if start < event.t <= end]
    assert events.between(start, end) == within
    times = [event.t for event in plain]
    assert events.around(end) == (
        max([-inf, *(t for t in times if t <= end)]),
        min([inf, *(t for t in times if t > end)]),
    )
    assert events.at(start) == [event for event in plain if event.t == start]
    assert list(events.walk_back(events.count_until(end))) == [one for one in plain[::-1] if one.t <= end]


@given(
    st.lists(st.tuples(moments, st.sampled_from("ab")), max_size=80),
    st.randoms(use_true_random=True),
    moments,
)
def test_a_directory_equals_a_sorted_list(entries, random, t):
    found, plain = SortedMultimap(), []
    for number, value in entries:
        assert found.add(number, value) == any(number == other for other, _ in plain)
        plain.append((number, value))
        if random.random() < 0.4:
            number, value = plain.pop(random.randrange(len(plain)))
            assert found.remove(number, value) == any(number == other for other, _ in plain)
        assert found.count_until(t) == sum(other <= t for other, _ in plain)
    walked = [*reversed(list(found.back_from(t))), *found.on_from(t)]
    assert [number for number, _ in walked] == sorted({number for number, _ in plain})
    assert Counter((number, value) for number, values in walked for value in values) == Counter(plain)


def test_keys_that_are_equal_as_floats_both_count():
    fleet, key = Fleet(), 1 << 59
    assert float(key) == float(key + 1)
    for number in (0, 1):
        fleet.add(Origin("local", "x", f"{number}"), [e.Response(5.0, "x:a", key + number, "", Tokens(3))])
    assert fleet.live(9).totals.tokens == 6
    fleet.retract(Origin("local", "x", "0"))
    assert fleet.live(9).totals.tokens == 3

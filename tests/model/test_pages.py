"""Pages and directories behave as plain lists do, in less memory."""

import tracemalloc
from bisect import bisect_left, bisect_right
from collections import Counter
from math import inf

from hypothesis import given
from hypothesis import strategies as st

from deck.model import events as e
from deck.model.fleet import Fleet, Origin
from deck.model.store import pages, sorted_multimap
from deck.model.store.pages import PageCache, SortedEvents
from deck.model.store.sorted_multimap import SortedMultimap
from deck.model.tokens import Tokens

moments = st.integers(0, 40).map(float)


def notes(times):
    return [e.Note(t, "x:a", f"note {number}") for number, t in enumerate(sorted(times))]


@given(
    st.lists(st.tuples(moments, moments, st.lists(st.floats(0, 1), max_size=25)), max_size=8),
    moments,
    moments,
)
def test_timed_pages_equal_a_list_through_any_changes(changes, start, end):
    paged, plain = SortedEvents(PageCache()), []
    for one, other, shares in changes:
        low, high = sorted((one, other))
        first, after = bisect_left(plain, low, key=e.time_of), bisect_right(plain, high, key=e.time_of)
        assert (paged.count_before(low), paged.count_until(high)) == (first, after)
        plain[first:after] = new = notes(float(round(low + share * (high - low))) for share in shares)
        paged.replace(first, after, new)
    assert list(paged) == [paged[position] for position in range(len(paged))] == plain
    within = [event for event in plain if start < event.t <= end]
    assert paged.between(start, end) == list(paged.snapshot(start, end)) == within
    times = [event.t for event in plain]
    assert paged.around(end) == (
        max([-inf, *(t for t in times if t <= end)]),
        min([inf, *(t for t in times if t > end)]),
    )
    assert paged.at(start) == [event for event in plain if event.t == start]
    assert list(paged.walk_back(paged.count_until(end))) == [one for one in plain[::-1] if one.t <= end]


def test_a_stretch_stays_as_it_was_taken():
    paged, before = SortedEvents(PageCache()), notes(map(float, range(30)))
    paged.extend(before)
    snapshot = paged.snapshot(-1, 99)
    paged.replace(3, 28, notes([5.0]))
    paged.extend(notes([50.0]))
    assert list(snapshot) == before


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


def test_keys_that_a_directory_cannot_tell_apart_both_count():
    fleet, key = Fleet(), 1 << 59
    assert float(key) == float(key + 1)
    for number in (0, 1):
        fleet.add(Origin("local", "x", f"{number}"), [e.Response(5.0, "x:a", key + number, "", Tokens(3))])
    assert fleet.live(9).totals.tokens == 6
    fleet.retract(Origin("local", "x", "0"))
    assert fleet.live(9).totals.tokens == 3


def test_a_long_track_takes_a_fraction_of_its_events_memory(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_SIZE", 96)
    monkeypatch.setattr(sorted_multimap, "BLOCK_SIZE", 512)
    calls = [
        e.ToolCall(10.0 + n, "x:a", e.key_of(f"{n}"), "Bash", f"make part{n}", n * 900) for n in range(5000)
    ]
    packed = e.pack([one for call in calls for one in (call, e.ToolResult(call.t + 0.5, "x:a", call.key))])
    Fleet().add(Origin("local", "x", "first use"), calls[:200])

    def size_of(make):
        tracemalloc.start()
        made, size = make(), tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return made and size

    def filled():
        (fleet := Fleet()).add(Origin("local", "x", "file"), e.unpack(packed))
        return fleet.live(9e9).totals.agents and fleet

    assert size_of(filled) < size_of(lambda: e.unpack(packed)) / 3

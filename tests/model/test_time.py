from hypothesis import given
from hypothesis import strategies as st

from deck.model.events import Note
from deck.model.store.ledger import TimeIndex
from deck.present.timeline.playhead import Playhead
from deck.present.timeline.time_axis import Axis


def series_at(times):
    series = TimeIndex()
    series.change([Note(float(t), "x:a", "") for t in times], [])
    return series


@given(st.lists(st.integers(10, 100_000), min_size=1, max_size=40), st.integers(1, 200))
def test_an_axis_counts_every_event_once_and_none_in_a_gap(times, width):
    series = series_at(times)
    axis = Axis(series, min(times), max(times), width)
    counts = axis.counts(series)
    assert (len(counts), sum(counts)) == (width, len(times))
    assert axis.edges == sorted(axis.edges)
    assert not any(counts[column] for column in axis.gaps)
    assert all(counts[axis.column(t)] for t in times)


def test_a_night_with_no_events_takes_one_column():
    times = [*range(100, 200), *range(40_000, 40_100)]
    axis = Axis(series_at(times), 100, 40_099, 41)
    assert axis.gaps == {20}


def test_a_break_between_two_short_runs_is_cut_although_a_night_dwarfs_it():
    times = [*range(100, 200), *range(40_000, 40_100), *range(40_700, 40_800)]
    assert len(Axis(series_at(times), 100, 40_799, 62).gaps) == 2


def test_playback_keeps_its_speed_skips_idle_gaps_and_stops_at_the_end():
    series, playhead = series_at([10, 11, 12, 500]), Playhead(10, speed=2)
    playhead.play(now=0)
    playhead.advance(0.5, series, 501)
    assert (playhead.t, playhead.skipped) == (11, 0)
    playhead.advance(2.5, series, 501)
    assert (playhead.t, playhead.skipped) == (499, 484)
    playhead.advance(9, series, 501)
    assert (playhead.t, playhead.playing) == (501, False)


def test_a_busy_bucket_stays_in_order_as_events_trickle_in():
    series = series_at(100 + number / 100 for number in range(400))
    for t in (101.005, 100.001, 103.995):
        assert series.count_until(200) == len(list(series.on_from(0)))
        series.change([Note(t, "x:a", "")], ())
    times = [event.t for event in series.on_from(0)]
    assert (len(times), times) == (403, sorted(times))

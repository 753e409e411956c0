import pytest

from deck.sources.records import parse_time

MOMENT = 1_780_304_400


@pytest.mark.parametrize("stamp", ["2026-06-01T09:00:00Z", *(MOMENT * 1000**n for n in range(4))])
def test_a_time_is_read_in_whichever_unit_it_is_written(stamp):
    assert parse_time(stamp) == MOMENT


@pytest.mark.parametrize("stamp", [0, True, 86_400, -MOMENT, MOMENT * 30, 10**400, float("nan"), None])
def test_a_number_that_is_no_time_does_not_become_1970(stamp):
    assert parse_time(stamp) is None

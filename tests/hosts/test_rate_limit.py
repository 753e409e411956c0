import pytest

from deck.hosts.intake import rate_limit


@pytest.fixture
def paced(monkeypatch):
    monkeypatch.setattr(rate_limit.time, "monotonic", lambda: 1000.0)
    return rate_limit.RateLimiter()


def test_a_burst_passes_and_a_flood_waits(paced):
    assert paced.rest(0, 50_000, 2000, is_history=False) == 0
    assert paced.rest(0, 10_000, 0, is_history=False) == pytest.approx(2)
    assert paced.rest(0, 500, 500, is_history=False) == pytest.approx(10)


def test_a_history_that_never_ends_gets_only_its_share(paced):
    rests = [paced.rest(0.005, 1000, 100, is_history=True) for _ in range(2100)]
    assert (set(rests[:1900]), rests[-1]) == ({0}, pytest.approx(0.02))

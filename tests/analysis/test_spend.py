import time
from datetime import datetime

import pytest

from deck.analysis.cost.prices import PriceBook
from deck.analysis.cost.spend import SpendMeter, day_around, tokens_per_minute
from deck.config.file import Config
from deck.model.events import Response
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from deck.model.tokens import Tokens

ONE, OTHER = Origin(LOCAL, "claude", "one"), Origin(LOCAL, "claude", "other")


@pytest.fixture
def midnight(monkeypatch):
    monkeypatch.setenv("TZ", "IST-5:30")
    time.tzset()
    return datetime(2026, 6, 2).timestamp()


def response(t, key, tokens, model="m"):
    return Response(t, "claude:a", key, model, Tokens(tokens))


def test_the_meter_follows_claims_prices_and_the_clock(midnight):
    fleet, book = Fleet(), PriceBook(Config({"prices": {"models": {"m": {"input": 1000, "output": 0}}}}))
    fleet.add(ONE, [response(midnight - 10, 1, 1), response(midnight + 5, 2, 20)])
    meter = SpendMeter(fleet, book)

    def today(seconds):
        spend = meter.today(midnight + seconds)
        return spend.tokens, spend.cost, spend.unpriced_tokens

    assert today(30) == (20, 0, 20)
    book.price(fleet)
    assert today(30) == (20, 0.02, 0)
    assert meter.tokens_per_minute(midnight + 30) == tokens_per_minute(fleet, "claude:a", midnight + 30) == 21
    assert meter.tokens_per_minute(midnight + 55) == 20
    fleet.add(OTHER, [response(midnight + 6, 2, 300), response(midnight + 4000, 3, 4000, "unheard-of")])
    assert today(3999) == (300, 0.3, 0)
    assert today(5000) == (4300, 0.3, 4000)
    fleet.retract(OTHER)
    assert today(5000) == (20, 0.02, 0)
    assert today(-1) == (1, 0.001, 0)
    assert today(86_400) == (0, 0, 0)


def test_a_day_is_as_long_as_the_time_zone_makes_it(monkeypatch):
    monkeypatch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
    time.tzset()
    start, end = day_around(datetime(2026, 3, 8, 12).timestamp())
    assert end - start == 23 * 3600

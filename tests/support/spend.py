"""Reads this machine's spend ledger in the test's own process."""

from contextlib import closing
from math import inf

from deck.analysis.cost.prices import PriceBook
from deck.analysis.cost.usage import Request, Survey, pricing
from deck.collector.discovery import Discovery
from deck.collector.spend_desk import read_into
from deck.config.file import Config
from deck.history.spend.ledger import Ledger
from deck.history.spend.messages import Prepare
from deck.model.cost import tariffs

TIERED = {"input": 1, "output": 2, "tiers": [{"above": 50, "input": 7, "output": 9}]}


class OwnPrices(PriceBook):
    """Has only the config's, so that no test waits for the table."""

    def _find(self, models):
        return dict.fromkeys(models, tariffs.UNKNOWN)


def own_prices(price=TIERED):
    return OwnPrices(Config({"prices": {"models": {"claude-sonnet-4-5": price}}}))


def usage(by="session", since=-inf, until=inf, book=None, **more):
    """Its `problems` are the messages."""
    with closing(Ledger()) as ledger:
        read_into(ledger, Discovery(Config()).sources, lambda done, total: None)
        order = pricing(ledger.prepare(Prepare()), book or own_prices(), with_ids=False)
        survey = Survey({"local": ledger.prepare(order)})
        found = survey.ask(Request(by, since, until, **more), ledger)
    found.problems = [problem.message for _, problem in survey.problems]
    return found


def counted(by="session", **options):
    """Each row's responses, and how many of them are from files that are gone."""
    rows = usage(by, **options).rows
    return {
        row.name.removeprefix("claude:"): (row.totals.responses, row.totals.gone_responses) for row in rows
    }

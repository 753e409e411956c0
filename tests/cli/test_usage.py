import csv
import io
import os
import shutil
import sys
from datetime import UTC, datetime
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deck.analysis.cost.prices import PriceBook
from deck.analysis.cost.tariffs import Period, Tariff, rates
from deck.analysis.cost.usage import Usage, usage_of_frame, usage_of_inventory
from deck.cli.reports.history import local_inventory
from deck.collector.index.database import Index
from deck.collector.index.tally import tally_of
from deck.collector.inventory import Outdated
from deck.config.file import Config
from deck.config.paths import config_file
from deck.model.events import Response
from deck.model.tokens import Tokens
from deck.sources.claude.source import ClaudeSource
from tests.support.claude import START, Transcript, stamp
from tests.support.running import deck, deck_json
from tests.support.watching import Watching

MIDNIGHT = datetime(2026, 6, 2, tzinfo=UTC).timestamp()
HAIKU = "claude-haiku-4-5"
ONE_SONNET = (10 * 3 + 5 * 15 + 100 * 0.3 + 20 * 3.75) / 1e6
ONE_HAIKU = (10 * 1 + 5 * 5 + 100 * 0.1 + 20 * 1.25) / 1e6


@pytest.fixture
def spent(home):
    """Two responses before midnight UTC, and two after."""
    Transcript.root(home, "one", MIDNIGHT - 3.5).prompt().reply().reply().reply(model=HAIKU)
    Transcript.root(home, "two", MIDNIGHT + 7200, "site").prompt().reply(model="house-model")


def rows(by, *more):
    found = deck_json("usage", "--by", by, *(more or ["--all"]))["rows"]
    return {row[by]: (row["responses"], row["cost_usd"], row["partial"]) for row in found}


def test_each_grouping(spent):
    everything = (4, pytest.approx(2 * ONE_SONNET + ONE_HAIKU), True)
    sonnets, haiku = (2, pytest.approx(2 * ONE_SONNET), False), pytest.approx(ONE_HAIKU)
    assert rows("day") == {"2026-06-01": sonnets, "2026-06-02": (2, haiku, True)}
    assert rows("model") == {
        "claude-sonnet-4-5": sonnets,
        HAIKU: (1, haiku, False),
        "house-model": (1, None, True),
    }
    assert rows("project") == {"shop": (3, everything[1], False), "site": (1, None, True)}
    assert rows("engine") == {"claude": everything}
    assert rows("host") == {"local": everything}


def test_days_are_in_the_user_s_time_zone(spent, monkeypatch):
    rows("day")  # the index is made in another
    monkeypatch.setenv("TZ", "WEST+1:45")
    assert {day: row[0] for day, row in rows("day").items()} == {"2026-06-01": 3, "2026-06-02": 1}


def test_only_responses_in_range_count(spent):
    assert rows("engine", "--since", stamp(MIDNIGHT - 1))["claude"][0] == 3
    assert rows("engine", "--all", "--at", stamp(MIDNIGHT))["claude"][0] == 2
    assert rows("engine", "one", "--since", stamp(MIDNIGHT))["claude"][0] == 1
    assert deck_json("usage", "--since", "1s")["total"]["cost_usd"] == 0


def test_the_table_marks_what_is_partial(home):
    Transcript.root(home).prompt().reply(tokens=(100_000, 0, 0, 0)).reply(model="house-model")
    done = deck("usage", "--all", "--by", "model")
    assert [line.split()[-1] for line in done.stdout.splitlines()] == ["COST", "$0.30", "?", "$0.30+?"]
    assert "no price for house-model" in done.stderr


def test_csv_holds_no_formula(home):
    for number, model in enumerate(['=HYPERLINK("x","y")', "@sum", "\t-1", "a,\nb"]):
        Transcript.root(home, f"s{number}").prompt().reply(model=model)
    table = list(csv.DictReader(io.StringIO(deck("usage", "--all", "--by", "model", "--csv").stdout)))
    assert {row["model"] for row in table} == {'\'=HYPERLINK("x","y")', "'@sum", "'-1", "a, b"}
    assert {(row["cost_usd"], row["unpriced_tokens"]) for row in table} == {("", "135")}
    deck("usage", "--csv", "--json", status=2)


def test_a_self_reporter_s_running_total_counts_once(home):
    for total in (100, 250):
        deck("emit", "--agent", "backup", "--type", "token_tick", "--tokens", total, "--host", "nas")
    (row,) = deck_json("usage", "--by", "host")["rows"]
    assert (row["host"], row["tokens"]["unsplit"], row["cost_usd"]) == ("nas", 250, None)


def test_the_config_s_hosts_are_counted(spent, tmp_path, monkeypatch):
    Transcript.root(far := tmp_path / "far", "three").prompt().reply()
    (ssh := tmp_path / "ssh").write_text(f'#!/bin/sh\nfor last do :; done\nHOME={far} exec sh -c "$last"\n')
    ssh.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.path.dirname(sys.executable)}", prepend=":")
    config_file().parent.mkdir(parents=True)
    config_file().write_text("[hosts]\nnames = ['far']\nsystem_ssh = ['far']\n")
    assert {host: row[0] for host, row in rows("host").items()} == {"local": 4, "far": 1}


def test_a_chunk_that_left_the_index_is_never_taken_for_empty(spent):
    with local_inventory(Config()) as found:
        found.collector.index.forget([found.chunks[0].key])
        with pytest.raises(Outdated):
            found.events(found.chunks[0].chunk)


def test_copied_responses_are_settled_once(home, monkeypatch):
    files = [Transcript.root(home, name).prompt().reply(response=f"msg_{0:020}") for name in ("one", "copy")]

    def responses():
        with local_inventory(Config()) as found:
            return usage_of_inventory(found, PriceBook(Config()), "day", -inf).total().responses

    assert responses() == 1
    files[1].reply()
    monkeypatch.setattr(Index, "blobs", lambda index, chunk: pytest.fail("a chunk was opened"))
    assert responses() == 2


def test_sums_that_span_a_cheaper_hour_are_priced_apart():
    cheap, dear = ((rates(0, price, 0, None, None, None),) for price in (1, 5))
    tariff, usage = Tariff((Period(cheap, hours=(3600, 7200)), Period(dear))), Usage("model", {})
    spent = [Response(MIDNIGHT + t, "x:a", t, "model", Tokens(10**6)) for t in (60, 5000, 9000)]
    usage.add_sums(tally_of(spent).sums, tariff)
    assert usage.total().cost == pytest.approx(11)


_TIERED = {"input": 1, "output": 2, "tiers": [{"above": 50, "input": 7, "output": 9}]}
_WRITES = st.tuples(
    st.integers(0, 2), st.integers(0, 9), st.sampled_from(["tiered", "unheard-of"]), st.integers(0, 100),
    st.sampled_from([0, 500, 90_000]), st.booleans(), st.sampled_from([False] * 5 + [True]),
)  # fmt: skip


@settings(max_examples=30)
@given(st.lists(_WRITES, min_size=1, max_size=12), st.sampled_from([-inf, START + 3, START + 600]))
def test_tallies_give_what_the_fleet_gives(home, writes, since):
    shutil.rmtree(home / ".claude", ignore_errors=True)
    config = Config({"prices": {"models": {"tiered": _TIERED}}})
    files = [Transcript.root(home, f"s{number}", project=f"p{number}").prompt() for number in range(3)]
    for file, response, model, tokens, pause, index_now, rewritten in writes:
        if rewritten:
            files[file].path.unlink()
            files[file].prompt()
        files[file].clock[0] += pause
        files[file].reply(response=f"msg_{response:020}", model=model, tokens=(tokens, 3, 0, 0))
        if index_now:
            with local_inventory(config):
                pass
    (watching := Watching(ClaudeSource)).look()
    PriceBook(config).price(fleet := watching.fleet)
    for indexed, by in ((True, "day"), (True, "project"), (True, "model"), (False, "project")):
        with local_inventory(config, indexed=indexed) as found:
            fast = usage_of_inventory(found, PriceBook(config), by, since)
        slow = usage_of_frame(fleet, fleet.live(START), by, since)
        assert {k: v.as_json() for k, v in fast.rows.items()} == {
            k: v.as_json() for k, v in slow.rows.items()
        }

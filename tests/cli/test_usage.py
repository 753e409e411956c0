import csv
import io
import os
import shutil
import sys
import time
from datetime import UTC, datetime

import pytest

from deck.config.paths import config_file
from tests.support.claude import START, Transcript, stamp
from tests.support.running import deck, deck_json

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


@pytest.fixture
def far(tmp_path, monkeypatch):
    """The home of another host, which the config names."""
    (far := tmp_path / "far").mkdir()
    (ssh := tmp_path / "ssh").write_text(f'#!/bin/sh\nfor last do :; done\nHOME={far} exec sh -c "$last"\n')
    ssh.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.path.dirname(sys.executable)}", prepend=":")
    config_file().parent.mkdir(parents=True)
    config_file().write_text("[hosts]\nnames = ['far']\nsystem_ssh = ['far']\n")
    return far


def counts(by, *more):
    return {name: row[0] for name, row in rows(by, *more).items()}


def test_the_config_s_hosts_are_counted_at_this_machine_s_prices(spent, far):
    three = Transcript.root(far, "three").prompt().reply(model="house-model", tokens=(10**6, 0, 0, 0))
    with config_file().open("a") as config:
        config.write("[prices.models.house-model]\ninput = 2\noutput = 0\n")
    assert rows("host")["far"] == (1, 2.0, False)
    three.path.unlink()
    assert deck_json("usage", "--all")["total"]["gone"] == {"responses": 1, "tokens": 10**6, "cost_usd": 2.0}


def test_hosts_that_share_a_home_count_it_once(spent, home, far):
    (far / ".claude").symlink_to(home / ".claude")
    assert counts("host") == {"local": 4}
    shutil.rmtree(home / ".claude/projects")
    assert counts("host") == {"local": 4}


def test_a_session_that_is_copied_to_another_host_and_goes_on_counts_once(home, far):
    here = Transcript.root(home).prompt().reply().reply()
    there = Transcript.root(far, start=START + 7200).append(here.path.read_bytes()).prompt().reply()
    Transcript.root(far, "fork").append(there.path.read_bytes())
    here.clock[0] += 3600
    here.prompt().reply()
    assert counts("host") == {"local": 3, "far": 1}


def test_a_host_that_is_down_is_named(spent, far, tmp_path):
    (tmp_path / "ssh").write_text("#!/bin/sh\necho no route >&2; exit 255\n")
    report = deck_json("usage", "--all")
    assert report["total"]["responses"] == 4
    assert [(one["host"], one["message"][:21]) for one in report["problems"]] == [
        ("far", "its spend is left out")
    ]


def test_weeks_and_months(home):
    for name, day in {"sunday": -2, "monday": -1, "tuesday": 0, "july": 29}.items():
        Transcript.root(home, name, MIDNIGHT + day * 86_400).prompt().reply()
    assert counts("week") == {"2026-05-25": 1, "2026-06-01": 2, "2026-06-29": 1}
    assert counts("month") == {"2026-05": 1, "2026-06": 2, "2026-07": 1}


def test_a_session_includes_its_subagents(spent, home):
    Transcript.root(home, "three").prompt().spawn("a1").spawn("a2").reply()
    assert counts("session") == {"claude:one": 3, "claude:three": 3, "claude:two": 1}
    assert counts("session", "three") == {"claude:three": 3}
    assert deck_json("usage", "--all", "--by", "session")["rows"][-1]["project"] == "site"


def test_until_ends_the_range(spent):
    assert counts("engine", "--all", "--until", stamp(MIDNIGHT - 0.5)) == {"claude": 1}
    assert counts("engine", "--until", "2026-06-02") == {"claude": 2}  # the day before it
    assert counts("engine", "one", "--until", "2026-06-02") == {"claude": 2}
    assert "later than" in deck("usage", "--since", "today", "--until", "yesterday", status=2).stderr


def test_today_and_yesterday_begin_at_midnight(home, monkeypatch):
    monkeypatch.setenv("TZ", f"NOON{time.gmtime().tm_hour - 12:+}")  # so that no midnight passes meanwhile
    for days in (0, 1, 1.1, 2):
        Transcript.root(home, f"s{days}", time.time() - days * 86_400 - 60).prompt().reply()
    assert counts("engine", "--since", "today") == {"claude": 1}
    assert counts("engine", "--since", "yesterday", "--until", "today") == {"claude": 2}


def test_it_says_how_much_is_from_files_that_are_gone(spent, home):
    deck("ls")
    shutil.rmtree(home / ".claude/projects/-work-shop")
    shutil.rmtree(home / ".cache")
    assert "405 tokens (<$0.01) of this are from transcripts that are gone" in deck("usage", "--all").stderr
    assert counts("project") == {"shop": 3, "site": 1}
    assert counts("session", "one") == {"claude:one": 3}
    assert "names no agent" in deck("usage", "nobody", status=1).stderr

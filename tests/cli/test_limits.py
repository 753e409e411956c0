"""Usage limits, from an engine's record to the report, the guards, the screen and the metrics."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from math import inf

import pytest

from deck.analysis.health import Health
from deck.app.controllers.feeds.collectors import Collectors
from deck.app.controllers.feeds.history import History
from deck.app.controllers.limits import Limits
from deck.bus.metrics import Metrics, Traffic
from deck.collector.wire import Limits as LimitsReport
from deck.collector.wire import Watch
from deck.config.file import Config
from deck.hosts.intake.intake import Intake
from deck.hosts.intake.replicas import Replicas
from deck.model.fleet import Fleet
from deck.model.limits import LimitReading, UsageLimits
from deck.present.inbox import Inbox
from deck.widgets.state import DeckState
from tests.support.claude import Transcript, stamp
from tests.support.codex import Rollout
from tests.support.running import deck, deck_json, until
from tests.support.screens import live_screen, screen_of

HOUR, DAY = 3600, 86_400


@pytest.fixture
def now():
    return int(time.time())


def heard(rollout, *windows, name="codex"):
    """Each window is its minutes, its percentage and its reset time."""
    fields = [dict(zip(("window_minutes", "used_percent", "resets_at"), one, strict=True)) for one in windows]
    limits = {"limit_id": name, **dict(zip(("primary", "secondary"), [*fields, None, None], strict=False))}
    return rollout.event("token_count", info=None, rate_limits=limits)


def figures(*arguments):
    found = deck_json("limits", *arguments)["limits"]
    return [(one["name"], one["window_minutes"], one["used_percent"]) for one in found]


def test_each_limit_keeps_its_newest_reading_and_empty_ones_are_skipped(home, now):
    root = Rollout.root(home, now - 100).turn("Fix it")
    heard(root, (300, 10, now + HOUR), (10080, 40, now + DAY))
    early = root.t
    heard(root, (300, 62.5, now + HOUR), (10080, 41, now + DAY))
    heard(heard(root, (10080, 3, now + DAY), name="codex_spark"))
    assert figures() == [("codex", 300, 62.5), ("codex", 10080, 41), ("codex_spark", 10080, 3)]
    assert figures("--at", stamp(early + 0.5)) == [("codex", 300, 10), ("codex", 10080, 40)]
    assert "62%" in deck("limits").stdout


@pytest.mark.parametrize(
    "window",
    [(300, -1, None), (300, "9", None), (0, 5, None), (300, 5, 1e30), (300, 5, 1), (300, True, None)],
)
def test_an_impossible_reading_is_left_out(home, now, window):
    heard(Rollout.root(home, now - 100).turn("Fix it"), window, (10080, 41, now + DAY))
    assert figures() == [("codex", 10080, 41)]


def test_a_window_that_has_reset_has_no_figure_and_an_old_session_still_gives_the_week(home, now):
    root = Rollout.root(home, now - 3 * DAY).turn("Fix it")
    heard(root, (300, 100, now - 3 * DAY + HOUR), (10080, 95, now + DAY)).finish()
    os.utime(root.path, (root.t, root.t))
    short, week = deck_json("limits")["limits"]
    assert (short["used_percent"], short["reached"], short["has_reset"]) == (None, False, True)
    assert week["used_percent"] == 95
    Rollout.root(home, now - 100).turn("Today").finish()
    (alert,) = deck_json("check", status=1)["alerts"]  # whose range is a day
    assert (alert["guard"], alert["label"]) == ("usage-limit", "Today")


def test_a_forks_copy_of_an_old_reading_is_not_a_new_one(home, now):
    root = heard(Rollout.root(home, now - 100).turn("Fix it"), (300, 10, now + HOUR)).finish()
    heard(Rollout.root(home, now - 50).turn("More"), (300, 30, now + HOUR))
    root.clock[0] = now - 10
    heard(root.fork(), (300, 10, now + HOUR))
    assert figures() == [("codex", 300, 30)]


def test_agents_count_for_the_tokens_that_they_spent_in_the_window_of_their_own_account(
    home, now, monkeypatch
):
    root = Rollout.root(home, now - 6 * HOUR).turn("Long job")
    root.spend(1000, 0)
    root.clock[0] = now - 100
    root.spend(70, 7)
    heard(root, (300, 10, now + HOUR), (10080, 40, now + DAY))
    other = Rollout.root(home / "work", now - 50).turn("Other account")
    other.spend(5, 0)
    heard(other, (300, 80, now + HOUR), (10080, 20, now + 2 * DAY))
    monkeypatch.setenv("CODEX_HOME", str(home / "work/.codex"))
    spent = {
        one["used_percent"]: [(agent["label"], agent["tokens"]) for agent in one["agents"]]
        for one in deck_json("limits")["limits"]
    }
    theirs = [("Other account", 5)]
    assert spent == {10: [("Long job", 77)], 40: [("Long job", 1077)], 80: theirs, 20: theirs}


@pytest.mark.parametrize(
    ("week", "used", "hosts"),
    [(DAY, 50, [["a", "b"]]), (2 * DAY, 50, [["a"], ["b"]]), (DAY, 10, [["a"], ["b"]])],
)
def test_hosts_share_an_account_only_if_their_weeks_agree(week, used, hosts):
    limits = UsageLimits()
    limits.take("a", [LimitReading(1, "codex", 10080, 40, DAY, "codex", "/a")])
    limits.take("b", [LimitReading(2, "codex", 10080, used, week, "codex", "/b")])
    assert [window.hosts for window in limits.windows(3)] == hosts
    assert limits.windows(3)[-1].used_percent == used


def test_another_hosts_readings_are_cleaned_and_reach_the_metrics(now):
    fleet = Fleet()
    readings = [
        LimitReading(now - 5, "a\x1b[2J", 300, 62.5, now + HOUR, "codex", "/c"),
        LimitReading(now - 5, "never", 300, 1, float("inf"), "codex", "/c"),
    ]
    Intake(Replicas(fleet), "box").take(LimitsReport(readings))
    (window,) = fleet.limits.windows(now)
    assert window.name.isprintable()

    def metrics(t):
        return (
            Metrics(Health.of(fleet.live(t), {}, Inbox()), Traffic(), fleet.limits.windows(t)).text().decode()
        )

    assert 'window_minutes="300"} 62.5' in metrics(now)
    assert "deck_limit_used_percent{" not in metrics(now + 2 * HOUR)


def refused(home, start, resets_at):
    quota = {"status": "rejected", "resetsAt": resets_at, "rateLimitType": "five_hour"}
    root = Transcript.root(home, start=start).prompt("Slim images")
    return root.reply("No more", model="<synthetic>", isApiErrorMessage=True, quotaLimits=quota)


def test_claudes_cache_gives_figures_and_a_later_refusal_gives_none(home, now):
    (home / ".claude").mkdir()
    scoped = {"kind": "weekly_scoped", "scope": {"model": {"display_name": "Opus"}}, "percent": 7}
    windows = {
        "five_hour": {"utilization": 88, "resets_at": stamp(now + HOUR)},
        "seven_day": {"utilization": 41.0, "resets_at": stamp(now + DAY)},
        "seven_day_sonnet": None,
        "limits": [scoped | {"resets_at": stamp(now + DAY)}, "junk"],
    }
    cache = {"fetchedAtMs": (now - 600) * 1000, "utilization": windows}
    (home / ".claude.json").write_text(
        json.dumps({"oauthAccount": "walrus", "cachedUsageUtilization": cache})
    )
    assert figures() == [("claude", 300, 88), ("claude", 10080, 41), ("opus", 10080, 7)]
    refused(home, now - 100, now + HOUR)
    report = deck_json("limits")
    assert (report["limits"][0]["used_percent"], report["limits"][0]["reached"]) == (None, True)
    assert "walrus" not in str(report)
    assert f"rate limited until {stamp(now + HOUR)[5:16].replace('T', ' ')}" in deck("ls").stdout


def status_line(home, own=None):
    (settings := home / ".claude/settings.json").parent.mkdir(exist_ok=True)
    settings.write_text(json.dumps({"statusLine": {"command": own, "padding": 1}} if own else {}))
    return json.loads(deck("limits", "--status-line").stdout)["statusLine"]


def tell(home, command, used, *, session="s", request_ms=1):
    told = {"session_id": session, "transcript_path": f"{home}/.claude/projects/p/{session}.jsonl"}
    told |= {"cost": {"total_api_duration_ms": request_ms}, "name": "a\\n 'b' $(c) %s"}
    told["rate_limits"] = {
        "five_hour": {"used_percentage": used, "resets_at": time.time() // HOUR * HOUR + 2 * HOUR}
    }
    done = subprocess.run(command, shell=True, input=json.dumps(told), text=True, capture_output=True)
    return told, done


def test_the_status_line_passes_the_users_own_through_even_without_deck(home):
    setting = status_line(home, own := 'cat; echo "it\'s $((1 + 1))"; exit 3 # mine')
    assert setting["padding"] == 1
    assert status_line(home, setting["command"]) == setting != {"command": own}
    for command in (setting["command"].replace(sys.executable, "/gone"), setting["command"]):
        told, done = tell(home, command, 23.5)
        assert (done.stdout, done.stderr, done.returncode) == (f"{json.dumps(told)}\nit's 2\n", "", 3)
    until(lambda: figures() == [("claude", 300, 23.5)])


def test_an_idle_sessions_status_line_does_not_bring_back_its_old_figure(home):
    command = status_line(home)["command"]
    assert tell(home, command, 10, session="idle")[1].stdout == "5h 10%\n"
    tell(home, command, 50, session="busy")
    tell(home, command, 10, session="idle")
    assert figures() == [("claude", 300, 50)]
    assert subprocess.run(command, shell=True, input=b"[", capture_output=True, check=True).stderr == b""


def test_one_alert_stands_for_a_window_whichever_run_is_latest(home, now):
    root = heard(Rollout.root(home, now - 100).turn("First"), (300, 89, now + HOUR))
    assert deck_json("check")["alerts"] == []
    heard(root, (300, 90, now + HOUR))
    (first,) = deck_json("check", status=1)["alerts"]
    heard(Rollout.root(home, now - 50).turn("Second"), (300, 97, now + HOUR))
    (second,) = deck_json("check", status=1)["alerts"]
    assert (first["id"], first["at"]) == (second["id"], second["at"])
    assert "codex 5h window is 97% used" in second["why"]
    assert deck_json("check", "--at", stamp(now + 2 * HOUR))["alerts"] == []


def test_a_living_agent_with_a_full_context_is_an_alert_until_it_compacts(home, now):
    root = Transcript.root(home, start=now - 100).prompt().reply(tokens=(185_000, 1, 0, 0))
    assert deck_json("check")["alerts"] == []
    root.run_as(os.getpid(), "idle")
    (first,) = deck_json("check", status=1)["alerts"]
    assert (first["guard"], first["actual"]) == ("context", 0.925)
    root.prompt().reply(tokens=(20_000, 1, 0, 0))
    assert deck_json("check")["alerts"] == []
    root.prompt().reply(tokens=(190_000, 1, 0, 0))
    assert deck_json("check", status=1)["alerts"][0]["id"] != first["id"]


async def test_the_header_follows_a_window_and_the_list_names_its_agents(home, now):
    root = Rollout.root(home, now - 100).turn("Fix rounding")
    root.spend(70, 7)
    heard(root, (300, 62.5, now + HOUR), (10080, 41, now + DAY))
    async with live_screen(Limits, size=(160, 40)) as screen:
        await screen.shows("codex 5h 62% until")
        heard(root, (300, 64, now + HOUR))
        await screen.shows("codex 5h 64% until")
        await screen.act("limits")
        await screen.shows("Usage limits", "codex week", "77 tok")


async def test_the_list_counts_an_old_agent_that_began_before_the_window(home, now):
    root = Rollout.root(home, now - 6 * DAY).turn("Long job")
    root.spend(1000, 0)
    root.clock[0] = now - 2.5 * DAY
    root.spend(70, 7)
    heard(root, (10080, 41, now + 3 * DAY)).finish()
    os.utime(root.path, (root.t, root.t))
    Rollout.root(home, now - 100).turn("Today").finish()
    state = DeckState(Config.load(), window=inf)
    watch = Watch(-inf, summaries_before=now - DAY)
    async with screen_of(state, partial(Collectors, watch=watch), History, Limits, size=(170, 40)) as screen:
        await screen.shows("codex week 41%", "(2d ago)")
        await screen.act("limits")
        await screen.shows("77 tok")


async def test_the_screen_says_when_the_limit_that_stopped_an_agent_resets(home, now):
    refused(home, now - 100, now + HOUR)
    later = [0]
    async with live_screen(Limits, size=(160, 40), now=lambda: time.time() + later[0]) as screen:
        await screen.shows("claude 5h used up until", "Slim images")
        later[0] = HOUR + 1
        screen.state.changed()
        await screen.shows("Slim images can go on: its limit has reset")
        await screen.until(lambda: "used up" not in screen.text)

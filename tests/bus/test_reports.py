"""`deck health` and `deck brief`."""

import re

from markdown_it import MarkdownIt

from deck.analysis.brief import Brief
from deck.analysis.health import Health
from deck.model.events import Request
from deck.model.fleet import Fleet
from deck.model.origin import Origin
from deck.present.inbox import Inbox
from tests.support.bus import ago, event, spool
from tests.support.claude import Transcript
from tests.support.running import deck, deck_json

HOUR = 3600


def a_day():
    spool(
        event(
            "stuck", "tool_call", ago(600), label="Migrate", tool="Bash", subject="upgrade", status="paused"
        ),
        event("broken", "error", ago(HOUR), label="Deploy", why="disk full", cwd="/work/shop"),
        event("mended", "error", ago(3 * HOUR), label="Backup", why="exited with status 1"),
        event("mended", "returned", ago(2 * HOUR)),
        event("quiet", "heartbeat", ago(HOUR), label="Ticker", interval=60),
        event("long", "token_tick", ago(30 * HOUR), label="Crawl", tokens=1000),
        event("long", "refusal", ago(29 * HOUR), subject="an old one"),
        event("long", "refusal", ago(60), by="hook", subject="git push", why="needs a review"),
        event("long", "token_tick", ago(50), tokens=1300),
        event("ancient", "error", ago(40 * HOUR), label="Ancient", tokens=5),
    )


def test_brief_covers_the_last_day_and_no_more():
    a_day()
    brief = deck_json("brief")
    sections = ("needs_you", "failed", "silent", "refused", "finished", "stopped", "working")
    assert [[item["label"] for item in brief[name]] for name in sections] == [
        ["Migrate"], ["Deploy", "Backup"], ["Ticker"], ["Crawl"], ["Backup"], [], ["Crawl"],
    ]  # fmt: skip
    assert (brief["spend"]["tokens"], brief["spend"]["cost_usd"]) == (300, None)
    assert deck_json("brief", "--all")["spend"]["tokens"] == 1305
    lines = deck("brief").stdout.splitlines()
    assert "- **Deploy** (shop, 1h ago): disk full" in lines
    assert "- **Crawl** (1m ago): by hook: git push: needs a review" in lines
    assert lines[-1] == "| **Total** | 300 | ? |"


def test_brief_prices_what_it_can(home):
    Transcript.root(home, start=ago(60)).prompt().reply(tokens=(0, 1_000_000, 0, 0))
    assert "| shop | 1.0M | $15.00 |" in deck("brief").stdout


def test_outside_text_stays_text():
    label = "#(touch x) ![a](http://b.invalid) <img>\x1b[2J\n# Heading"
    spool(event("a", "error", label=label, why=label, host=label, cwd=label))
    brief = deck("brief").stdout
    page = MarkdownIt().render(brief)
    assert set(re.findall(r"<(\w+)", page)) == {"h1", "p", "h2", "ul", "li", "strong"}
    assert page.count("<h1>") == 1 and "![a](http://b.invalid) &lt;img&gt;" in page and "\x1b" not in brief
    assert deck("health", "--line").stdout == "◆1 ✗1 $0.00\n"
    assert "\x1b" not in deck("health").stdout


def test_health():
    assert deck("health", "--line").stdout == "○ $0.00\n"
    assert "Nothing happened." in deck("brief").stdout
    a_day()
    health = deck_json("health")
    assert (health["active"], health["needs_you"], health["failed"]) == (2, 1, 1)
    assert (health["tokens"]["unsplit"], health["cost_usd"]) == (1300, None)
    assert [(host["name"], host["up"], host["agents"]) for host in health["hosts"]] == [("local", True, 5)]
    assert deck("health", "--line").stdout == "▲1 ◆2 ●1 ✗1 ?\n"
    assert deck("health").stdout.splitlines()[1].split() == ["local", "5", "2", "1", "1"]


def test_a_host_that_is_down_shows():
    fleet, links = Fleet(), {"local": "", "ct247": "no route"}
    fleet.add(Origin("ct247", "claude", "file"), [Request(100, "claude:a")])
    assert Health.of(fleet.live(101), {}, Inbox()).line() == "●1 $0.00"
    fleet.reach("ct247", 102, reachable=False)
    brief = Brief.of(fleet, fleet.live(103), 0, links, Inbox())
    assert (len(brief.sections["silent"]), brief.sections["working"]) == (1, [])
    assert "**ct247 could not be read:** no route" in brief.markdown()
    health = Health.of(fleet.live(103), links, Inbox())
    assert health.line() == "!1 $0.00"
    assert [(host["up"], host["why"]) for host in health.as_json()["hosts"]] == [
        (False, "no route"),
        (True, None),
    ]

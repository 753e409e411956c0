"""Takes whatever is in the scratch HOME, or in a file, through every report and every view."""

import gc
import json
import re
from functools import partial
from math import inf

from click.testing import CliRunner

from deck.app.controllers.alerts import Alerts
from deck.app.controllers.feeds.prices import Prices
from deck.app.controllers.feeds.replay import Replay
from deck.cli.main import deck
from deck.cli.reports.load import load
from deck.cli.scope import make_scope
from deck.collector import wire
from deck.collector.setup import collect_once, local_collector
from deck.config.file import Config
from deck.hosts.intake.intake import BATCH_LIMIT
from deck.model.events import unpack
from deck.model.problems import UserError
from deck.widgets.state import DeckState
from deck.widgets.view_table import VIEWS
from tests.support.screens import WIDE, screen_of

ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
REPORTS = ("ls", "usage", "signals", "health", "brief", "mine", "check")


def report(*arguments):
    """What the command prints, run in this process. A UserError is a fair answer to bad input."""
    try:
        done = CliRunner().invoke(deck, list(map(str, arguments)))
    finally:
        gc.enable()
    if not isinstance(done.exception, UserError | SystemExit | None):
        raise done.exception
    assert not (found := ACTIVE.search(done.output)), (arguments, done.output[: found.end()][-200:])
    return done.stdout


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse) if text else None


def through_reports(*targets):
    """Returns the agents that `ls` lists."""
    scope = targets or ["--all"]
    found = {}
    for name in REPORTS:
        report(name, *scope)
        found[name] = strict_json(report(name, *scope, "--json"))
    report("usage", *scope, "--csv", "--by", "model")
    report("usage", *scope, "--by", "project")
    report("ls", *scope, "--at", "2s")
    strict_json(report("export", *scope, "--bodies", "-o", "-"))
    if not targets:
        report("doctor")
        strict_json(report("doctor", "--json"))
        for command in (["inbox"], ["limits"], ["search", "e"], ["usage", "--all", "--by", "session"]):
            report(*command)
            strict_json(report(*command, "--json"))
    agents = found["ls"]["agents"] if found["ls"] else []
    for agent in agents[:2] if not targets else ():
        report("show", "--", agent["id"])
        report("diff", "--subtree", "--", agent["id"])
    assert all(count is None or count >= 0 for agent in agents for count in agent["tokens"].values())
    return agents


def through_wire():
    """Returns the problems that the collector reports."""
    frames, heard = wire.reports(), []
    collector = local_collector(Config.load(), lambda report: heard.extend(frames.feed(wire.frame(report))))
    collect_once(collector, wire.Watch(-inf), lambda done, total: None)
    batches = [batch for batch in heard if isinstance(batch, wire.Batch)]
    for batch in batches:
        events = unpack(batch.events) if batch.events else []
        assert len(batch.events) <= BATCH_LIMIT
        collector.fetch(wire.Fetch(1, batch.engine, batch.origin, events))
    return [problem.message for batch in batches for problem in batch.problems or ()]


async def through_screen(*targets, size=WIDE):
    try:
        loaded = load(make_scope(tuple(map(str, targets)), None, not targets, None, ()))
    except UserError:
        return
    finally:
        gc.enable()
    state = DeckState(loaded.config, loaded.fleet, window=inf, step=True)
    recordings = loaded.opened.recordings
    async with screen_of(state, partial(Replay, recordings=recordings), Prices, Alerts, size=size) as screen:
        tour = "down last open back detail back restart step trouble live"
        for action in [
            *(one for view in VIEWS for one in f"view_{view} {tour}".split()),
            *["view_tree", "preview", "next_part", "back", "review", "last", "previous_turn", "back"],
            "alerts",
            "back",
            "problems",
        ]:
            await screen.act(action)
            # The terminal would have obeyed a control character, so look at what is sent to it.
            drawn = "".join(strip.text for strip in screen.app.screen._compositor.render_strips())
            assert not ACTIVE.search(drawn), drawn

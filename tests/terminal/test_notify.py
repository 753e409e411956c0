import os
import shlex
import signal
import time
from functools import partial
from math import inf

import pytest

from deck.analysis.notices import Notices
from deck.app.controllers import notifications
from deck.app.controllers.alerts import Alerts
from deck.app.controllers.feeds.collectors import Collectors
from deck.collector import wire
from deck.config.file import Config
from deck.control.desktop import sequence
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import Origin
from deck.model.status import Status
from deck.widgets.state import DeckState
from tests.support.claude import Transcript
from tests.support.running import eventually, until
from tests.support.screens import screen_of


class Watch:
    """One host, whose clock the test moves."""

    def __init__(self):
        self.fleet, self.notices = Fleet(), Notices(120, lambda agent: "box")
        self.now, self.listening = 1000.0, {}

    def tell(self, status, agent="one", parent="", t=None):
        t, name = t or self.now, f"bus:{agent}"
        events = [e.Profile(t, name, self_reported=True), e.StatusChange(t, name, status, f"it is {status}")]
        self.fleet.add(
            Origin("box", "test", agent), events + [e.Link(t, name, f"bus:{parent}")] * bool(parent)
        )
        return self

    def catch_up(self):
        self.listening = {"box": self.now}
        return self

    def after(self, seconds=1):
        self.notices.look(self.fleet.live(self.now), self.listening)
        self.now += seconds
        return [(n.agent.native_id, n.text) for n in self.notices.take_due(self.fleet.live(self.now))]


@pytest.fixture
def watch():
    made = Watch().tell(Status.RUNNING)
    assert made.after() == made.catch_up().after() == []
    return made


def test_nothing_is_said_of_what_was_so_at_the_start():
    watch = Watch().tell(Status.RUNNING).tell(Status.BLOCKED, "two")
    assert watch.after() == []
    assert watch.tell(Status.FAILED).catch_up().after() == watch.after() == []


def test_each_change_is_said_once(watch):
    for _ in range(2):
        assert watch.tell(Status.BLOCKED).after() == [("one", "needs you: it is blocked")]
        assert watch.tell(Status.BLOCKED).after() == watch.tell(Status.RUNNING).after() == []
    assert watch.tell(Status.FAILED).after() == [("one", "failed: it is failed")]
    assert watch.tell(Status.FAILED).after() == []


def test_a_change_that_does_not_hold_is_not_said(watch):
    assert watch.tell(Status.BLOCKED).after(0.1) == watch.tell(Status.RUNNING).after() == []


def test_only_a_long_job_of_a_root_is_said_to_have_finished(watch):
    assert watch.tell(Status.DONE).after() == []
    assert watch.tell(Status.RUNNING).tell(Status.RUNNING, "child", "one").after(150) == []
    assert watch.tell(Status.DONE, "child").after(30) == []
    assert watch.tell(Status.DONE).after() == [("one", "finished after 3m")]


def test_a_family_that_fails_together_is_one_notice(watch):
    watch.tell(Status.RUNNING, "child", "one").after()
    assert watch.tell(Status.FAILED, "child").tell(Status.FAILED).after() == [("one", "failed: it is failed")]


def test_a_new_agent_is_news_and_history_is_not(watch):
    watch.tell(Status.FAILED, "old", t=500).tell(Status.FAILED, "new")
    assert watch.after() == [("new", "failed: it is failed")]


def test_nothing_is_said_while_stale_or_on_reconnecting(watch):
    watch.fleet.reach("box", watch.now, reachable=False)
    assert watch.tell(Status.BLOCKED).after() == []
    watch.listening = {}
    assert watch.tell(Status.FAILED, "two").after() == []
    watch.fleet.reach("box", watch.now, reachable=True)
    assert watch.catch_up().after() == watch.after() == []
    assert watch.tell(Status.FAILED).after() == [("one", "failed: it is failed")]


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("xterm-256color", "\x1b]9;deck: 4,␇␛]0,x\x07"),
        ("xterm-kitty", "\x1b]99;;deck: 4,␇␛]0,x\x07"),
        ("foot", "\x1b]777;notify;deck;4,␇␛]0,x\x07"),
        ("tmux-256color", "\x1bPtmux;\x1b\x1b]9;deck: 4,␇␛]0,x\x07\x1b\\"),
    ],
)
def test_outside_text_stays_text_in_a_notification(term, expected):
    assert sequence("auto", term, "4;\x07\x1b]0;x") == expected


def test_a_prompt_rings_notifies_titles_and_runs_the_command_once(tmux, desk, home):
    told, seen = home / "told", home / "seen"
    (home / ".config/deck").mkdir(parents=True)
    command = f'echo "$DECK_NOTICE_OCCASION $DECK_NOTICE_AGENT_ID $DECK_NOTICE_MESSAGE" >>{told}'
    (home / ".config/deck/config.toml").write_text(f"[notify]\ncommand = '{command}'\n")
    early, talk = tmux.agent(home, session="early", status="waiting"), tmux.agent(home)
    deck = desk.deck("--step")
    # The user's terminal shows another window of deck's session.
    desk("new-window", "-t", deck.replace("%", "$"), "cat")
    attach = ["env", "-u", "TMUX", "TERM=xterm-256color", *desk.argv, "attach"]
    terminal = tmux.start(attach, size=(120, 37))
    tmux("pipe-pane", "-t", terminal, f"cat >{shlex.quote(str(seen))}")
    until(lambda: desk.clients() and desk.fact(deck, "pane_title") == "deck: 1 needs you, 1 to review")
    desk.shows(deck, "1 to review")
    until(lambda: "reading history" not in desk.text(deck))
    assert desk.fact(deck, "window_bell_flag") == "0"
    talk.clock[0] = time.time() - 2
    talk.prompt("Deploy").call(arguments={"command": "echo $(touch ran) API_KEY=hunter2"})
    desk.shows(deck, "Bash echo")
    talk.run_as(talk.pid, "waiting", waitingFor="permission prompt")
    words = "▲ Work on root (home) needs you: Bash echo $(touch ran) API_KEY=***"
    until(lambda: f"\x1b]9;deck: {words}\x07".encode() in seen.read_bytes())
    assert desk.fact(deck, "window_bell_flag") == "1" and desk.fact(deck, "pane_title") == "deck: 2 need you"
    tmux("kill-pane", "-t", early.pane)
    until(lambda: desk.fact(deck, "pane_title").startswith("deck: 1 needs you"))
    desk.keys(deck, "q")
    desk.shows(deck, "ended with 0")
    assert told.read_text() == f"needs-you claude:root {words}\n"
    assert not desk.fact(deck, "pane_title").startswith("deck")


def notified_screen(told, *names):
    command = ["sh", "-c", f'echo "$DECK_NOTICE_OCCASION $DECK_NOTICE_AGENT_ID" >>{told}']
    state = DeckState(Config({"notify": {"command": command}}), window=inf)
    return screen_of(
        state, partial(Collectors, watch=wire.Watch(-inf), names=names), notifications.Notifications, Alerts
    )


async def test_what_a_host_tells_on_reconnecting_is_not_news(network, home):
    box, told = network.host("box"), home / "told"
    talks = [Transcript.root(box.home, name, time.time() - 9).prompt(name) for name in ("during", "after")]
    async with notified_screen(told, "box") as screen:
        connection = screen.state.hosts.connections["box"]
        await eventually(lambda: connection.progress.complete)
        await screen.settle()
        os.kill(box.collectors()[-1], signal.SIGKILL)
        talks[0].call("AskUserQuestion")
        await screen.shows("1 need")
        await eventually(lambda: connection.progress.complete and not connection.down_since)
        await screen.settle()
        talks[1].call("AskUserQuestion")
        assert await eventually(lambda: told.exists() and told.read_text()) == "needs-you claude:after\n"


async def test_a_guards_alert_is_notified(home, monkeypatch):
    monkeypatch.setattr(notifications, "CATCHING_UP", 0)
    talk, told = Transcript.root(home, start=time.time() - 2).prompt(), home / "told"
    async with notified_screen(told) as screen:
        await eventually(lambda: screen.state.hosts.complete)
        await screen.settle()
        talk.clock[0] = time.time()
        for _ in range(12):
            talk.result(talk.call(), "no such file", error=True)
        assert await eventually(lambda: told.exists() and told.read_text()) == "alert claude:root\n"

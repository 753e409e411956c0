import os
import signal

import psutil
import pytest

from deck.analysis.guards import alert_command
from deck.analysis.guards.alerts import NONE_ALLOWED, Alert, Guard
from deck.config.paths import data_folder
from deck.model.problems import UserError
from tests.support.running import until
from tests.support.runs import World


@pytest.fixture
def alerts(home, monkeypatch):
    monkeypatch.chdir(home)
    agent = (world := World()).agent()
    return [(Alert(Guard.ORPHAN, agent.id, world.t, "alone", 1, NONE_ALLOWED), world.frame().get(agent.id))]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_what_the_command_leaves_running_is_not_waited_for(alerts, home, monkeypatch):
    monkeypatch.setattr(alert_command, "TIMEOUT", 10)
    try:
        alert_command.announce(["sh", "-c", "sleep 60 & echo $! > pid"], alerts)
    finally:
        os.kill(int((home / "pid").read_text()), signal.SIGKILL)


def test_a_command_that_hangs_is_ended_with_its_children(alerts, home, monkeypatch):
    monkeypatch.setattr(alert_command, "TIMEOUT", 2)
    with pytest.raises(UserError, match=r"guards\.on_alert: sh .* 2s"):
        alert_command.announce(["sh", "-c", "sleep 60 & echo $! > pid; wait"], alerts)
    until(lambda: has_ended(int((home / "pid").read_text())))


def test_an_old_alert_that_is_still_listed_is_not_announced_again(alerts, home):
    for _ in range(2):
        alert_command.announce(["sh", "-c", "echo once >> log"], alerts)
        os.utime(data_folder() / "announced-1" / alerts[0][0].id, (1e9, 1e9))
    assert (home / "log").read_text() == "once\n"

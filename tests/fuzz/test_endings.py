"""However deck ends, the terminal is restored, no child is left and no traceback is shown."""

import os
import pty
import select
import signal
import subprocess
import sys
import termios

import psutil
import pytest

from tests.support.claude import Transcript
from tests.support.running import DECK, until

SLOW_WORKERS = """
import os, time
from deck.collector.index import indexer
from deck.cli.main import main
os.sched_getaffinity = lambda pid: {0, 1}
indexer.WORTH_WORKERS = 2
def _update_share(index, sources, share, for_ledger):
    os.write(2, b"%d\\n" % os.getpid())
    time.sleep(600)
indexer._update_share = _update_share
main()
"""


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_just_as_the_screen_opens(number):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (30, 100))
    shown = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0.1 * (text not in shown))[0] and text not in shown:
            shown.extend(os.read(ours, 1 << 16))
        return text in shown

    with subprocess.Popen(DECK, stdin=theirs, stdout=theirs, stderr=theirs) as screen:
        until(lambda: shows(b"\x1b[?1049h"))
        screen.send_signal(number)
        until(lambda: shows(b"\x1b[?1049l"))
        until(lambda: shows(b"Traceback") or screen.poll() is not None)
    assert (screen.returncode, bool(termios.tcgetattr(theirs)[3] & termios.ECHO)) == (128 + number, True)
    os.close(ours)
    os.close(theirs)


@pytest.fixture
def indexing(home):
    """A report whose workers have begun, and one of them."""
    for name in "abcd":
        Transcript.root(home, name).prompt().reply()
    command = [sys.executable, "-c", SLOW_WORKERS, "ls", "--all"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as report:
        worker = psutil.Process(int(report.stderr.readline()))
        children = psutil.Process(report.pid).children()
        yield report, worker
        for process in children:
            if not gone(process):
                process.kill()


def test_workers_end_with_a_report_that_is_killed(indexing):
    report, worker = indexing
    report.kill()
    assert until(lambda: gone(worker))


def test_a_report_does_the_work_of_a_worker_that_is_killed(indexing):
    report, worker = indexing
    worker.kill()
    assert report.communicate()[0].count(b"Fix the cart") == 4


@pytest.mark.parametrize("command", ["ls --all", "usage --all --csv", "export --all -o -"])
def test_output_that_cannot_be_written(home, command):
    Transcript.root(home).prompt().reply()

    def said(output, **environment):
        argv = [*DECK, *command.split()]
        done = subprocess.run(argv, stdout=output, stderr=subprocess.PIPE, env=os.environ | environment)
        return done.returncode, done.stderr.decode()

    reading, writing = os.pipe()
    os.close(reading)
    assert said(writing) == (1, "")
    os.close(writing)
    assert said(subprocess.DEVNULL, PYTHONIOENCODING="latin-1")[0] == 0
    if os.path.exists("/dev/full"):
        with open("/dev/full", "w") as full:
            assert said(full) == (1, "deck: No space left on device\n")

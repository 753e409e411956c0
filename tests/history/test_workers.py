import subprocess
import sys

import pytest

from tests.support.running import PATIENCE

FEW_FORKS = """
import errno, os, sys
from deck.history.workers import on_all_cores
os.sched_getaffinity = lambda pid: {0, 1}
real_fork, allowed = os.fork, iter(range(int(sys.argv[1])))
def fork():
    if next(allowed, None) is None:
        raise OSError(errno.EAGAIN, "Resource temporarily unavailable")
    return real_fork()
os.fork = fork
assert list(on_all_cores(lambda number: -number, range(1000))) == [-number for number in range(1000)]
"""


@pytest.mark.parametrize("forks", [0, 1, 2])
def test_the_work_is_done_however_few_processes_the_system_allows(forks):
    subprocess.run([sys.executable, "-c", FEW_FORKS, str(forks)], check=True, timeout=PATIENCE)

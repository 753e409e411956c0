import asyncio
import os
import time
from contextlib import asynccontextmanager, suppress
from math import inf

import pytest

from deck.collector.wire import Watch
from deck.config.file import Config
from deck.hosts.hosts import Hosts
from deck.model.fleet import Fleet
from tests.support.ssh import SSHD, Network


@pytest.fixture
def network(home, tmp_path):
    made = Network(home, tmp_path / "hosts")
    yield made
    made.close()


@pytest.fixture
def sshd():
    if not SSHD and not os.environ.get("CI"):
        pytest.skip("OpenSSH's server is not installed")
    return "sshd"


@pytest.fixture(params=["asyncssh", "sshd"])
def server(request):
    return request.getfixturevalue("sshd") if request.param == "sshd" else request.param


@pytest.fixture(params=["builtin", "system"])
def client(request):
    return request.param


class Listener(Hosts):
    def __init__(self, names, client="builtin", ask=None, **section):
        self.fleet, self.on_change = Fleet(), lambda: None
        config = Config({"hosts": {"system_ssh": list(names) * (client == "system"), **section}})
        super().__init__(self.fleet, config, Watch(-inf), lambda: self.on_change(), names=names, ask=ask)

    def agents(self, later=0):
        return {agent.native_id: agent for agent in self.fleet.live(time.time() + later).agents()}

    @asynccontextmanager
    async def running(self):
        task = asyncio.create_task(self.run())
        try:
            yield self
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


@pytest.fixture
async def listener():
    made = []

    def make(*names, **options):
        made.append(Listener(names, **options))
        return made[-1]

    yield make
    for one in made:
        one.close()
    await asyncio.sleep(0)

"""A stand-in at its prompts in a tmux pane, and a deck that is connected to its host."""

import asyncio
import json
import sys
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from deck.collector.wire import Watch
from deck.config.file import Config
from deck.control.drive import Driver
from deck.hosts.hosts import Hosts
from deck.model.fleet import Fleet
from tests.support.claude import Transcript
from tests.support.running import eventually


class AtPrompts:
    def __init__(self, tmux, home, commands, lag=0.0):
        self.talk = Transcript.root(home, start=time.time() - 5, cwd=str(home)).prompt("Build it")
        standin = Path(__file__).with_name("dialog_standin.py")
        self.pane = tmux.start(
            [sys.executable, "-IS", standin, self.talk.path, lag, *commands], size=(80, 16)
        )
        self.pid = int(tmux.fact(self.pane, "pane_pid"))
        tmux.shows(self.pane, "Do you want to proceed?")
        self.talk.run_as(self.pid, "waiting", waitingFor="permission prompt")

    def typed(self):
        """Each key that it has read, with the time."""
        path = Path(f"{self.talk.path}.keys")
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def answers(self):
        records = map(json.loads, self.talk.path.read_text().splitlines()[1:])
        return [one["message"]["content"][0]["content"] for one in records if one["type"] == "user"]


class Desk:
    def __init__(self):
        self.fleet, self.config = Fleet(), Config.load()
        self.hosts = Hosts(self.fleet, self.config, Watch(time.time() - 600), lambda: None)
        self.driver = Driver(self.fleet, self.hosts, read_only=False)

    async def prompt(self, command):
        """The agent that asks to run this, and its prompt."""

        def asking():
            agents = self.fleet.live(time.time()).agents()
            return next(
                (one for one in agents if one.asks and one.tool and one.tool.summary == command), None
            )

        agent = await eventually(asking)
        return agent, await self.driver.read_prompt(agent)


@asynccontextmanager
async def connected_desk():
    desk = Desk()
    running = asyncio.create_task(desk.hosts.run())
    try:
        yield desk
    finally:
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running

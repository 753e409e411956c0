"""A host reached with asyncssh. All of its streams share one connection."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from deck.hosts.questions import Ask, attempt
from deck.hosts.ssh import login_shell
from deck.hosts.transport import Pty, Stream

if TYPE_CHECKING:
    from deck.hosts.ssh.client import Link


def system_ssh_advice(name: str) -> str:
    return f"If `ssh {name}` works, run: deck hosts add --system-ssh {name}"


class Keyring:
    """The keys that the user has unlocked, in memory alone, so that one passphrase serves every host."""

    def __init__(self) -> None:
        self.unlocked: dict[str, object] = {}
        self.refusals: Counter[str] = Counter()  # how often the user would not unlock each
        self.turn = asyncio.Lock()


class BuiltinSsh:
    def __init__(self, name: str, ask: Ask | None, keyring: Keyring) -> None:
        self._name, self._ask, self._keyring = name, ask, keyring
        self._link: Link | None = None
        self._connecting = asyncio.Lock()

    async def open(self, argv: Sequence[str], pty: Pty | None = None) -> Stream:
        line = login_shell.command_line(argv, pty)
        async with self._connecting:
            if self._link is None or not self._link.alive:
                self.close()
                await asyncio.to_thread(import_module, "deck.hosts.ssh.client")
                from deck.hosts.ssh.client import connect

                async with attempt(self._name, self._ask) as asking:
                    self._link = await connect(self._name, asking, self._keyring)
            link = self._link
        async with attempt(self._name, None):
            return await login_shell.skip_chatter(await link.start(line, pty), pty)

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

"""A host reached with asyncssh. All of its streams share one connection."""

import asyncio
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from deck.hosts.questions import Ask, Keyring, attempt
from deck.hosts.ssh import login_shell
from deck.hosts.transport import Pty, Stream

if TYPE_CHECKING:
    from deck.hosts.ssh.client import SshConnection


class BuiltinSsh:
    def __init__(self, name: str, ask: Ask | None, keyring: Keyring) -> None:
        self._name, self._ask, self._keyring = name, ask, keyring
        self._connection: SshConnection | None = None
        self._connecting = asyncio.Lock()

    async def open(self, argv: Sequence[str], pty: Pty | None = None) -> Stream:
        line = login_shell.command_line(argv, pty)
        async with self._connecting:
            if self._connection is None or not self._connection.alive:
                self.close()
                await asyncio.to_thread(import_module, "deck.hosts.ssh.client")
                from deck.hosts.ssh.client import connect

                async with attempt(self._name, self._ask) as prompter:
                    self._connection = await connect(self._name, prompter, self._keyring)
            connection = self._connection
        async with attempt(self._name, None):
            return await login_shell.skip_login_output(await connection.start(line, pty), pty)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

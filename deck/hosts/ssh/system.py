"""A host reached with the system's `ssh`, for what asyncssh lacks."""

import asyncio
import shlex
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from deck.hosts.local import ChildStream, Local, spawn
from deck.hosts.questions import CANCELLED, YES, Ask, Denied, HostKeyRefused, LoginPrompter, Wants, attempt
from deck.hosts.ssh import login_shell
from deck.hosts.transport import CHUNK, Pty, Stream, run
from deck.model.problems import UserError

_STRICT = ("-oStrictHostKeyChecking=yes", "-oNoHostAuthenticationForLocalhost=no")

# ssh runs this with a question as its argument, and reads the answer from its output.
_ASKPASS = """
import os, socket, sys
if os.environ.get("SSH_ASKPASS_PROMPT") != "none":
    deck = socket.socket(socket.AF_UNIX)
    deck.connect(sys.argv[1])
    deck.sendall(os.fsencode(os.environ.get("SSH_ASKPASS_PROMPT", "") + ":" + sys.argv[2]) + bytes(1))
    answer = deck.makefile("rb").read()
    sys.stdout.buffer.write(answer)
    sys.exit(not answer)
"""


class SystemSsh:
    """With `strict`, only a known host key will do, whatever the user's SSH config allows."""

    def __init__(self, name: str, ask: Ask | None, *, strict: bool = False) -> None:
        self._name, self._ask, self._strict = name, ask, strict
        self._sharing: list[str] | None = None

    async def open(self, argv: Sequence[str], pty: Pty | None = None) -> Stream:
        if self._sharing is None:
            self._sharing = await _sharing_options(self._name)
        options = [
            "-tt" if pty else "-T",
            "-enone",  # or a typed "~." would hang up
            f"-oServerAliveInterval={login_shell.KEEP_ALIVE}",
            f"-oServerAliveCountMax={login_shell.MISSED_KEEP_ALIVES}",
            *([] if self._ask else ["-oBatchMode=yes"]),
            *(_STRICT if self._strict else []),
            *self._sharing,
        ]
        command = login_shell.ssh_argv(self._name, login_shell.command_line(argv, pty), *options)
        ssh: ChildStream | None = None

        def give_up() -> None:
            """Left alone, ssh would try an empty password, which counts against the account."""
            if ssh:
                ssh.kill()

        async with attempt(self._name, self._ask) as prompter, _askpass(prompter, give_up) as variables:
            try:
                ssh = await spawn(command, pty, variables, own_stderr=True)
                return await login_shell.skip_login_output(ssh, pty)
            except OSError as error:
                raise UserError(f"the system's ssh cannot be run: {error.strerror}") from None
            except UserError as error:
                if "Host key verification failed" in str(error):
                    advice = f"`ssh {self._name}` says why"
                    raise HostKeyRefused(f"its host key is unknown or has changed: {advice}") from None
                if prompter.declined:
                    raise Denied(CANCELLED) from None
                raise Denied(str(error)) if "Permission denied" in str(error) else error from None

    def close(self) -> None:
        pass  # each stream has its own ssh


async def _sharing_options(name: str) -> list[str]:
    """With ControlMaster, the user's own sessions may join deck's ssh, and must not end when deck ends it.

    ControlPersist moves the shared connection to a process of its own, which stays while anyone uses it.
    """
    settings = (await run(Local(), login_shell.ssh_argv(name, "true", "-G"))).output.splitlines()
    would_end = b"controlpersist no" in settings and b"controlmaster false" not in settings
    return ["-oControlPersist=1"] if would_end else []


@asynccontextmanager
async def _askpass(prompter: LoginPrompter, give_up: Callable[[], None]) -> AsyncIterator[dict[str, str]]:
    """The environment in which ssh puts its questions to deck, through a socket in a private folder."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, asyncio.CancelledError):
            kind, _, text = (await reader.readuntil(b"\0"))[:-1].decode(errors="replace").partition(":")
            if kind == "confirm" or "(yes/no" in text:
                question, choices, _ = text.partition(" (yes/no")
                agreed = await prompter(f"{question}?" if choices else question, Wants.CONSENT)
                writer.write(b"yes\n" if agreed == YES else b"")
            elif (secret := await prompter(text)) is not None:
                writer.write(secret.encode() + b"\n")
            else:
                give_up()

    with tempfile.TemporaryDirectory(prefix="deck-") as folder:
        program, socket = Path(folder, "ask"), f"{folder}/socket"
        relay = shlex.join([sys.executable, "-I", "-S", "-c", _ASKPASS, socket])
        program.write_text(f'#!/bin/sh\nexec {relay} "$@"\n')
        program.chmod(0o700)
        with closing(await asyncio.start_unix_server(answer, socket, limit=4 * CHUNK)):
            yield {"SSH_ASKPASS": str(program), "SSH_ASKPASS_REQUIRE": "force"}

"""One connection to a host, through any jump hosts, as the user's ~/.ssh/config describes it."""

import asyncio
import getpass
import logging
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import asyncssh
from asyncssh import SSHClientConnection, SSHClientProcess, SSHKey
from asyncssh.config import SSHClientConfig, SSHConfig
from asyncssh.public_key import get_default_public_key_algs

from deck.config.sections.hosts import Address, address_of
from deck.hosts.questions import CANCELLED, Denied, HostKeyRefused, Keyring, LoginPrompter, Wants
from deck.hosts.ssh import login_shell
from deck.hosts.ssh.host_keys import HostKeys
from deck.hosts.ssh.identities import TRIES, Identities
from deck.hosts.ssh.login_shell import system_ssh_advice
from deck.hosts.transport import CHUNK, Pty, Stderr, ending
from deck.model.problems import UserError
from deck.model.text import brief

MOST_JUMPS = 8
MOST_CHALLENGES = 8
SSH_FAILED = 255

# asyncssh kills a ProxyCommand and does not wait for it. Python 3.11 complains if it ends after the loop has.
logging.getLogger("asyncio").addFilter(lambda record: "that handles pid" not in str(record.msg))


async def connect(name: str, prompter: LoginPrompter, keyring: Keyring) -> "SshConnection":
    connection = SshConnection(prompter, keyring)
    advice = system_ssh_advice(name)
    try:
        await connection.reach(name)
    except BaseException as error:
        connection.close()
        if isinstance(error, asyncssh.PermissionDenied):
            if prompter.declined:
                raise Denied(CANCELLED) from None
            unasked = "" if prompter.can_ask else " There is no terminal on which to ask for a secret."
            raise Denied(f"it accepted no key or password.{unasked} {advice}") from None
        if isinstance(error, socket.gaierror):
            raise UserError(f"its name is not known ({error.strerror}). {advice}") from None
        if isinstance(error, OSError):
            cause = os.strerror(error.errno) if error.errno else brief(str(error)) or "no answer"
            raise UserError(
                f"{error.filename}: {cause}. {advice}" if error.filename else cause.lower()
            ) from None
        if isinstance(error, asyncssh.Error | ValueError):
            raise UserError(f"{brief(str(error), 300)}. {advice}") from None
        raise
    return connection


class SshConnection:
    def __init__(self, prompter: LoginPrompter, keyring: Keyring) -> None:
        self._prompter, self._keyring = prompter, keyring
        self._hops: list[SSHClientConnection] = []
        self._jumps = 0
        self.lost = ""  # why

    @property
    def alive(self) -> bool:
        return not self._hops[-1].is_closed()

    def close(self) -> None:
        for hop in reversed(self._hops):
            hop.abort()

    async def start(self, line: str, pty: Pty | None) -> "ChannelStream":
        terminal: dict[str, Any] = {"term_type": pty.term, "term_size": pty[:2]} if pty else {}
        try:
            process: SSHClientProcess[bytes] = await self._hops[-1].create_process(
                line, encoding=None, request_pty=bool(pty), x11_forwarding=False, **terminal
            )
        except (asyncssh.Error, OSError) as error:
            raise UserError(self.lost or f"it would not run a command: {brief(str(error))}") from None
        return ChannelStream(process, self)

    async def reach(self, name: str, through: Sequence[str] = ()) -> SSHClientConnection:
        """Jump hosts are reached here, as asyncssh would neither ask about their keys nor for passwords."""
        if (jumps := self._jumps) > MOST_JUMPS:
            raise UserError(f"its ProxyJump goes round in a circle, or has over {MOST_JUMPS} hops")
        self._jumps, address = jumps + 1, address_of(name.strip())
        config, host_keys, identities = await asyncio.to_thread(self._read_files, address)
        through = through or [hop for hop in cast(str, config.get("ProxyJump") or "").split(",") if hop]
        tunnel = await self.reach(through[-1], through[:-1]) if through else None
        while True:
            self._prompter.restart_timeout(cast(int | None, config.get("ConnectTimeout")))
            try:
                self._hops.append(await self._sign_in(address, config, tunnel, host_keys, identities))
                return self._hops[-1]
            except asyncssh.HostKeyNotVerifiable as error:
                if host_keys.unknown_key is None:
                    if host_keys.give_up_certificates(str(error)):
                        continue
                    raise HostKeyRefused(f"its host key is refused: {brief(str(error))}") from None
            await host_keys.ask_about_unknown_key(self._prompter)

    def _read_files(self, address: Address) -> tuple[SSHConfig, HostKeys, Identities]:
        config = read_settings(address)
        host_keys = HostKeys(
            config, cast(str, config.get("Hostname", address.host)), cast(int, config.get("Port", 22))
        )
        return config, host_keys, Identities(config, self._prompter, self._keyring)

    async def _sign_in(
        self,
        address: Address,
        config: SSHConfig,
        tunnel: SSHClientConnection | None,
        keys: HostKeys,
        identities: Identities,
    ) -> SSHClientConnection:
        options = identities.options | connect_options(config)
        if not keys.trusted and not keys.authorities:  # a certificate could not be checked, or asked about
            options["server_host_key_algs"] = [name.decode() for name in get_default_public_key_algs()]
        return await asyncssh.connect(
            address.host,
            address.port or (),
            username=address.user or (),
            config=login_shell.ssh_config() or None,
            tunnel=tunnel,
            client_factory=lambda: _Client(self, address.host, self._prompter, keys, identities),
            known_hosts=(keys.trusted, keys.authorities, keys.revoked),
            connect_timeout=None,  # `prompter` keeps the time
            login_timeout=0,
            keepalive_interval=login_shell.KEEP_ALIVE,
            keepalive_count_max=login_shell.MISSED_KEEP_ALIVES,
            **options,
        )


class _Client(asyncssh.SSHClient):
    def __init__(
        self,
        connection: SshConnection,
        host: str,
        prompter: LoginPrompter,
        keys: HostKeys,
        identities: Identities,
    ) -> None:
        self._connection, self._host, self._prompter = connection, host, prompter
        self._keys, self._identities = keys, identities
        self._passwords = self._rounds = self._challenges = 0
        self._signed_in = False

    def connection_made(self, conn: SSHClientConnection) -> None:
        self._identities.arrange_agent_keys(conn)

    def begin_auth(self, username: str) -> None:
        self._prompter.restart_timeout()  # as in ssh, ConnectTimeout covers only the handshake

    def auth_completed(self) -> None:
        self._signed_in = True

    def connection_lost(self, exc: Exception | None) -> None:
        if self._signed_in and not self._connection.lost:
            silent = "keepalive" in str(exc)
            self._connection.lost = "it stopped answering" if silent else "the connection was lost"

    def validate_host_public_key(self, host: str, addr: str, port: int, key: SSHKey) -> bool:
        return self._keys.accepts(key)

    async def public_key_auth_requested(self) -> SSHKey | None:
        return await self._identities.unlock_next()

    async def password_auth_requested(self) -> str | None:
        self._passwords += 1
        wrong = "Wrong. " if self._passwords > 1 else ""
        question = f"{wrong}Password for {self._host}:"
        return await self._prompter(question) if self._passwords <= TRIES else None

    def kbdint_auth_requested(self) -> str | None:
        # A server may offer this and then have nothing to ask, which is not worth a second round.
        self._rounds += 1
        worth_it = self._rounds <= min(self._challenges + 1, TRIES)
        return "" if worth_it and self._prompter.can_ask and not self._prompter.declined else None

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        answers = []
        for prompt, echo in prompts:
            self._challenges += 1
            # The host wrote this, and it must not pass for deck's own question about a passphrase.
            text = "\n".join(filter(None, [f"{self._host} asks:", *map(brief, (name, instructions, prompt))]))
            wants = Wants.TEXT if echo else Wants.SECRET
            if self._challenges > MOST_CHALLENGES or (answer := await self._prompter(text, wants)) is None:
                return None
            answers.append(answer)
        return answers


class ChannelStream:
    def __init__(self, process: SSHClientProcess[bytes], connection: SshConnection) -> None:
        self._process, self._connection = process, connection
        self._stderr = Stderr(lambda size: _read(process.stderr, size))

    async def read(self) -> bytes:
        return await _read(self._process.stdout, CHUNK)

    def write(self, data: bytes) -> None:
        with suppress(OSError, asyncssh.Error):
            self._process.stdin.write(data)

    def end_input(self) -> None:
        with suppress(OSError, asyncssh.Error):
            self._process.stdin.write_eof()

    def resize(self, columns: int, rows: int) -> None:
        with suppress(OSError, asyncssh.Error):
            self._process.change_terminal_size(columns, rows)

    async def wait(self) -> int:
        await self._process.wait_closed()
        return SSH_FAILED if self._process.returncode is None else self._process.returncode

    async def close(self) -> str:
        process = self._process
        try:
            if process.stdout.at_eof():  # its status is on the way
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.wait(), 1)
        finally:
            process.channel.abort()
            said = await self._stderr.last_line()
        if process.returncode is None:
            return self._connection.lost or said or "it was hung up on"
        return said if said and process.returncode >= 0 else ending(process.returncode)


async def _read(reader: asyncssh.SSHReader[bytes], size: int) -> bytes:
    try:
        return await reader.read(size)
    except (OSError, asyncssh.Error):
        return b""


class _ClientConfig(SSHClientConfig):
    # asyncssh splits ProxyCommand into words, which loses what a shell would make of it. It skips the others.
    _handlers = SSHClientConfig._handlers | {
        option.lower(): (option, SSHConfig._set_string)
        for option in ("ProxyCommand", "ProxyUseFdpass", "RevokedHostKeys")
    }


def read_settings(address: Address) -> SSHConfig:
    host, user, port = address
    whom = (getpass.getuser(), user or (), host, port or (), (), ())
    config = _ClientConfig.load(None, login_shell.ssh_config(), False, False, False, *whom)
    if config.has_match_final():
        config = _ClientConfig.load(config, login_shell.ssh_config(), True, False, True, *whom)
    return config


def connect_options(config: SSHConfig) -> dict[str, Any]:
    """For `asyncssh.connect`. Raises ValueError for a setting that only the system's ssh can follow."""
    options: dict[str, Any] = {}
    if config.get("RevokedHostKeys"):
        raise ValueError("the built-in SSH does not have RevokedHostKeys")
    if command := config.get("ProxyCommand"):
        if cast(str, config.get("ProxyUseFdpass") or "").lower() in ("yes", "true"):
            raise ValueError("the built-in SSH does not have ProxyUseFdpass")
        options["proxy_command"] = [os.environ.get("SHELL") or "/bin/sh", "-c", f"exec {command}"]
    if (agent := cast(str, config.get("IdentityAgent") or "")).startswith("$"):
        options["agent_path"] = os.environ.get(agent[1:], "")
    return options

"""The user's keys. A passphrase is asked for only when a host would accept its key."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from typing import Any, cast

import asyncssh
from asyncssh import SSHCertificate, SSHClientConnection, SSHKey, SSHKeyPair
from asyncssh.config import SSHConfig

from deck.hosts.questions import Keyring, LoginPrompter

TRIES = 3
_USUAL = [f"~/.ssh/id_{kind}" for kind in ("ed25519", "ecdsa", "rsa", "ed25519_sk", "ecdsa_sk")]


class Identities:
    """Reads files, so it is made in a thread. As in OpenSSH, a file that is missing is passed over."""

    def __init__(self, config: SSHConfig, prompter: LoginPrompter, keyring: Keyring) -> None:
        self._prompter, self._keyring = prompter, keyring
        self._pairs: list[SSHKeyPair] = []
        self._public: list[SSHKey] = []
        self._certificates: list[SSHCertificate] = []
        self._without_public_key: list[str] = []  # the paths of such locked keys
        self._only = bool(config.get("IdentitiesOnly"))
        certificates = cast(list[str], config.get("CertificateFile", []))
        for path in map(os.path.expanduser, cast(list[str], config.get("IdentityFile", _USUAL))):
            self._load(path, [*certificates, f"{path}-cert.pub", path])

    @property
    def options(self) -> dict[str, Any]:
        """For `asyncssh.connect`, to which no keys means the usual ones, and None not even the agent's."""
        if self._only and not self._configured:
            return {"client_keys": None, "public_key_auth": bool(self._without_public_key)}
        only = {"agent_identities": self._configured} if self._only else {}
        return {"client_keys": self._pairs, "client_certs": [], "ignore_encrypted": True, **only}

    @property
    def _configured(self) -> list[bytes]:
        keys = [*self._public, *(one.key for one in self._certificates)]
        return [one.public_data for one in self._certificates] + [key.public_data for key in keys]

    def arrange_agent_keys(self, connection: SSHClientConnection) -> None:
        """Offers the configured keys first, as a host hangs up after a few wrong ones.

        asyncssh has no option for this, and only its own agent client tells the agent which host is asking.
        """
        if (agent := getattr(connection, "_agent", None)) is None:
            return
        list_keys, configured = agent.get_keys, self._configured

        async def in_order(identities: Sequence[bytes] | None = None) -> list[SSHKeyPair]:
            keys = await list_keys(identities)
            held = {key.public_data: key for key in keys}
            certified = [
                _with_certificate(held[one.key.public_data], one)
                for one in self._certificates
                if one.key.public_data in held and one.public_data not in held
            ]
            return sorted([*certified, *keys], key=lambda key: key.public_data not in configured)

        agent.get_keys = in_order

    async def unlock_next(self) -> SSHKey | None:
        """Of the keys that cannot be offered until they are unlocked."""
        while self._without_public_key:
            if key := await self.unlock(self._without_public_key.pop(0)):
                return key
        return None

    async def unlock(self, path: str) -> SSHKey | None:
        keyring, refusals = self._keyring, self._keyring.refusals[path]
        with self._prompter.paused():
            async with keyring.lock:
                if keyring.refusals[path] > refusals:
                    self._prompter.decline()
                elif path not in keyring.unlocked and not self._prompter.declined:
                    await self._ask_to_unlock(path)
        return cast(SSHKey | None, keyring.unlocked.get(path))

    async def _ask_to_unlock(self, path: str) -> None:
        for tried in range(TRIES):
            wrong = "Wrong. " if tried else ""
            passphrase = await self._prompter(f"{wrong}Passphrase for {path}:")
            if passphrase is None:
                self._keyring.refusals[path] += self._prompter.declined
                return
            with suppress(OSError, ValueError):
                key = await asyncio.to_thread(asyncssh.read_private_key, path, passphrase)
                self._keyring.unlocked[path] = key
                return

    def _load(self, path: str, certificate_paths: list[str]) -> None:
        private, public, locked = None, None, False
        try:
            public = private = asyncssh.read_private_key(path)
        except (OSError, ValueError) as error:
            locked = str(error).startswith("Passphrase")
            for place in (f"{path}.pub", path):
                with suppress(OSError, ValueError):
                    public = asyncssh.read_public_key(place)
        certificates: list[SSHCertificate] = []
        for place in certificate_paths:
            with suppress(OSError, ValueError):
                certificates += asyncssh.read_certificate_list(place)
        self._certificates += [one for one in certificates if one not in self._certificates]
        if public is None:
            if locked:
                self._without_public_key.append(path)
            return
        self._public.append(public.convert_to_public())
        if private:
            self._pairs += asyncssh.load_keypairs([private], None, certificates)
        elif locked:
            own = [one for one in certificates if one.key.public_data == public.public_data]
            self._pairs += [_LockedKey(public, one, path, self) for one in (*own, None)]


def _with_certificate(key: SSHKeyPair, certificate: SSHCertificate) -> SSHKeyPair:
    certified = copy(key)
    certified.set_certificate(certificate)
    return certified


class _LockedKey(SSHKeyPair):
    def __init__(
        self, public: SSHKey, certificate: SSHCertificate | None, path: str, owner: Identities
    ) -> None:
        kind, signatures = public.algorithm, public.sig_algorithms
        super().__init__(kind, kind, signatures, signatures, public.public_data, None, certificate)
        self._path, self._owner = path, owner

    async def sign_async(self, data: bytes) -> bytes:
        if key := await self._owner.unlock(self._path):
            return key.sign(data, self.sig_algorithm)
        raise ValueError("the key stays locked")  # asyncssh goes on to the next

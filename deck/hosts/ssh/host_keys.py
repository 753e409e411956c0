"""Checks a host's key against the user's known_hosts files."""

import base64
import hmac
import os
from contextlib import suppress
from pathlib import Path
from typing import cast

from asyncssh import SSHKey, SSHKnownHosts
from asyncssh.config import SSHConfig

from deck.hosts.questions import YES, Denied, HostKeyRefused, LoginPrompter, Wants

_USERS = ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"]
_SYSTEMS = ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"]


class HostKeys:
    """Reads files, so it is made in a thread."""

    def __init__(self, config: SSHConfig, host: str, port: int) -> None:
        alias = cast(str, config.get("HostKeyAlias", ""))
        bare = (alias or host).lower()
        self._name = bare if alias or port == 22 else f"[{bare}]:{port}"
        users = cast(list[str], config.get("UserKnownHostsFile", _USERS))
        systems = cast(list[str], config.get("GlobalKnownHostsFile", _SYSTEMS))
        self._file = Path(users[0] if users else os.devnull).expanduser()
        known = SSHKnownHosts()
        for path in (*users, *systems):
            for line in _text_of(Path(path).expanduser()).splitlines():
                # Parsing a key is slow, and one bad line must not hide the rest.
                if line.startswith(("|", "@")) or bare in line.lower() or "*" in line or "?" in line:
                    with suppress(ValueError):
                        known.load(line)
        exact, portless = (known.match(name, "", None) for name in (self._name, bare))
        self.trusted, self._portless = list(exact[0]), portless[0]
        self.authorities, self.revoked = [*exact[1], *portless[1]], [*exact[2], *portless[2]]
        self.unknown_key: SSHKey | None = None

    def accepts(self, key: SSHKey) -> bool:
        """For a key that is not trusted. As in OpenSSH, one listed with no port holds for every port."""
        if not self.trusted and key in self._portless:
            return True
        self.unknown_key = key
        return False

    def give_up_certificates(self, why: str) -> bool:
        """As in OpenSSH, a known plain key serves where a certificate does not. False if none can."""
        if not self.authorities or not (self.trusted or self._portless) or "revoked" in why:
            return False
        self.authorities, self.trusted = [], self.trusted or list(self._portless)
        return True

    async def ask_about_unknown_key(self, prompter: LoginPrompter) -> None:
        """Returns only if the user trusts the key."""
        key, self.unknown_key = self.unknown_key, None
        assert key
        described = f"{key.get_algorithm()} {key.get_fingerprint()}"
        if self.trusted:
            raise HostKeyRefused(
                f"the host key of {self._name} has changed, to {described}. Someone may be in between."
                f" If you expected it, run: ssh-keygen -R '{self._name}'"
            )
        question = f"The host key of {self._name} is not known. Its fingerprint is\n{described}\nTrust it?"
        if await prompter(question, Wants.CONSENT) != YES:
            advice = "" if prompter.can_ask else ". Run `deck hosts` in a terminal to check and accept it"
            raise Denied(f"the host key of {self._name} is not known ({described}){advice}")
        self.trusted.append(key)
        with suppress(OSError):  # then it is asked about again, as ssh would
            self._remember(key)

    def _remember(self, key: SSHKey) -> None:
        text, name = _text_of(self._file), self._name
        if "\n|1|" in f"\n{text}":  # the user keeps the names hashed
            salt = os.urandom(20)
            parts = (salt, hmac.digest(salt, name.encode(), "sha1"))
            name = "|1|" + "|".join(base64.b64encode(part).decode() for part in parts)
        line = f"{name} {key.get_algorithm()} {base64.b64encode(key.public_data).decode()}\n"
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(os.open(self._file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "w") as file:
            file.write(line if text[-1:] in ("", "\n") else f"\n{line}")


def _text_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return ""

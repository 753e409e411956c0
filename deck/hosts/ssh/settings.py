"""What the user's ~/.ssh/config says of a host, where asyncssh alone would take it otherwise than ssh."""

import getpass
import os
from typing import Any, cast

from asyncssh.config import SSHClientConfig, SSHConfig

from deck.config.sections.hosts import Address
from deck.hosts.ssh import login_shell


class _Config(SSHClientConfig):
    # asyncssh splits ProxyCommand into words, which loses what a shell would make of it.
    _handlers = SSHClientConfig._handlers | {
        option.lower(): (option, SSHConfig._set_string) for option in ("ProxyCommand", "ProxyUseFdpass")
    }


def read_settings(address: Address) -> SSHConfig:
    host, user, port = address
    whom = (getpass.getuser(), user or (), host, port or (), (), ())
    config = _Config.load(None, login_shell.ssh_config(), False, False, False, *whom)
    if config.has_match_final():
        config = _Config.load(config, login_shell.ssh_config(), True, False, True, *whom)
    return config


def connect_options(config: SSHConfig) -> dict[str, Any]:
    """For `asyncssh.connect`. Raises ValueError for a setting that only the system's ssh can follow."""
    options: dict[str, Any] = {}
    if command := config.get("ProxyCommand"):
        if cast(str, config.get("ProxyUseFdpass") or "").lower() in ("yes", "true"):
            raise ValueError("the built-in SSH does not have ProxyUseFdpass")
        options["proxy_command"] = [os.environ.get("SHELL") or "/bin/sh", "-c", f"exec {command}"]
    if (agent := cast(str, config.get("IdentityAgent") or "")).startswith("$"):
        options["agent_path"] = os.environ.get(agent[1:], "")
    return options
